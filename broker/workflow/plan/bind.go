package plan

import (
	"slices"

	"github.com/bits-and-blooms/bitset"
)

// Scheme is how all that send to an agent come to agree on its instance.
type Scheme string

// The schemes. Sender is the paper's two for beta concurrency, in which all data comes by or after one agent.
const (
	Early         Scheme = "early"
	FirstProposal Scheme = "first-proposal"
	Sender        Scheme = "sender"
)

// chooseArbiters has each agent's instance decided at the last node that comes before all that need to know it.
func (g *graph) chooseArbiters() {
	before, senders := make([][]int, len(g.Nodes)), make([][]int, len(g.plan.Agents))
	for _, e := range g.Edges {
		before[e.To] = append(before[e.To], int(e.From))
		if agent := g.Nodes[e.To].Agent; agent != g.Nodes[e.From].Agent {
			senders[agent] = append(senders[agent], int(e.From))
		}
	}
	for id, n := range g.Nodes {
		for _, d := range n.Deposits {
			senders[d.Agent] = append(senders[d.Agent], id)
		}
	}
	above := dominators(before, 0)
	for agent, nodes := range senders {
		if agent == 0 || nodes == nil {
			continue
		}
		arbiter, scheme := nearestCommon(above, nodes), Early
		if !slices.ContainsFunc(nodes, func(id int) bool { return g.station[id] != g.station[arbiter] }) {
			scheme = Sender
		} else if g.FirstProposal {
			scheme = FirstProposal
		}
		n, name := g.Nodes[arbiter], g.plan.Agents[agent]
		if dynamic := g.Partners[name].Dynamic; dynamic && scheme == FirstProposal {
			n.Arbitrates = append(n.Arbitrates, int32(agent))
		} else {
			n.Binds = append(n.Binds, int32(agent))
		}
		if g.Partners[name].Dynamic {
			g.arbiters = append(g.arbiters, Arbiter{Agent: name, Scheme: scheme, Station: g.station[arbiter]})
		}
	}
}

func nearestCommon(dominators []*bitset.BitSet, nodes []int) int {
	common := dominators[nodes[0]].Clone()
	for _, id := range nodes {
		common.InPlaceIntersection(dominators[id])
	}
	return int(slices.MaxFunc(slices.Collect(common.EachSet()), func(a, b uint) int { return int(dominators[a].Count()) - int(dominators[b].Count()) }))
}
