package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/broker/workflow/plan"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/data"
)

// maxBranches bounds a parallel forEach, and the event handlers that run in one scope.
const maxBranches = 1000

// advance runs a frame as far as it can go. A frame that has faulted stays in its parent, for its scope to end what runs in it.
func (c *coordinator) advance(f *Frame) (ended bool, fault *data.Fault) {
	a := c.Activities[f.Activity]
	if c.fatal != nil {
		return false, nil //nolint:nilerr // No scope is to see it.
	}
	region, begins := c.regionAt(a), f.Phase == Phase_PHASE_NEW
	if begins && a.Targets != nil {
		if slices.ContainsFunc(a.Targets, func(l *bpel.Link) bool { return c.get(l.Slot) == nil }) {
			return false, nil
		} else if joins, fault := c.eval.Joins(a); fault != nil || !joins && !a.SuppressJoinFailure {
			return false, cmp.Or(fault, data.JoinFailure(a))
		} else if !joins {
			c.skip(a)
			return true, nil
		}
	}
	if begins && a.Kind == bpel.Scope && a.Handlers.Isolated && (c.isolated() || c.awaitsLinks(a)) {
		return false, nil
	} else if begins {
		f.Phase, c.moved, c.used = Phase_PHASE_RUNNING, true, c.used+1
	}
	c.path = append(c.path, f)
	if region >= 0 {
		ended, fault = c.runRegion(region, begins)
	} else {
		ended, fault = c.perform(a, f, begins)
	}
	if c.path = c.path[:len(c.path)-1]; fault != nil && fault.Fatal {
		c.fatal, fault = fault, nil
	}
	if !ended || fault != nil || c.fatal != nil {
		return false, fault
	} else if fault := c.set(c.eval.Transitions(a)); fault != nil {
		f.Phase, f.Children = Phase_PHASE_FAILED, nil
		return false, fault
	}
	c.skip(a)
	c.Done = include(c.Done, f.Activity)
	return true, nil
}

// skip makes the links false that leave some activities and have no status.
func (c *coordinator) skip(activities ...*bpel.Activity) {
	c.moved = true
	for _, a := range activities {
		for _, link := range a.Outbound {
			if c.get(link.Slot) == nil {
				c.frameOf(link.Slot.Owner).put(link.Slot, data.Status(false))
			}
		}
	}
}

func frameFor(a *bpel.Activity) *Frame { return &Frame{Activity: int32(a.ID)} }

// only advances a frame's one child, which it begins if there is none.
func (c *coordinator) only(f *Frame, child *bpel.Activity) (ended bool, fault *data.Fault) {
	if len(f.Children) == 0 {
		f.Children = []*Frame{frameFor(child)}
	}
	if ended, fault = c.advance(f.Children[0]); ended {
		f.Children = nil
	}
	return ended, fault
}

// each advances all children, and drops those that end. It stops at a fault, or when one has ended and enough says so.
func (c *coordinator) each(f *Frame, enough func(child *Frame) bool) *data.Fault {
	for i := 0; i < len(f.Children); i++ {
		child := f.Children[i]
		if f.Tally != nil && i > 0 && child.Phase == Phase_PHASE_NEW && c.spent() { // since a forEach has so many
			c.moved = true
			break
		} else if ended, fault := c.advance(child); fault != nil {
			return fault
		} else if ended {
			if f.Children, i = slices.Delete(f.Children, i, i+1), i-1; enough != nil && enough(child) {
				break
			}
		}
	}
	return nil
}

func (c *coordinator) perform(a *bpel.Activity, f *Frame, begins bool) (ended bool, fault *data.Fault) {
	switch a.Kind {
	case bpel.Empty:
		return true, nil
	case bpel.Assign:
		return true, c.set(c.eval.Assign(a))
	case bpel.Exit:
		return false, data.Exit(a)
	case bpel.Throw:
		return false, c.eval.Throw(a)
	case bpel.Rethrow:
		return false, c.handlingScope().Fault
	case bpel.Compensate:
		return c.compensate(a, f)
	case bpel.Wait:
		return c.alarm(f, 0, a.Alarm, begins)
	case bpel.Invoke:
		return c.invoke(a, f, begins)
	case bpel.Receive:
		return c.receive(a, f)
	case bpel.Reply:
		return true, c.answer(a)
	case bpel.Sequence:
		return c.sequence(a, f)
	case bpel.Flow:
		return c.flow(a, f, begins)
	case bpel.If:
		return c.branch(a, f, begins)
	case bpel.While, bpel.RepeatUntil:
		return c.loop(a, f, begins)
	case bpel.ForEach:
		return c.forEach(a, f, begins)
	case bpel.Pick:
		return c.pick(a, f, begins)
	case bpel.Scope:
		return c.scope(a, f, begins)
	}
	if fault := f.Answer.GetFault(); fault != nil { // it is a handler, or a branch of a pick
		return false, fault
	}
	return c.only(f, a.Children[0])
}

func (c *coordinator) sequence(a *bpel.Activity, f *Frame) (bool, *data.Fault) {
	for int(f.Index) < len(a.Children) {
		child := a.Children[f.Index]
		if ended, fault := c.only(f, child); !ended {
			return false, fault
		} else if region := c.regionAt(child); region >= 0 {
			f.Index += int64(c.Plan.Regions[region].Count)
		} else {
			f.Index++
		}
		if c.spent() {
			break
		}
	}
	return int(f.Index) == len(a.Children), nil
}

// flow may have a region between its receive and its replies. Its index then counts those three stages.
func (c *coordinator) flow(a *bpel.Activity, f *Frame, begins bool) (bool, *data.Fault) {
	region := slices.IndexFunc(c.Plan.Regions, func(r *plan.Region) bool { return int(r.First) == a.ID })
	begin := func(kind bpel.Kind) {
		for _, child := range a.Children {
			if region < 0 || child.Kind == kind {
				f.Children = append(f.Children, frameFor(child))
			}
		}
	}
	if begins {
		begin(bpel.Receive)
	}
	if fault := c.each(f, nil); fault != nil || len(f.Children) > 0 || region < 0 || f.Index == 2 {
		return len(f.Children) == 0, fault
	}
	ended, fault := c.runRegion(region, f.Index == 0)
	if f.Index = 1; ended && fault == nil {
		f.Index, c.moved = 2, true
		begin(bpel.Reply)
	}
	return false, fault
}

func (c *coordinator) branch(a *bpel.Activity, f *Frame, begins bool) (bool, *data.Fault) {
	for ; begins && int(f.Index) < len(a.Conditions); f.Index++ {
		if holds, fault := c.eval.Holds(a.Conditions[f.Index]); fault != nil {
			return false, fault
		} else if holds {
			break
		}
	}
	if int(f.Index) == len(a.Children) {
		return true, nil
	} else if begins {
		c.skip(slices.Concat(a.Children[:f.Index], a.Children[f.Index+1:])...)
	}
	return c.only(f, a.Children[f.Index])
}

func (c *coordinator) loop(a *bpel.Activity, f *Frame, begins bool) (bool, *data.Fault) {
	if len(f.Children) == 0 && (!begins || a.Kind == bpel.While) {
		if holds, fault := c.eval.Holds(a.Conditions[0]); fault != nil || holds == (a.Kind == bpel.RepeatUntil) {
			return true, fault
		}
	}
	_, fault := c.only(f, a.Children[0])
	return false, fault
}

func (c *coordinator) forEach(a *bpel.Activity, f *Frame, begins bool) (bool, *data.Fault) {
	if begins {
		if fault := c.count(a, f); fault != nil {
			return false, fault
		}
	}
	t := f.Tally
	enough := func(child *Frame) bool {
		if child.Fault == nil || !a.Counter.SuccessfulOnly {
			t.Counted++
		}
		return t.Counted == t.Wanted
	}
	if t.Counted != t.Wanted {
		for ; f.Index <= t.Final && (a.Counter.Parallel || len(f.Children) == 0); f.Index++ {
			child := frameFor(a.Children[0])
			child.put(a.Counter.Slot, data.Simple(fmt.Sprint(f.Index)))
			f.Children = append(f.Children, child)
		}
		if fault := c.each(f, enough); fault != nil || t.Counted != t.Wanted && (len(f.Children) > 0 || f.Index <= t.Final) {
			return false, fault
		}
	}
	if t.Counted < t.Wanted {
		return false, data.Standard("completionConditionFailure", a.Line, "%d branches count, and not %d", t.Counted, t.Wanted)
	}
	return c.terminate(f), nil
}

func (c *coordinator) count(a *bpel.Activity, f *Frame) (fault *data.Fault) {
	t := &Tally{Wanted: -1}
	if f.Index, fault = c.eval.Count(a.Counter.Start); fault != nil {
		return fault
	} else if t.Final, fault = c.eval.Count(a.Counter.Final); fault != nil {
		return fault
	} else if a.Counter.Branches != nil {
		t.Wanted, fault = c.eval.Count(a.Counter.Branches)
	}
	switch rounds := max(0, t.Final-f.Index+1); {
	case t.Wanted > rounds:
		return data.Standard("invalidBranchCondition", a.Line, "%d branches are to end, and there are only %d", t.Wanted, rounds)
	case a.Counter.Parallel && rounds > maxBranches:
		return data.Fatal("limitExceeded", "line %d: a parallel forEach may have up to %d branches, and not %d", a.Line, maxBranches, rounds)
	}
	f.Tally = t
	return fault
}

// alarm sets a frame's nth if it begins, and reports whether that has rung.
func (c *coordinator) alarm(f *Frame, n int, alarm *bpel.Alarm, begins bool) (rung bool, fault *data.Fault) {
	if at := c.now; begins {
		switch {
		case alarm.Until != nil:
			at, fault = c.eval.Deadline(alarm.Until)
		case alarm.For != nil:
			at, fault = c.eval.After(alarm.For, at)
		default:
			at, fault = c.eval.After(alarm.Every, at)
		}
		f.Alarms = append(f.Alarms, make([]int64, n+1-len(f.Alarms))...)
		f.Alarms[n] = max(1, at.UnixMilli())
	}
	if rung = fault == nil && n < len(f.Alarms) && f.Alarms[n] != 0 && f.Alarms[n] <= c.now.UnixMilli(); rung {
		f.Alarms[n], c.moved = 0, true
	}
	return rung, fault
}

// again sets an alarm that repeats. It makes up for none that it has missed.
func (c *coordinator) again(f *Frame, n int, every *bpel.Expression, rungAt int64) *data.Fault {
	next, fault := c.eval.After(every, time.UnixMilli(rungAt))
	f.Alarms[n] = max(next.UnixMilli(), c.now.UnixMilli()+1)
	return fault
}

func (c *coordinator) invoke(a *bpel.Activity, f *Frame, begins bool) (bool, *data.Fault) {
	if m := a.Message; begins {
		parts, fault := c.eval.Pack(m.Sent, a.Line)
		if m.Partner.Assigned && c.get(m.Partner.Slot) == nil && c.world.Address(m.Partner, false) == "" {
			fault = data.NoAddress(m.Partner, a.Line)
		} else if fault == nil {
			fault = c.set(c.eval.Correlate(m.Sent, parts, a.Line))
		}
		if c.Serial++; fault == nil {
			f.Call = &Call{Id: fmt.Sprint(c.Id, "/", c.Serial), Activity: f.Activity, Parts: parts, Address: string(c.get(m.Partner.Slot))}
		}
		return false, fault
	} else if f.Answer == nil || f.Answer.Fault != nil {
		return false, f.Answer.GetFault()
	}
	return true, c.accept(a, f.Answer.Parts)
}

// accept keeps a message that an activity has taken.
func (c *coordinator) accept(a *bpel.Activity, parts [][]byte) *data.Fault {
	writes, fault := c.eval.Correlate(a.Message.Taken, parts, a.Line)
	if fault == nil {
		maps.Copy(writes, c.eval.Unpack(a.Message.Taken, parts))
	}
	return c.set(writes, fault)
}
