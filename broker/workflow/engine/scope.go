package engine

import (
	"slices"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/data"
)

// scope has its event handlers as its first children, and its body as the last.
func (c *coordinator) scope(a *bpel.Activity, f *Frame, begins bool) (ended bool, fault *data.Fault) {
	if begins {
		if fault = c.set(c.eval.Assign(a)); fault != nil {
			f.Phase = Phase_PHASE_FAILED
			return false, fault
		}
		f.Children = []*Frame{frameFor(a.Children[0])}
	}
	if f.Phase <= Phase_PHASE_CLOSING {
		if fault = c.work(a, f); fault == nil && len(f.Children) > 0 {
			return false, nil
		} else if fault == nil {
			fault = c.missingReply(f)
		}
		if fault == nil {
			c.install(a, f)
			return true, nil
		} else if a.Handlers.ExitOnStandardFault && fault.Space == bpel.Namespace && fault.Local != "joinFailure" {
			return false, data.Fatal("processTerminated", "the process exits on %v", fault)
		}
		f.Phase, f.Fault, f.Alarms, c.moved = Phase_PHASE_FAULTED, fault, nil, true
	}
	return c.handle(a, f)
}

// isolated reports whether an isolated scope is running. They take turns, which keeps any two apart.
func (c *coordinator) isolated() (taken bool) {
	for f := range c.Root.all {
		h := c.Activities[f.Activity].Handlers
		taken = taken || f.Phase != Phase_PHASE_NEW && f.Phase != Phase_PHASE_FAILED && h != nil && h.Isolated && !slices.Contains(c.path, f)
	}
	return taken
}

// awaitsLinks reports whether a link into a scope has no status yet. Its source may need the turn.
func (c *coordinator) awaitsLinks(scope *bpel.Activity) bool {
	return slices.ContainsFunc(c.Within(scope), func(inner *bpel.Activity) bool {
		return slices.ContainsFunc(inner.Targets, func(l *bpel.Link) bool { return !scope.Contains(l.Source) && c.get(l.Slot) == nil })
	})
}

// work advances the body and the event handlers.
func (c *coordinator) work(a *bpel.Activity, f *Frame) *data.Fault {
	if f.Phase == Phase_PHASE_RUNNING && c.Begun { // or there is no instance yet
		if fault := c.events(a, f); fault != nil {
			return fault
		}
	}
	return c.each(f, func(child *Frame) bool {
		if int(child.Activity) == a.Children[0].ID {
			f.Phase, f.Alarms = Phase_PHASE_CLOSING, nil
		}
		return false
	})
}

func (c *coordinator) events(a *bpel.Activity, f *Frame) *data.Fault {
	begins := f.Index == 0
	f.Index = 1
	for n, event := range a.Handlers.Events {
		if event.Kind == bpel.OnEvent {
			if len(f.Children) <= maxBranches {
				c.listen(event)
			}
			continue
		}
		due := append(slices.Clone(f.Alarms[min(n, len(f.Alarms)):]), c.now.UnixMilli())[0]
		rung, fault := c.alarm(f, n, event.Alarm, begins)
		if rung && event.Alarm.Every != nil {
			fault = c.again(f, n, event.Alarm.Every, due)
		}
		if fault != nil {
			return fault
		} else if rung && len(f.Children) <= maxBranches {
			f.Children = slices.Insert(f.Children, len(f.Children)-1, frameFor(event))
		}
	}
	return nil
}

func (c *coordinator) missingReply(f *Frame) *data.Fault {
	if len(f.Open) == 0 {
		return nil
	}
	return data.Standard("missingReply", c.Activities[f.Open[0].Activity].Line, "the request has got no reply")
}

// install keeps a scope that has ended well with the one around it, for compensation.
func (c *coordinator) install(a *bpel.Activity, f *Frame) {
	if outer := a.EnclosingScope(); outer != nil && a.Handlers.Compensable {
		kept := c.frameOf(outer)
		kept.Completed = append(kept.Completed, &Frame{Activity: f.Activity, Phase: Phase_PHASE_UNDOING, Values: f.Values, Completed: f.Completed})
	}
}

// handle is scope, once it has a fault.
func (c *coordinator) handle(a *bpel.Activity, f *Frame) (ended bool, fault *data.Fault) {
	if f.Phase == Phase_PHASE_FAULTED {
		if !c.terminate(f) {
			return false, nil
		}
		catch := f.Fault.Catch(a.Handlers.Catches)
		handler := frameFor(catch)
		for i := 0; catch.Variable != nil && i < len(catch.Variable.Slots); i++ {
			handler.put(catch.Variable.Slots[i], f.Fault.Parts[i])
		}
		c.skip(a.Children[0])
		f.Phase, f.Children = Phase_PHASE_HANDLING, []*Frame{handler}
	}
	if ended, fault = c.only(f, nil); ended {
		if fault = c.missingReply(f); fault != nil {
			fault = f.Fault // which tells the caller more
		}
	}
	if fault != nil {
		f.Phase = Phase_PHASE_FAILED
		c.abandon(&Frame{Open: f.Open}, fault)
		f.Open = nil
	}
	return ended, fault
}

// terminate ends all that runs within the frame at the end of the path, and reports whether it has.
func (c *coordinator) terminate(f *Frame) bool {
	f.Children = slices.DeleteFunc(f.Children, func(child *Frame) bool {
		c.path = append(c.path, child)
		defer func() { c.path = c.path[:len(c.path)-1] }()
		a := c.Activities[child.Activity]
		if !c.stop(a, child) {
			return false
		}
		c.abandon(child, data.Standard("missingReply", a.Line, "the scope has been terminated"))
		c.moved = true
		return true
	})
	return len(f.Children) == 0
}

// stop ends one frame. A scope runs its termination handler, or lets its fault handler finish. No fault gets out of either.
func (c *coordinator) stop(a *bpel.Activity, f *Frame) bool {
	f.Call, f.Alarms = nil, nil
	var ended bool
	var fault *data.Fault
	switch {
	case a.Kind != bpel.Scope, f.Phase == Phase_PHASE_NEW, f.Phase == Phase_PHASE_FAILED:
		return c.terminate(f)
	case f.Phase == Phase_PHASE_FAULTED, f.Phase == Phase_PHASE_HANDLING:
		ended, fault = c.handle(a, f)
	case f.Phase != Phase_PHASE_UNDOING && !c.terminate(f):
	default:
		f.Phase = Phase_PHASE_UNDOING
		ended, fault = c.only(f, a.Handlers.Termination)
	}
	if fault != nil {
		f.Phase = Phase_PHASE_FAILED
		return c.terminate(f)
	}
	return ended
}

// handlingScope returns the frame of the scope in whose handler the current activity is.
func (c *coordinator) handlingScope() *Frame {
	i := len(c.path) - 1
	for !c.Activities[c.path[i].Activity].IsHandler() {
		i--
	}
	return c.path[i-1]
}

// compensate has each scope that it undoes as its child, with the values with which that has ended.
func (c *coordinator) compensate(a *bpel.Activity, f *Frame) (bool, *data.Fault) {
	for scope := c.handlingScope(); ; f.Children = nil {
		for i := len(scope.Completed) - 1; i >= 0 && len(f.Children) == 0; i-- {
			if kept := scope.Completed[i]; a.Target == nil || a.Target.ID == int(kept.Activity) {
				f.Children, scope.Completed = []*Frame{kept}, slices.Delete(scope.Completed, i, i+1)
			}
		}
		if len(f.Children) == 0 {
			return true, nil
		}
		kept := f.Children[0]
		c.path = append(c.path, kept)
		ended, fault := c.only(kept, c.Activities[kept.Activity].Handlers.Compensation)
		if c.path = c.path[:len(c.path)-1]; ended {
			fault = c.missingReply(kept)
		}
		if fault != nil {
			kept.Phase = Phase_PHASE_FAILED
		}
		if !ended || fault != nil {
			return false, fault
		}
	}
}
