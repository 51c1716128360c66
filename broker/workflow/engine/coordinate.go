package engine

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/data"
)

// maxInbox bounds the messages that wait in an instance for an activity.
const maxInbox = 1000

// coordinator takes one step of an instance. It walks the tree of frames until none can go on.
type coordinator struct {
	*Program
	*Instance
	out    *Output
	now    time.Time
	eval   data.Evaluator
	aborts []*bpel.Expression
	// path has the frames from the root to the one that is being looked at.
	path []*Frame
	budget
	moved bool
	// fatal ends the instance, whatever it is doing.
	fatal *data.Fault
	// listeners are the activities that wait for a message.
	listeners []listener
	// ended is the token that has come back from a region.
	ended *Token
}

// Begin returns a new instance, to which its first request is to be given next.
func (p *Program) Begin(id string, first *Request, now time.Time) *Instance {
	in := &Instance{Id: id, Version: p.Version, BeganAt: now.UnixMilli(), Root: &Frame{Activity: int32(p.Root.ID)}, Abort: first.Abort}
	if p.Timeout > 0 {
		in.Deadline = now.Add(p.Timeout).UnixMilli()
	}
	return in
}

// Coordinate takes a step of an instance.
func (p *Program) Coordinate(in *Instance, m *Message, w World) (out Output) {
	c := &coordinator{Program: p, Instance: in, out: &out, now: w.Now(), fatal: m.Cancel, aborts: p.abortConditions(in.Abort)}
	c.eval, c.budget = data.Evaluator{Get: c.get, Address: w.Address}, budget{world: w, began: c.now}
	defer func() {
		if c.fatal = cmp.Or(mishap(recover()), oversize(in)); c.fatal != nil {
			c.end(nil)
		}
	}()
	if in.Deadline != 0 && in.Deadline <= c.now.UnixMilli() {
		c.fatal = data.Fatal("processTimeout", "the instance has not ended within %v", p.Timeout)
	}
	if m.Request != nil {
		if c.Inbox = append(c.Inbox, m.Request); len(c.Inbox) > maxInbox {
			c.fatal = data.Fatal("limitExceeded", "more than %d messages wait for the instance to take them", maxInbox)
		}
	}
	for f := range in.Root.all {
		if f.Call != nil && f.Call.Id == m.Answer.GetCall() {
			f.Call, f.Answer = nil, m.Answer
		}
	}
	if in.Run != nil && m.Place.GetSerial() == in.Run.Place.Serial && c.fatal == nil {
		r := p.runner(in.Run, w, &out)
		r.take(m)
		c.ended = r.last
	}
	c.walk()
	return out
}

// walk has each branch go on in each pass, and a loop for one round.
func (c *coordinator) walk() {
	for c.moved = true; c.moved && c.fatal == nil && !c.spent(); {
		c.moved, c.listeners = false, nil
		if ended, f := c.advance(c.Root); ended || f != nil {
			c.end(f)
			return
		} else if c.fatal == nil && (!c.moved || c.spent()) {
			c.deliver()
		}
	}
	if c.fatal != nil {
		c.end(nil)
	} else if c.moved {
		c.out.Letters = append(c.out.Letters, Letter{c.world.Bind(""), &Message{Place: &Place{Instance: c.Id, Version: c.Program.Version}}})
	}
}

// end answers all who wait, and has the agents forget.
func (c *coordinator) end(f *data.Fault) {
	if c.out.Fault = f; c.fatal != nil {
		c.out.Fault = c.fatal
	}
	c.abandon(c.Root, c.out.Fault)
	c.forgetRun()
	for _, request := range c.Inbox {
		if c.out.Fault != nil && (c.fatal != nil || !c.Begun) && request.Id != "" {
			c.reply(request.Id, nil, c.out.Fault)
		} else if c.Begun { // or it would begin another, without end
			c.out.Left = append(c.out.Left, request)
		}
	}
	c.Root, c.Inbox = nil, nil
}

// abandon gives a fault to those who wait for a reply from within a frame.
func (c *coordinator) abandon(f *Frame, fault *data.Fault) {
	for inner := range f.all {
		for _, open := range inner.Open {
			c.reply(open.Request, nil, fault)
		}
		inner.Open = nil
	}
}

func (c *coordinator) reply(request string, parts [][]byte, f *data.Fault) {
	if request != "" {
		c.out.Replies = append(c.out.Replies, Reply{request, parts, f})
	}
}

// all yields a frame, which may be nil, and those that run within it.
func (x *Frame) all(yield func(*Frame) bool) { x.visit(yield) }

func (x *Frame) visit(yield func(*Frame) bool) bool {
	return x == nil || yield(x) && !slices.ContainsFunc(x.Children, func(child *Frame) bool { return !child.visit(yield) })
}

// frameOf returns that of an activity around the current one.
func (c *coordinator) frameOf(a *bpel.Activity) *Frame {
	for _, f := range slices.Backward(c.path) {
		if int(f.Activity) == a.ID {
			return f
		}
	}
	return nil
}

func (c *coordinator) get(s *bpel.Slot) []byte { return c.frameOf(s.Owner).GetValues()[int32(s.ID)] }

// set takes the outcome of an evaluation, and returns its fault.
func (c *coordinator) set(writes data.Writes, f *data.Fault) *data.Fault {
	for s, value := range writes {
		c.frameOf(s.Owner).put(s, value)
	}
	if len(writes) > 0 && c.fatal == nil {
		c.fatal = data.Aborts(c.aborts, writes)
	}
	return f
}

func (x *Frame) put(s *bpel.Slot, value []byte) {
	if x.Values == nil {
		x.Values = map[int32][]byte{}
	}
	if x.Values[int32(s.ID)] = value; value == nil {
		delete(x.Values, int32(s.ID))
	}
}

// Calls returns those that wait for their answers.
func (x *Instance) Calls() []*Call {
	calls := x.Run.Calls()
	for f := range x.Root.all {
		if f.Call != nil {
			calls = append(calls, f.Call)
		}
	}
	return calls
}

// Due returns when the instance is to be woken, or 0 for never.
func (x *Instance) Due() (at int64) {
	for f := range x.Root.all {
		for _, alarm := range append(slices.Clip(f.Alarms), x.Deadline) {
			if alarm != 0 && (at == 0 || alarm < at) {
				at = alarm
			}
		}
	}
	return at
}

// Active returns the activities that have begun and have nothing running within them.
func (x *Instance) Active() (activities []int32) {
	for f := range x.Root.all {
		if len(f.Children) == 0 {
			activities = include(activities, f.Activity)
		}
	}
	return activities
}

// Contents yields the values that an instance has, as people read them.
func (p *Program) Contents(in *Instance) iter.Seq2[*bpel.Slot, []byte] {
	return func(yield func(*bpel.Slot, []byte) bool) {
		for f := range in.Root.all {
			for id, value := range f.Values {
				if p.Slots[id].Correlates {
					value = value[data.DigestBytes:]
				}
				if !yield(p.Slots[id], value) {
					return
				}
			}
		}
	}
}
