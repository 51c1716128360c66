package manager

import (
	"cmp"
	"slices"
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

// choose returns the nodes for a group, the most fitting first, and the one for
// its outside backup, if it is to have one that does not vote.
func (p *placer) choose(g *Group) (nodes, outside []*Node) {
	c := &choice{placer: p, group: g, spread: p.Spreads(g, p.policy)}
	candidates := filter(p.Nodes, func(n *Node) bool {
		condition := p.health[n.Id]
		return g.suits(n) && (g.On(n.Id) != nil || !condition.Dead && !condition.DiskFull || g.Founder == "" && g.Owner == n.Id)
	})
	foreign := filter(candidates, func(n *Node) bool { return !g.inside(n) && !c.isolated(n.Cluster) && !c.isolated(g.Site()) })
	inside, want := filter(candidates, g.inside), 1+p.policy.Backups
	switch {
	case g.Kind == Kind_KIND_MANAGER:
		return c.pick(p.policy.Managers, candidates), nil
	case c.spread:
		return c.pick(max(want, spreadOver), append(inside, foreign...)), nil
	}
	nodes = c.pick(want, inside)
	if len(nodes) == 2 && want > 2 { // the quorum still lies inside the cluster
		return c.pick(1, foreign), nil
	}
	return slices.Clip(nodes), c.pick(1, foreign)[len(nodes):]
}

// Spreads reports whether a shard's voters are to be in different clusters. With too few of those, they stay local.
func (x *Roster) Spreads(g *Group, policy Policy) bool {
	return g.Kind != Kind_KIND_MANAGER && policy.Placement(g.Cluster) == Spread && len(filter(x.Clusters(), func(name string) bool {
		return policy.Placement(name) != Isolated && slices.ContainsFunc(x.NodesOf(name), (*Node).keepsShards)
	})) >= spreadOver
}

func (c *choice) isolated(cluster string) bool { return c.policy.Placement(cluster) == Isolated }

// pick adds up to so many nodes, and returns all that are chosen.
func (c *choice) pick(count int, among []*Node) []*Node {
	for range count {
		if among = filter(among, func(n *Node) bool { return !slices.Contains(c.chosen, n) }); len(among) > 0 {
			c.chosen = append(c.chosen, slices.MinFunc(among, c.compare))
		}
	}
	return c.chosen
}

// compare orders the nodes that might take the group's next place. What comes
// before a node's having the place already can move a replica; the rest cannot.
func (c *choice) compare(a, b *Node) int {
	g := c.group
	ours, theirs := g.On(a.Id), g.On(b.Id)
	first, second := g.fitness(b)-g.fitness(a), c.crowd(a)-c.crowd(b)
	if c.spread {
		first, second = second, first
	}
	if order := cmp.Or(
		falseFirst(c.health[a.Id].Lost, c.health[b.Id].Lost), falseFirst(c.isolated(a.Cluster), c.isolated(b.Cluster)), first, second,
		falseFirst(c.remote(a), c.remote(b)), falseFirst(ours == nil, theirs == nil), falseFirst(!ours.GetVoter(), !theirs.GetVoter()),
	); order != 0 || ours != nil {
		return order
	}
	return cmp.Or(
		falseFirst(a.Draining, b.Draining), falseFirst(!c.keepsSiblings(a), !c.keepsSiblings(b)),
		c.replicas(a)-c.replicas(b), c.health[a.Id].Load-c.health[b.Id].Load,
	)
}

func (c *choice) crowd(n *Node) int {
	return len(filter(c.chosen, func(other *Node) bool { return other.Cluster == n.Cluster }))
}

// remote reports whether the way from the group's cluster to a node is roundabout or narrow.
func (c *choice) remote(n *Node) bool {
	site := c.group.Site()
	return !c.group.inside(n) && (c.policy.Costs.Of(site, n.Cluster) == Forbidden || c.policy.Bandwidths.Of(site, n.Cluster) > 0)
}

// keepsSiblings reports whether a node's cluster has replicas of the group's own cluster.
// If all its outside backups are in one, that is its one successor.
func (c *choice) keepsSiblings(n *Node) bool {
	neighbours := c.NodesOf(n.Cluster)
	return slices.ContainsFunc(c.Groups, func(g *Group) bool {
		return g.Cluster == c.group.Cluster && slices.ContainsFunc(neighbours, func(other *Node) bool { return g.On(other.Id) != nil })
	})
}

func (c *choice) replicas(n *Node) int {
	return len(filter(c.Groups, func(g *Group) bool { return g.On(n.Id) != nil }))
}
