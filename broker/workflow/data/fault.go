package data

import (
	"fmt"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/wsn"
)

// Space is the namespace of the faults that the standard does not have.
const Space = "urn:belfry:1"

// Standard returns one of the standard's faults.
func Standard(local string, line int, format string, args ...any) *Fault {
	return &Fault{Space: bpel.Namespace, Local: local, Reason: fmt.Sprintf("line %d: ", line) + fmt.Sprintf(format, args...)}
}

// Fatal returns a fault of Belfry's that nothing can catch.
func Fatal(local, format string, args ...any) *Fault {
	return &Fault{Space: Space, Local: local, Reason: fmt.Sprintf(format, args...), Fatal: true}
}

// Exit returns what an exit activity ends its instance with.
func Exit(a *bpel.Activity) *Fault {
	return Fatal("processTerminated", "line %d: the process exits", a.Line)
}

// JoinFailure returns the fault of an activity whose join condition is false.
func JoinFailure(a *bpel.Activity) *Fault {
	return Standard("joinFailure", a.Line, "the join condition of <%s> is false", a.Kind)
}

// NoAddress returns the fault of using a partner link before it has one.
func NoAddress(link *bpel.PartnerLink, line int) *Fault {
	return Standard("uninitializedPartnerRole", line, "the partner link %s has no address", link.Name)
}

// Name returns the one by which it is caught.
func (x *Fault) Name() wsn.Name { return wsn.Name{Space: x.Space, Local: x.Local} }

func (x *Fault) Error() string { return x.Local + ": " + x.Reason }

// Throw returns the fault of a throw activity.
func (e *Evaluator) Throw(a *bpel.Activity) *Fault {
	f := &Fault{Space: a.Fault.Space, Local: a.Fault.Local, Reason: fmt.Sprintf("thrown in line %d", a.Line)}
	if a.Variable == nil {
		return f
	} else if a.Variable.Message != nil {
		f.MessageType = a.Variable.Message.Name.String()
	}
	for _, s := range a.Variable.Slots {
		if f.Parts = append(f.Parts, e.Get(s)); e.Get(s) == nil {
			return uninitialised(s, a.Line)
		}
	}
	return f
}

// Catch chooses among a scope's fault handlers in the standard's order. The last takes all.
func (x *Fault) Catch(handlers []*bpel.Activity) *bpel.Activity {
	var element wsn.Name
	if len(x.Parts) == 1 {
		element = parse(x.Parts[0]).Element().Name()
	}
	rank := func(h *bpel.Activity) (rank int) {
		switch v := h.Variable; {
		case h.Fault.Local != "" && h.Fault != x.Name():
			return 0
		case v == nil:
			rank = 1
		case v.Message != nil && v.Message.Name.String() == x.MessageType:
			rank = 3
		case v.Message == nil && v.Slots[0].Element == element:
			rank = 2
		default:
			return 0
		}
		if h.Fault.Local != "" {
			rank += 3
		}
		return rank
	}
	best := handlers[len(handlers)-1]
	for _, h := range handlers {
		if rank(h) > rank(best) {
			best = h
		}
	}
	return best
}

func uninitialised(s *bpel.Slot, line int) *Fault {
	return Standard("uninitializedVariable", line, "$%s has no value", s.Name)
}
