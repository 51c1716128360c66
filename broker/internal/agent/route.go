package agent

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/broker/workflow/data"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/wsn"
)

// instanceWithin is how long a message waits for an instance to have its correlation values, since a callback can overtake a reply.
const instanceWithin = 5 * time.Second

var errNoInstance = errors.New("no instance has the correlation values of the message, and it begins none")

// route gives a request to the instance that it belongs to, on whatever version, or else begins one on the latest that can.
func (b *batch) route(r *engine.Request, meter func(*state)) error {
	var latest *program
	for _, d := range b.directory.versions(b.Process, b.Origin) {
		p, err := d.program()
		if err != nil {
			return err
		} else if latest == nil && p.Starts(r) {
			latest = p
		}
		if s := b.find(p, r); s != nil {
			meter(s)
			b.step(s, &engine.Message{Request: r})
			return nil
		}
	}
	if latest == nil {
		return patient{errNoInstance, instanceWithin}
	}
	in := latest.Begin(b.newID(latest.Version), r, b.home.Now())
	s := &state{key: b.key(&engine.Place{Instance: in.Id}), program: latest, instance: in}
	b.states[s.key] = s
	meter(s)
	b.step(s, &engine.Message{Request: r})
	return nil
}

// find returns the oldest instance that has one of a request's keys for some activity, and no other value for the rest of them.
func (b *batch) find(p *program, r *engine.Request) *state {
	for _, keys := range p.KeysFor(r) {
		for _, key := range keys {
			for id := range b.having(p.index(key)) {
				if s, err := b.load(b.key(&engine.Place{Instance: id})); err == nil && s.live() && p.Agrees(s.instance, keys) {
					return s
				}
			}
		}
	}
	return nil
}

func (b *batch) having(index string) func(yield func(id string) bool) {
	return func(yield func(string) bool) {
		for id := range b.shard.Records(index, "") {
			if !yield(id) {
				return
			}
		}
		slices.Values(b.found[index])(yield)
	}
}

// published makes a request of the payload of a notification.
func (b *batch) published(payload wsn.Element) (*Head, error) {
	r, _, err := b.requestFor(b.Process, [][]byte{payload.Standalone()}, "")
	return &Head{Message: &engine.Message{Request: r}}, err
}

// refuse reports whether somebody waits for a request, which may be nil, and is told.
func (b *batch) refuse(r *engine.Request, cause error) bool {
	if r.GetId() != "" {
		b.reply(engine.Reply{Request: r.Id, Fault: data.Fatal("noInstance", "%v", cause)})
	}
	return r.GetId() != ""
}

// ended tells of an instance that has, with a fault or without.
func (b *batch) ended(in *engine.Instance, f *data.Fault) {
	if f == nil {
		b.afterwards = append(b.afterwards, b.config.Metrics.ended.WithLabelValues(b.Process, "completed").Inc)
		return
	}
	b.messages = append(b.messages, Event(b.Process, "faults", "Fault", f.Reason, "instance", in.Id, "version", fmt.Sprint(in.Version), "name", f.Name().String()))
	b.afterwards = append(b.afterwards, func() {
		b.config.Metrics.ended.WithLabelValues(b.Process, "faulted").Inc()
		b.config.Log.Warn("an instance has ended with a fault", "process", b.Process, "instance", in.Id, "fault", f.Local, "cause", f.Reason)
	})
}
