package plan

import (
	"math"
	"slices"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
)

// tie is a reason for two nodes to be with one agent: a message less, so often.
type tie struct {
	other  int
	weight float64
}

// place gives each call to the agent of its partner. Each other node begins with what follows it, and then
// moves to a neighbour, alone or with some beside it, for as long as that saves messages.
func (g *graph) place() {
	g.station = make([]int, len(g.Nodes))
	for _, n := range g.Nodes {
		if a := g.process.Activities[n.Activity]; n.Op == Op_OP_INVOKE && g.calls(a) {
			n.Agent = g.agentOf(a.Message.Partner)
		}
	}
	var glue []int
	for id, n := range slices.Backward(g.Nodes) {
		if g.station[id] = id; n.Agent == 0 && id > 0 && n.Out != nil {
			g.station[id], glue = g.station[max(int(g.Edges[n.Out[0]].To), id+1)], append(glue, id)
		}
	}
	ties := g.ties()
	for moved := true; moved; {
		moved = false
		for _, id := range glue {
			group := g.beside(id, ties)
			for count := 1; count <= len(group); count++ {
				if g.improve(group[:count], ties) {
					moved = true
					break
				}
			}
		}
	}
	for id, n := range g.Nodes {
		n.Agent = g.Nodes[g.station[id]].Agent
	}
}

// beside returns a node with those that are tied to it at its station, and run as often. The nearest come first.
func (g *graph) beside(id int, ties [][]tie) []int {
	const most = 16
	group := []int{id}
	for i := 0; i < len(group) && len(group) < most; i++ {
		for _, t := range ties[group[i]] {
			if g.station[t.other] == g.station[id] && g.station[t.other] != t.other && g.often(t.other) == g.often(id) && !slices.Contains(group, t.other) {
				group = append(group, t.other)
			}
		}
	}
	return group
}

// improve reports whether it has found a better station for some nodes of one.
func (g *graph) improve(group []int, ties [][]tie) bool {
	var outer []tie
	for _, id := range group {
		outer = append(outer, slices.DeleteFunc(slices.Clone(ties[id]), func(t tie) bool { return slices.Contains(group, t.other) })...)
	}
	saved := map[int32]float64{}
	for _, t := range outer {
		saved[g.Nodes[g.station[t.other]].Agent] += t.weight
	}
	for _, t := range outer {
		if to := g.station[t.other]; saved[g.Nodes[to].Agent] > saved[g.Nodes[g.station[group[0]]].Agent]*1.001 {
			for _, id := range group {
				g.station[id] = to
			}
			return true
		}
	}
	return false
}

func (g *graph) agentOf(link *bpel.PartnerLink) int32 {
	if !slices.Contains(g.plan.Agents, link.Name) {
		g.plan.Agents = append(g.plan.Agents, link.Name)
	}
	return int32(slices.Index(g.plan.Agents, link.Name))
}

// often takes an arm to run half the time, and a loop for four rounds.
func (g *graph) often(id int) float64 {
	return math.Ldexp(1, min(2*len(g.Nodes[id].Loops), 20)-min(len(g.tests[id]), 20))
}

func (g *graph) ties() [][]tie {
	ties := make([][]tie, len(g.Nodes))
	add := func(a, b int) {
		if weight := min(g.often(a), g.often(b)); a != b {
			ties[a], ties[b] = append(ties[a], tie{b, weight}), append(ties[b], tie{a, weight})
		}
	}
	for _, e := range g.Edges {
		add(int(e.From), int(e.To))
	}
	for _, d := range g.data {
		if g.travels(d) {
			add(d.node, d.use)
		}
	}
	return ties
}

// travels reports whether there is a value to send. The token itself has a link's status, and says that a slot has no value.
func (g *graph) travels(d dependence) bool {
	return !IsLink(g.process.Slots[d.slot]) && g.Nodes[d.node].Op != Op_OP_CLEAR
}

// IsLink reports whether a slot has the status of a link.
func IsLink(s *bpel.Slot) bool { return s.Owner.Kind == bpel.Flow }
