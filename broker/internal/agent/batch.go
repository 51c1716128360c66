package agent

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
)

const (
	// A message waits so long for the notice of its process, which travels apart from it.
	noticeWithin = time.Hour
	// lingers is how long an agent remembers that it has forgotten a run.
	lingers = time.Minute
)

// batch is some steps of one agent, which one commit makes true.
type batch struct {
	*worker
	began time.Time
	// bytes counts those of the states that it has written.
	bytes    int
	command  shard.Command
	messages []wsn.Message
	states   map[string]*state
	// found has the correlation keys that these steps have made, with their instances.
	found map[string][]string
	// afterwards is what may be done only once it is committed.
	afterwards []func()
}

func (b *batch) full() bool {
	return b.bytes > maxInputBytes || time.Since(b.began) > 50*time.Millisecond
}

// state is a record as the steps leave it. It has an instance or a run, or neither if there is no such record.
type state struct {
	key      string
	program  *program
	instance *engine.Instance
	run      *engine.Run
	changed  bool
	// These are as it was stored.
	was, called bool
	keys        []string
}

func (s *state) live() bool {
	return s.instance.GetRoot() != nil || s.run.GetPlace() != nil && !s.run.Forgotten
}

func (s *state) calls() []*engine.Call {
	if s.instance != nil {
		return s.instance.Calls()
	}
	return s.run.Calls()
}

func (s *state) place() *engine.Place {
	if s.instance != nil {
		return &engine.Place{Instance: s.instance.Id, Version: s.instance.Version, Serial: s.instance.Run.GetPlace().GetSerial()}
	}
	return s.run.Place
}

// load returns an error if there is a state, and no program for it.
func (b *batch) load(key string) (s *state, err error) {
	if s = b.states[key]; s == nil {
		s = &state{key: key}
		if in, run := new(engine.Instance), new(engine.Run); b.agent == "" && b.shard.Record(key, in) {
			s.instance = in
		} else if b.agent != "" {
			s.run, _ = run, b.shard.Record(key, run)
		}
		s.was, s.called, b.states[key] = s.live(), len(s.calls()) > 0, s
	}
	if s.program == nil && s.live() {
		if s.program, err = b.programOf(b.process, s.place().Instance); err == nil && s.instance != nil {
			s.keys = s.program.Keys(s.instance)
		}
	}
	return s, err
}

func (b *batch) takeInput(in input) {
	if in.message != nil {
		if err := b.take(in.message); err != nil {
			b.config.Log.Warn("dropped a partner's answer", "cause", err)
		}
		return
	}
	switch s, err := b.load(in.due + in.resume); {
	case in.resume != "" && err != nil:
		time.AfterFunc(time.Second, func() { b.inject(in) })
	case in.resume != "":
		b.afterwards = append(b.afterwards, func() { b.reconcile(s) })
	case err != nil:
		b.command.SetTimer(s.key, b.home.Now().Add(lingers))
	case s.instance.GetRoot() != nil:
		b.step(s, &engine.Message{Place: &engine.Place{Instance: s.instance.Id}})
	case !s.live():
		b.command.Delete(s.key)
		b.command.SetTimer(s.key, time.Time{})
	}
}

// patient is the error of a message that may yet be taken within some time.
type patient struct {
	error
	within time.Duration
}

// takeLetter reports whether it has settled it.
func (b *batch) takeLetter(from mailbox.ID, letter home.Letter) bool {
	var m *engine.Message
	var err error
	if letter.Topic != b.topic(b.config.Name) { // so one of the process's topics has selected it
		m, err = b.published(letter.Payload)
	} else {
		m, err = messageIn(letter.Payload)
	}
	if err == nil {
		err = b.take(m)
	}
	now, parked := time.Now(), b.parked[letter.Position]
	if parked == nil {
		parked = &parking{since: now}
	}
	if p, ok := errors.AsType[patient](err); ok && now.Sub(parked.since) < p.within {
		parked.next, b.parked[letter.Position] = now.Add(retryEvery), parked
		return false
	}
	if delete(b.parked, letter.Position); err == nil || b.refuse(m.GetRequest(), err) {
		b.command.Acknowledge(from, letter.Position)
	} else {
		b.command.Reject(from, letter.Position, err.Error())
	}
	return true
}

func (b *batch) take(m *engine.Message) error {
	if m.Request != nil {
		return b.route(m.Request)
	}
	s, err := b.load(b.key(m.Place))
	switch {
	case s.run != nil && (m.Forget || s.run.Forgotten):
		s.changed = true
		b.say(s, engine.Forget(s.run, m.Place))
		return nil
	case s.run != nil && s.program == nil && m.Answer == nil:
		s.program, err = b.programOf(b.process, m.Place.Instance)
	case !s.live(): // it has ended
		return nil
	}
	if err != nil {
		return patient{err, noticeWithin}
	}
	b.step(s, m)
	return nil
}

// step has the engine take one, and then one for each call that is a publication, which belongs to the same commit.
func (b *batch) step(s *state, m *engine.Message) {
	for s.changed = true; m != nil; {
		if w := (world{b.Agents, s.program}); s.instance != nil {
			b.say(s, s.program.Coordinate(s.instance, m, w))
		} else {
			b.say(s, s.program.Serve(s.run, m, w))
		}
		m = nil
		calls := s.calls()
		if i := slices.IndexFunc(calls, func(c *engine.Call) bool { return s.program.topicOf(c) != "" }); i >= 0 && len(b.messages) > maxOutputs { // so it goes on in the next
			b.send(b.topic(b.config.Name), &engine.Message{Place: s.place()})
		} else if i >= 0 {
			b.messages = append(b.messages, wsn.Message{Topic: s.program.topicOf(calls[i]), Payload: wsn.Element{XML: calls[i].Parts[0]}})
			m = &engine.Message{Place: s.place(), Answer: &engine.Answer{Call: calls[i].Id}}
		}
	}
	if b.bytes += proto.Size(s.instance) + proto.Size(s.run); s.instance != nil {
		for _, key := range s.program.Keys(s.instance) {
			b.found[s.program.index(key)] = append(b.found[s.program.index(key)], s.instance.Id)
		}
	}
}

func (p *program) messageOf(c *engine.Call) *bpel.Message { return p.Activities[c.Activity].Message }

func (p *program) topicOf(c *engine.Call) wsn.Topic {
	if c.Address != "" {
		return ""
	}
	return p.source.Partners[p.messageOf(c).Partner.Name].Topic
}

// index begins the keys of the records that say which instances have a correlation key.
func (p *program) index(key string) string {
	return fmt.Sprint(keyPrefix, p.deployment.Name, "/", p.Version, "/", key, "/")
}

func (b *batch) send(to wsn.Topic, m *engine.Message) {
	b.messages = append(b.messages, wsn.Message{Topic: to, Payload: payloadOf(m)})
}

func (b *batch) say(s *state, out engine.Output) {
	for _, l := range out.Letters {
		b.send(name{b.process, l.To.Agent}.topic(l.To.Home), l.Message)
	}
	for _, request := range out.Left {
		b.send(b.topic(b.config.Name), &engine.Message{Request: request})
	}
	for _, reply := range out.Replies {
		b.afterwards = append(b.afterwards, func() { b.answer(reply) })
	}
	if s.instance != nil && s.instance.Root == nil {
		b.ended(s.instance, out.Fault)
	}
}
