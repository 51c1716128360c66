package agent

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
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
	// here says that the agent is at this home, and closed that the batch takes no more.
	here, closed bool
	// bytes counts those of the states that it has written.
	bytes    int
	command  shard.Command
	messages []wsn.Message
	states   map[string]*state
	// found has the correlation keys that these steps have made, with their instances.
	found map[string][]string
	// counts has the records of that kind, as these steps leave them.
	counts map[string]uint64
	// goal is nil unless there is one to measure for.
	goal *SLA
	done Usage
	// afterwards is what may be done only once it is committed.
	afterwards []func()
}

func (b *batch) full() bool {
	return b.closed || b.bytes > maxInputBytes || time.Since(b.began) > 50*time.Millisecond
}

// state is a record as the steps leave it. It has an instance or a run, or neither if there is no such record.
type state struct {
	key      string
	program  *program
	instance *engine.Instance
	run      *engine.Run
	changed  bool
	stepped  time.Time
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
		if in, run := new(engine.Instance), new(engine.Run); b.Agent == "" && b.shard.Record(key, in) {
			s.instance = in
		} else if b.Agent != "" {
			s.run, _ = run, b.shard.Record(key, run)
		}
		s.was, s.called, b.states[key] = s.live(), len(s.calls()) > 0, s
	}
	if s.program == nil && s.live() {
		if s.program, err = b.programOf(b.Process, s.place().Instance); err == nil && s.instance != nil {
			s.keys = s.program.Keys(s.instance)
		}
	}
	return s, err
}

func (b *batch) takeInput(in input) {
	if made := in.answered; made != nil {
		if err := b.take(&Head{Message: &engine.Message{Place: made.place, Answer: made.answer}}, func(s *state) { b.meterCall(s, made) }); err != nil {
			b.config.Log.Warn("dropped a partner's answer", "cause", err)
		}
		return
	}
	switch s, err := b.load(in.due + in.resume); {
	case in.resume != "" && err != nil:
		b.term.After(time.Second, func() { b.inject(in) })
	case in.resume != "":
		b.afterwards = append(b.afterwards, func() { b.reconcile(s) })
	case err != nil:
		b.command.SetTimer(s.key, b.home.Now().Add(lingers))
	case s.instance.GetRoot() != nil:
		b.step(s, &engine.Message{Place: &engine.Place{Instance: s.instance.Id}})
	case s.changed: // so its timer is set anew, or comes again
	case s.live():
		b.doubt(s)
	default:
		b.command.Delete(s.key)
		b.command.SetTimer(s.key, time.Time{})
	}
}

// doubt asks the coordinator, ever more seldom, whether a run goes on. After a move the word to forget it may have overtaken the message that began it.
func (b *batch) doubt(s *state) {
	now := b.home.Now()
	b.command.SetTimer(s.key, now.Add(max(lingers, now.Sub(birthOf(s.run.Place.Instance)))))
	b.send(s.program.deployment.coordinator(), &Head{Message: &engine.Message{Place: s.run.Place}, Doubt: true})
}

// take has a message find its state, which it shows to meter before the step.
func (b *batch) take(head *Head, meter func(*state)) error {
	m := head.Message
	if m.Request != nil {
		return b.route(m.Request, meter)
	}
	s, err := b.load(b.key(m.Place))
	switch {
	case head.Doubt:
		if s.instance.GetRun().GetPlace().GetSerial() != m.Place.Serial {
			b.send(ParseName(head.Sender), &Head{Message: &engine.Message{Place: m.Place, Forget: true}})
		}
		return nil
	case s.run != nil && (m.Forget || s.run.Forgotten):
		b.sample(s)
		s.changed = true
		b.say(s, engine.Forget(s.run, m.Place))
		return nil
	case s.run != nil && s.program == nil && m.Answer == nil:
		s.program, err = b.programOf(b.Process, m.Place.Instance)
	case !s.live(): // it has ended
		return nil
	}
	if err != nil {
		return patient{err, noticeWithin}
	}
	meter(s)
	b.step(s, m)
	return nil
}

// step has the engine take one, and then one for each call that is a publication, which belongs to the same commit.
func (b *batch) step(s *state, m *engine.Message) {
	for s.changed = true; m != nil; {
		var out engine.Output
		began, w := time.Now(), world{b.Agents, s.program}
		if s.instance != nil {
			out = s.program.Coordinate(s.instance, m, w)
		} else {
			out = s.program.Serve(s.run, m, w)
		}
		b.meterStep(s, time.Since(began))
		b.say(s, out)
		m = nil
		calls := s.calls()
		if i := slices.IndexFunc(calls, func(c *engine.Call) bool { return s.program.topicOf(c) != "" }); i >= 0 && len(b.messages) > maxOutputs { // so it goes on in the next
			b.send(b.Name, &Head{Message: &engine.Message{Place: s.place()}})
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
	return fmt.Sprint(p.deployment.coordinator().prefix(keyPart), p.Version, "/", key, "/")
}

func (b *batch) say(s *state, out engine.Output) {
	for _, l := range out.Letters {
		to := Name{b.Process, l.To.Agent, l.To.Home}
		b.send(to, &Head{Message: l.Message, Cost: b.meterLetter(s, to, l.Message)})
	}
	for _, request := range out.Left {
		b.send(b.Name, &Head{Message: &engine.Message{Request: request}})
	}
	b.meterEnd(s, out.Fault)
	for _, reply := range out.Replies {
		b.meterReply(s, reply)
		b.reply(reply)
	}
	if s.instance != nil && s.instance.Root == nil {
		b.sample(s)
		b.ended(s.instance, out.Fault)
	}
	if out.Branches != nil {
		b.afterwards = append(b.afterwards, func() { s.program.deployment.took(out.Branches) })
	}
}
