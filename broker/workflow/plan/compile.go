// Package plan splits a process into agents, after Nanda and Karnik, "Synchronization Analysis for
// Decentralizing Composite Web Services". It is Belfry's own, and no part of the offered API.
//
// A coordinator interprets the process, and leaves regions of it to the agents. A region is a graph
// in which a node waits only for what it depends on. A token that goes along an edge says who has
// the latest value of each slot. The protocols differ only in how those values reach their readers.
package plan

import (
	"fmt"
	"slices"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
)

// Protocol says how data reaches the agent that needs it.
type Protocol string

// The protocols. Auto lets the compiler choose, and Centralised makes no agent but the coordinator.
const (
	Auto            Protocol = "auto"
	Direct          Protocol = "direct"
	RequestResponse Protocol = "request-response"
	Combined        Protocol = "combined"
	Pipeline        Protocol = "pipeline"
	Centralised     Protocol = "centralised"
)

// Protocols has them all.
var Protocols = []Protocol{Auto, Direct, RequestResponse, Combined, Pipeline, Centralised}

// Options are what a deployment tells the compiler.
type Options struct {
	Protocol Protocol
	// FirstProposal has an instance chosen by the first branch that needs it, and not early by their common ancestor.
	FirstProposal bool
	// Partners goes by the names of the partner links.
	Partners map[string]Partner
}

// Partner is what the compiler knows of one.
type Partner struct {
	// ReadOnly has the operations that are free of side effects, or "*".
	ReadOnly []string
	// Dynamic says that its instance is chosen at run time, and Topic that a call is a publication, which any agent can make.
	Dynamic, Topic bool
}

// maxActivities bounds a region, since the analyses take the square of its size.
const maxActivities = 500

type compiler struct {
	Options
	process *bpel.Process
	plan    *Plan
	shown   *Outline
}

// Compile returns the plan of a process, and the same for people.
func Compile(p *bpel.Process, o Options) (*Plan, *Outline) {
	c := &compiler{o, p, &Plan{Agents: []string{""}}, newOutline(p, o)}
	if o.Protocol != Centralised {
		c.search(p.Root)
	}
	c.finishOutline()
	return c.plan, c.shown
}

// search looks for regions within an activity that is in none. It keeps out of whatever runs beside something else,
// so that no variable changes under a region.
func (c *compiler) search(a *bpel.Activity) {
	if why := concurrency(a); why != "" {
		for _, inner := range c.process.Within(a) {
			if reason := c.obstacle(inner); a.Kind == bpel.Flow && reason != "" {
				why += fmt.Sprintf(", and line %d %s", inner.Line, reason)
				break
			}
		}
		c.keep(a, fmt.Sprintf("line %d %s", a.Line, why))
		return
	}
	var row []*bpel.Activity
	for _, child := range a.Children {
		splits := c.splits(child)
		if len(row) > 0 && (!splits || a.Kind != bpel.Sequence || child.End-row[0].ID > maxActivities) {
			c.region(row)
			row = nil
		}
		if splits {
			row = append(row, child)
		} else if c.search(child); child.Kind == bpel.Invoke {
			c.keep(child, "it "+c.obstacle(child))
		}
	}
	c.region(row)
}

func concurrency(a *bpel.Activity) string {
	switch {
	case a.Kind == bpel.Flow:
		return "is a flow that cannot be split as a whole"
	case a.Kind == bpel.ForEach && a.Counter.Parallel:
		return "is a parallel forEach"
	case a.Kind == bpel.Scope && len(a.Handlers.Events) > 0:
		return "is a scope with event handlers"
	}
	return ""
}

func (c *compiler) splits(a *bpel.Activity) bool {
	within := c.process.Within(a)
	if len(within) > maxActivities || slices.ContainsFunc(within, func(inner *bpel.Activity) bool { return c.obstacle(inner) != "" }) {
		return false
	}
	return !slices.ContainsFunc(within, func(inner *bpel.Activity) bool { return inner.Kind == bpel.Flow }) || c.lower([]*bpel.Activity{a}) != nil
}

// obstacle says why an activity itself needs the coordinator, if it does.
func (c *compiler) obstacle(a *bpel.Activity) string {
	if slices.ContainsFunc(a.Copies, func(c *bpel.Copy) bool { return c.From.Partner != nil || c.To.Partner != nil }) {
		return "copies a partner link"
	}
	switch m := a.Message; a.Kind {
	case bpel.Assign, bpel.Empty, bpel.Exit, bpel.Throw, bpel.Sequence, bpel.If, bpel.While, bpel.RepeatUntil:
	case bpel.Flow: // another branch may be what ends a loop
		if slices.ContainsFunc(c.process.Within(a), (*bpel.Activity).IsLoop) {
			return "has a loop among its branches"
		}
	case bpel.Invoke:
		if m.Partner.Assigned {
			return "calls a partner link that is assigned"
		} else if m.Sent.Correlations != nil || m.Taken != nil && m.Taken.Correlations != nil {
			return "has correlations"
		}
	case bpel.Scope:
		if h, outer := a.Handlers, a.EnclosingScope(); h.Declared || h.Isolated || outer == nil || a.Parent.Kind == bpel.ForEach || h.ExitOnStandardFault != outer.Handlers.ExitOnStandardFault {
			return "is a scope with handlers or rules of its own"
		}
	default:
		return "has <" + string(a.Kind) + ">"
	}
	return ""
}

// calls reports whether an activity is a call to a service.
func (c *compiler) calls(a *bpel.Activity) bool {
	return a.Kind == bpel.Invoke && !c.Partners[a.Message.Partner.Name].Topic
}

func (c *compiler) readOnly(a *bpel.Activity) bool {
	declared := c.Partners[a.Message.Partner.Name].ReadOnly
	return c.calls(a) && (slices.Contains(declared, "*") || slices.Contains(declared, a.Message.Operation.Name))
}

func (c *compiler) region(row []*bpel.Activity) {
	if len(row) == 0 || !slices.ContainsFunc(c.process.Activities[row[0].ID:row[len(row)-1].End], c.calls) {
		return
	}
	g := &graph{compiler: c, row: row, Region: &Region{First: int32(row[0].ID), Count: int32(len(row))}}
	body := c.lower(row)
	g.number(body)
	g.findBounds()
	g.analyse()
	g.connect(g.wire(body, outlet{}), len(g.Nodes)-1)
	g.place()
	g.findTransfers()
	g.classify()
	g.chooseProtocols()
	g.chooseArbiters()
	g.explain()
	c.plan.Regions = append(c.plan.Regions, g.Region)
}

// graph is a region in the making. Its slices go by node.
type graph struct {
	*compiler
	*Region
	row []*bpel.Activity
	// next has the edges of the control flow graph, and tests the arms that each node is in.
	next  [][]int
	tests [][]arm
	dependences
	// station is the call, or the end of the region, that a node is placed with.
	station   []int
	transfers []*transfer
	pairs     []pair
	arbiters  []Arbiter
}

type arm struct {
	test  int
	other bool
}

func ids(slots []*bpel.Slot) (list []int32) {
	for _, s := range slots {
		list = append(list, int32(s.ID))
	}
	slices.Sort(list)
	return slices.Compact(list)
}
