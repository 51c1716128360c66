package engine

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/data"
)

// listener is a receive, or a branch of a pick or of event handlers, and the frames around it.
type listener struct {
	*bpel.Activity
	path []*Frame
}

func (c *coordinator) listen(a *bpel.Activity) {
	if len(c.Inbox) > 0 {
		c.listeners = append(c.listeners, listener{a, slices.Clone(c.path)})
	}
}

// listens reports whether it still does.
func (l listener) listens() bool {
	for i, f := range l.path[1:] {
		if !slices.Contains(l.path[i].Children, f) {
			return false
		}
	}
	last := l.path[len(l.path)-1]
	return last.Phase == Phase_PHASE_RUNNING && (l.Kind != bpel.OnMessage || len(last.Children) == 0)
}

// A frame that has been given a message has an Answer without parts, which may have a fault.

func (c *coordinator) receive(a *bpel.Activity, f *Frame) (bool, *data.Fault) {
	if f.Answer == nil {
		c.listen(a)
	}
	return f.Answer != nil, f.Answer.GetFault()
}

func (c *coordinator) pick(a *bpel.Activity, f *Frame, begins bool) (bool, *data.Fault) {
	for n := 0; n < len(a.Children) && len(f.Children) == 0; n++ {
		if branch := a.Children[n]; branch.Kind == bpel.OnMessage {
			c.listen(branch)
		} else if rung, fault := c.alarm(f, n, branch.Alarm, begins); fault != nil {
			return false, fault
		} else if rung {
			c.choose(f, frameFor(branch))
		}
	}
	if len(f.Children) == 0 {
		return false, nil
	}
	return c.only(f, nil)
}

func (c *coordinator) choose(pick, branch *Frame) {
	pick.Children, pick.Alarms = []*Frame{branch}, nil
	a := c.Activities[pick.Activity]
	arm := slices.Index(a.Children, c.Activities[branch.Activity])
	c.out.took(a, arm)
	c.skip(slices.Concat(a.Children[:arm], a.Children[arm+1:])...)
}

// deliver gives the first message that is wanted to its activity. It is called when nothing else can go on, so that all
// that will listen do, and at the end of a step that has not come so far.
func (c *coordinator) deliver() {
	defer func() { c.path = nil }()
	for i, request := range c.Inbox {
		wanting := slices.DeleteFunc(slices.Clone(c.listeners), func(l listener) bool { return !l.listens() || !c.wants(l, request) })
		if len(wanting) > 0 {
			c.Inbox, c.moved = slices.Delete(c.Inbox, i, i+1), true
			c.give(wanting, request)
			return
		}
	}
}

func (c *coordinator) wants(l listener, r *Request) bool {
	c.path = l.path
	return OperationOf(l.Activity) == r.Operation && !slices.ContainsFunc(l.Message.Taken.Correlations, func(correlation bpel.Correlation) bool {
		have := c.get(correlation.Set)
		key, _ := c.eval.Key(correlation, r.Parts, l.Line) // or it is none of the set's
		return have != nil && correlation.Initiate != "yes" && !bytes.Equal(have, key)
	})
}

func (c *coordinator) give(wanting []listener, r *Request) {
	l := wanting[0]
	c.path = l.path
	f := l.path[len(l.path)-1]
	switch l.Kind {
	case bpel.OnMessage:
		branch := frameFor(l.Activity)
		c.choose(f, branch)
		f, c.path = branch, append(c.path, branch)
	case bpel.OnEvent: // whose scope has its variables
		handler := frameFor(l.Activity)
		handler.Children, f.Children = []*Frame{frameFor(l.Children[0])}, slices.Insert(f.Children, len(f.Children)-1, handler)
		f, c.path = handler, append(c.path, handler, handler.Children[0])
	}
	fault := rivalry(wanting)
	if fault == nil {
		fault = c.open(l.Activity, r)
	}
	if fault != nil {
		c.reply(r.Id, nil, fault)
	} else {
		fault = c.accept(l.Activity, r.Parts)
	}
	f.Answer, c.Begun = &Answer{Fault: fault}, true
}

// rivalry returns the fault for two activities that want one message. Two runs of one take it in turn.
func rivalry(wanting []listener) *data.Fault {
	first := wanting[0]
	for _, other := range wanting {
		if other.Activity == first.Activity {
			continue
		}
		name := "ambiguousReceive"
		if slices.EqualFunc(first.Message.Taken.Correlations, other.Message.Taken.Correlations, func(a, b bpel.Correlation) bool { return a.Set == b.Set }) {
			name = "conflictingReceive"
		}
		return data.Standard(name, first.Line, "the activity in line %d waits for the same message", other.Line)
	}
	return nil
}

// findOpen returns the frame of an activity's message exchange, and the place there of its request, or -1.
func (c *coordinator) findOpen(m *bpel.Message) (*Frame, int) {
	exchange := c.frameOf(m.Exchange)
	return exchange, slices.IndexFunc(exchange.Open, func(open *Open) bool {
		taken := c.Activities[open.Activity].Message
		return taken.Partner == m.Partner && taken.Operation == m.Operation && taken.ExchangeName == m.ExchangeName
	})
}

func (c *coordinator) open(a *bpel.Activity, r *Request) *data.Fault {
	if exchange, i := c.findOpen(a.Message); i >= 0 {
		return data.Standard("conflictingRequest", a.Line, "an earlier request for %s has not been replied to", a.Message.Operation.Name)
	} else if a.Message.Operation.Output != nil {
		exchange.Open = append(exchange.Open, &Open{Request: r.Id, Activity: int32(a.ID)})
	}
	return nil
}

// answer performs a reply.
func (c *coordinator) answer(a *bpel.Activity) *data.Fault {
	m := a.Message
	parts, fault := c.eval.Pack(m.Sent, a.Line)
	exchange, i := c.findOpen(m)
	if fault != nil {
		return fault
	} else if i < 0 {
		return data.Standard("missingRequest", a.Line, "no request for %s waits for a reply", m.Operation.Name)
	} else if fault := c.set(c.eval.Correlate(m.Sent, parts, a.Line)); fault != nil {
		return fault
	}
	if m.Fault.Local != "" {
		parts, fault = nil, &data.Fault{Space: m.Fault.Space, Local: m.Fault.Local, Reason: "the process has replied with this fault", Parts: parts}
	}
	c.reply(exchange.Open[i].Request, parts, fault)
	exchange.Open = slices.Delete(exchange.Open, i, i+1)
	return nil
}

func keyOf(set int32, key []byte) string { return fmt.Sprintf("%d.%x", set, key[:data.DigestBytes]) }

// Keys returns those by which messages find an instance: one for each correlation set that it has initiated.
func (p *Program) Keys(in *Instance) (keys []string) {
	for f := range in.Root.all {
		for _, s := range p.Activities[f.Activity].Slots {
			if digest := f.Values[int32(s.ID)]; digest != nil && s.Correlates {
				keys = append(keys, keyOf(int32(s.ID), digest))
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// KeysFor returns, for each activity by which a request may join an instance, the keys that it would have there.
func (p *Program) KeysFor(r *Request) (alternatives [][]string) {
	var e data.Evaluator
	for _, a := range p.Inbound {
		var keys []string
		for _, c := range a.Message.Taken.Correlations {
			if OperationOf(a) != r.Operation || a.Message.Starts && c.Initiate != "join" {
				continue
			} else if digest, f := e.Key(c, r.Parts, a.Line); f == nil {
				keys = append(keys, keyOf(int32(c.Set.ID), digest))
			}
		}
		if keys != nil {
			alternatives = append(alternatives, keys)
		}
	}
	return alternatives
}

// Starts reports whether a request can begin an instance.
func (p *Program) Starts(r *Request) bool {
	return slices.ContainsFunc(p.Inbound, func(a *bpel.Activity) bool { return a.Message.Starts && OperationOf(a) == r.Operation })
}

// Agrees reports whether an instance has one of some keys, and no other for the sets of the rest.
func (p *Program) Agrees(in *Instance, keys []string) (agrees bool) {
	own := p.Keys(in)
	for _, key := range keys {
		set, _, _ := strings.Cut(key, ".")
		if slices.Contains(own, key) {
			agrees = true
		} else if slices.ContainsFunc(own, func(other string) bool { return strings.HasPrefix(other, set+".") }) {
			return false
		}
	}
	return agrees
}
