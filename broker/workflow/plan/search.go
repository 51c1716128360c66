package plan

import (
	"fmt"
	"slices"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
)

// These bound a region, since the analyses take the square of its activities and the cube of its calls.
const maxActivities, maxCalls = 500, 50

// search looks for regions within an activity that is in none, unless there is a reason to keep all of it with the
// coordinator. It keeps out of whatever runs beside something else, so that no variable changes under a region.
// It takes the stations that come before, and returns those that end it.
func (c *compiler) search(a *bpel.Activity, kept string, after []int) []int {
	if a.Message != nil || a.Alarm != nil {
		after = c.step(a, kept, after)
	}
	if start, members, replies := c.betweenMessages(a); kept == "" && members != nil {
		after = c.region(members, a, c.step(start, "", after))
		return c.each(replies, "", after)
	} else if kept == "" {
		kept = c.concurrency(a)
	}
	if a.Kind != bpel.Sequence {
		ends := c.each(a.Children, kept, after)
		if a.Kind == bpel.If && len(a.Children) == len(a.Conditions) {
			ends = append(ends, after...)
		}
		return ends
	}
	var row []*bpel.Activity
	for _, child := range a.Children {
		splits := kept == "" && c.splits(child)
		if len(row) > 0 && (!splits || !c.fits(c.process.Activities[row[0].ID:child.End])) {
			after, row = c.region(row, nil, after), nil
		}
		if splits {
			row = append(row, child)
		} else {
			after = c.search(child, kept, after)
		}
	}
	return c.region(row, nil, after)
}

// each is search for branches.
func (c *compiler) each(branches []*bpel.Activity, kept string, after []int) (ends []int) {
	for _, a := range branches {
		if kept == "" && c.splits(a) {
			ends = append(ends, c.region([]*bpel.Activity{a}, nil, after)...)
		} else {
			ends = append(ends, c.search(a, kept, after)...)
		}
	}
	if branches == nil {
		return after
	}
	slices.Sort(ends)
	return slices.Compact(ends)
}

func (c *compiler) concurrency(a *bpel.Activity) string {
	switch {
	case a.Kind == bpel.ForEach && a.Counter.Parallel:
		return fmt.Sprintf("it is in the parallel forEach of line %d", a.Line)
	case a.Kind == bpel.Scope && len(a.Handlers.Events) > 0:
		return fmt.Sprintf("the scope of line %d has event handlers", a.Line)
	case a.Kind != bpel.Flow:
		return ""
	}
	for _, inner := range c.process.Within(a) {
		if why := c.obstacle(inner); why != "" {
			return fmt.Sprintf("a flow is split whole or not at all, and line %d %s", inner.Line, why)
		}
	}
	return fmt.Sprintf("the flow of line %d is too large, or has links both into and out of one activity", a.Line)
}

func (c *compiler) fits(activities []*bpel.Activity) bool {
	return len(activities) <= maxActivities && len(slices.DeleteFunc(slices.Clone(activities), func(a *bpel.Activity) bool { return !c.calls(a) })) <= maxCalls
}

func (c *compiler) hindered(a *bpel.Activity) bool {
	return slices.ContainsFunc(c.process.Within(a), func(inner *bpel.Activity) bool { return c.obstacle(inner) != "" })
}

func (c *compiler) splits(a *bpel.Activity) bool {
	return c.fits(c.process.Within(a)) && !c.hindered(a) && c.lower([]*bpel.Activity{a}, false) != nil
}

// betweenMessages takes a flow apart that has the receive which starts the process, and replies that only follow links.
// Its other branches, the members, can run between those. They are nil for any other activity.
func (c *compiler) betweenMessages(a *bpel.Activity) (start *bpel.Activity, members, replies []*bpel.Activity) {
	if a.Kind != bpel.Flow || c.obstacle(a) != "" || !c.fits(c.process.Within(a)) {
		return nil, nil, nil
	}
	for _, child := range a.Children {
		switch {
		case child.Kind == bpel.Receive && child.Message.Starts && start == nil:
			start = child
		case child.Kind == bpel.Reply && child.Targets != nil && child.Sources == nil:
			replies = append(replies, child)
		case c.hindered(child):
			return nil, nil, nil
		default:
			members = append(members, child)
		}
	}
	if start == nil || c.lower(members, true) == nil || !slices.ContainsFunc(c.process.Within(a), c.calls) {
		return nil, nil, nil
	}
	return start, members, replies
}

// obstacle says why an activity itself needs the coordinator, if it does.
func (c *compiler) obstacle(a *bpel.Activity) string {
	has := func(wanted func(*bpel.Activity) bool) bool { return slices.ContainsFunc(c.process.Within(a), wanted) }
	switch m := a.Message; {
	case slices.ContainsFunc(a.Copies, func(c *bpel.Copy) bool { return c.From.Partner != nil || c.To.Partner != nil }):
		return "copies a partner link"
	case a.Kind == bpel.Flow && has((*bpel.Activity).IsLoop): // which another branch may have to end
		return "has a loop among its branches"
	case a.Kind == bpel.Flow && has(stops) && has(c.hasEffects):
		return "has a throw or an exit, which must stop the calls of other branches"
	case a.Kind == bpel.Invoke && m.Partner.Assigned:
		return "calls a partner link that is assigned"
	case a.Kind == bpel.Invoke && (m.Sent.Correlations != nil || m.Taken != nil && m.Taken.Correlations != nil):
		return "has correlations"
	case a.Kind == bpel.Scope && !plain(a):
		return "is a scope with handlers or rules of its own"
	case !slices.Contains(regional, a.Kind):
		return "has a <" + string(a.Kind) + ">"
	}
	return ""
}

// regional has the kinds that a region may have.
var regional = []bpel.Kind{bpel.Assign, bpel.Empty, bpel.Exit, bpel.Throw, bpel.Invoke, bpel.Sequence, bpel.Flow, bpel.If, bpel.While, bpel.RepeatUntil, bpel.Scope}

func plain(scope *bpel.Activity) bool {
	h, outer := scope.Handlers, scope.EnclosingScope()
	return !h.Declared && !h.Isolated && outer != nil && scope.Parent.Kind != bpel.ForEach && h.ExitOnStandardFault == outer.Handlers.ExitOnStandardFault
}

func stops(a *bpel.Activity) bool { return a.Kind == bpel.Throw || a.Kind == bpel.Exit }

// calls reports whether an activity is a call to a service.
func (c *compiler) calls(a *bpel.Activity) bool {
	return a.Kind == bpel.Invoke && !c.Partners[a.Message.Partner.Name].Topic
}

func (c *compiler) hasEffects(a *bpel.Activity) bool {
	if a.Kind != bpel.Invoke {
		return false
	}
	declared := c.Partners[a.Message.Partner.Name].ReadOnly
	return !c.calls(a) || !slices.Contains(declared, "*") && !slices.Contains(declared, a.Message.Operation.Name)
}
