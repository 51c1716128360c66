package engine

import (
	"fmt"
	"slices"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/data"
	"github.com/belfry-mq/belfry/broker/workflow/plan"
)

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
		} else if c.out.tested(a, int(f.Index), holds); holds {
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
		if holds, fault := c.eval.Holds(a.Conditions[0]); fault != nil {
			return true, fault
		} else if c.out.tested(a, 0, holds); holds == (a.Kind == bpel.RepeatUntil) {
			return true, nil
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
