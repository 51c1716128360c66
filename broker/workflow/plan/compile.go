// Package plan splits a process into agents, after Nanda and Karnik, "Synchronization Analysis for
// Decentralizing Composite Web Services". It is Belfry's own, and no part of the offered API.
//
// A coordinator interprets the process, and leaves regions of it to the agents. A region is a graph
// in which a node waits only for what it depends on. A token that goes along an edge says who has
// the latest value of each slot. The protocols differ only in how those values reach their readers.
package plan

import (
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

type compiler struct {
	Options
	process *bpel.Process
	plan    *Plan
	shown   *Outline
}

// Compile returns the plan of a process, and the same for people.
func Compile(p *bpel.Process, o Options) (*Plan, *Outline) {
	c := &compiler{o, p, &Plan{Agents: []string{""}}, newOutline(p, o)}
	if o.Protocol == Centralised {
		c.search(p.Root, centralised, nil)
	} else {
		c.search(p.Root, "", nil)
	}
	c.finishOutline()
	return c.plan, c.shown
}

// region takes activities in a row of a sequence, or else the members of a flow. It takes and returns stations as search does.
func (c *compiler) region(row []*bpel.Activity, flow *bpel.Activity, after []int) []int {
	if !slices.ContainsFunc(row, func(a *bpel.Activity) bool { return slices.ContainsFunc(c.process.Within(a), c.calls) }) {
		return after
	}
	g := &graph{compiler: c, row: row, flow: flow, Region: &Region{First: int32(row[0].ID), Count: int32(len(row))}}
	if flow != nil {
		g.First, g.Count = int32(flow.ID), 0
	}
	body := c.lower(row, flow != nil)
	g.number(body)
	g.findBounds()
	g.analyse()
	g.connect(g.wire(body, outlet{}), len(g.Nodes)-1)
	g.place()
	g.findTransfers()
	g.classify()
	g.chooseProtocols()
	g.chooseArbiters()
	c.plan.Regions = append(c.plan.Regions, g.Region)
	return g.explain(after)
}

// graph is a region in the making. Its slices go by node.
type graph struct {
	*compiler
	*Region
	row  []*bpel.Activity
	flow *bpel.Activity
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
