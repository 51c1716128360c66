package manager

import (
	"cmp"
	"slices"

	"github.com/belfry-mq/belfry/cluster"
)

// spreadOver is how many clusters it takes for any two to have a majority.
const spreadOver = 3

// choice is the nodes for one group, in the making.
type choice struct {
	*placer
	group  *Group
	spread bool
	chosen []*Node
}

// choose returns the nodes for a group, of which the first so many are to vote.
func (p *placer) choose(g *Group) (nodes []*Node, voters int) {
	c := &choice{placer: p, group: g, spread: p.spreads(g, p.policy)}
	candidates := filter(p.Nodes, func(n *Node) bool {
		condition := p.health[n.Id]
		return g.suits(n) && (g.On(n.Id) != nil || !condition.Dead && !condition.DiskFull || g.Founder == "" && g.Owner == n.Id)
	})
	foreign := filter(candidates, func(n *Node) bool { return !g.inside(n) && !c.isolated(n.Cluster) && !c.isolated(g.Site()) })
	inside, want := filter(candidates, g.inside), 1+p.policy.Backups
	switch {
	case g.Kind == Kind_KIND_MANAGER:
		return rested(c.pick(p.policy.Managers, candidates))
	case c.spread:
		return balanced(c.pick(max(want, spreadOver), append(inside, foreign...)))
	}
	if nodes = c.pick(want, inside); len(nodes) == 2 && want > 2 { // the quorum still lies inside the cluster
		return rested(c.pick(1, foreign))
	} else if len(nodes) == 0 {
		return nil, 0
	}
	nodes, voters = rested(slices.Clone(nodes))
	return append(nodes, c.pick(1, foreign)[len(nodes):]...), voters
}

// rested spares a node that is draining its vote, if there is one to spare.
func rested(nodes []*Node) ([]*Node, int) {
	slices.SortStableFunc(nodes, func(a, b *Node) int { return falseFirst(a.Draining, b.Draining) })
	return nodes, Voters(len(nodes))
}

// balanced has no more vote than leaves every cluster short of a majority.
func balanced(nodes []*Node) ([]*Node, int) {
	voters := Voters(len(nodes))
	for voters > spreadOver && slices.ContainsFunc(nodes, func(n *Node) bool { return 2*crowd(nodes[:voters], n) > voters }) {
		voters -= 2
	}
	return nodes, voters
}

// spreads reports whether a shard's voters are to be in different clusters. With too few of those, they stay local.
func (x *Roster) spreads(g *Group, policy Policy) bool {
	return g.Kind != Kind_KIND_MANAGER && policy.Placement(g.Cluster) == Spread && len(filter(x.Clusters(), func(name string) bool {
		return policy.Placement(name) != Isolated && slices.ContainsFunc(x.NodesOf(name), (*Node).keepsShards)
	})) >= spreadOver
}

func (c *choice) isolated(cluster string) bool { return c.policy.Placement(cluster) == Isolated }

// pick adds up to so many nodes, and returns all that are chosen.
func (c *choice) pick(count int, among []*Node) []*Node {
	for range count {
		if among = filter(among, func(n *Node) bool { return !slices.Contains(c.chosen, n) }); len(among) == 0 {
			break
		}
		best := slices.MinFunc(among, c.compare)
		if c.group.On(best.Id) == nil {
			best = c.leastBurdened(filter(among, func(n *Node) bool { return c.compare(n, best) == 0 }))
		}
		c.chosen = append(c.chosen, best)
	}
	return c.chosen
}

// compare orders the nodes that might take the group's next place, by all that is reason to move a replica.
func (c *choice) compare(a, b *Node) int {
	g := c.group
	ours, theirs := g.On(a.Id), g.On(b.Id)
	crowded := crowd(c.chosen, a) - crowd(c.chosen, b)
	if c.spread && crowded != 0 { // even a voter that is lost is better than a majority in one place
		return crowded
	}
	return cmp.Or(
		falseFirst(c.health[a.Id].Lost, c.health[b.Id].Lost), falseFirst(c.isolated(a.Cluster), c.isolated(b.Cluster)),
		g.fitness(b)-g.fitness(a), crowded,
		falseFirst(c.remote(a), c.remote(b)), falseFirst(ours == nil, theirs == nil), falseFirst(!ours.GetVoter(), !theirs.GetVoter()),
	)
}

// leastBurdened chooses among equals for a new place. It keeps a cluster's outside backups
// together, so that the cluster has one successor.
func (c *choice) leastBurdened(nodes []*Node) *Node {
	replicas, keepsSiblings := map[string]int{}, map[string]bool{}
	for _, g := range c.Groups {
		for _, r := range g.Replicas {
			node := cluster.NodeOf(r.Id)
			if replicas[node]++; g.Cluster == c.group.Cluster {
				keepsSiblings[c.Node(node).GetCluster()] = true
			}
		}
	}
	return slices.MinFunc(nodes, func(a, b *Node) int {
		return cmp.Or(
			falseFirst(a.Draining, b.Draining), falseFirst(!keepsSiblings[a.Cluster], !keepsSiblings[b.Cluster]),
			replicas[a.Id]-replicas[b.Id], c.health[a.Id].Load-c.health[b.Id].Load,
		)
	})
}

// crowd counts those of some nodes that are in the cluster of another.
func crowd(nodes []*Node, n *Node) int {
	return len(filter(nodes, func(other *Node) bool { return other.Cluster == n.Cluster }))
}

// remote reports whether the way from the group's cluster to a node is roundabout or narrow.
func (c *choice) remote(n *Node) bool {
	site := c.group.Site()
	return !c.group.inside(n) && (!c.direct(site, n.Cluster) || c.policy.Bandwidths.Of(site, n.Cluster) > 0)
}
