package engine

import (
	"cmp"
	"slices"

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
