package manager

import (
	"fmt"
	"slices"

	"github.com/belfry-mq/belfry/routing/netmap"
)

// The ways in which a cluster routes inside: from home to home, or through its head.
const (
	Mesh = "mesh"
	Star = "star"
)

// Routing returns a cluster's way.
func (x *Roster) Routing(cluster string) string {
	if slices.Contains(x.Stars, cluster) {
		return Star
	}
	return Mesh
}

// Clusters returns the names of those that have nodes, the oldest first.
func (x *Roster) Clusters() (names []string) {
	for _, n := range x.Nodes {
		if !slices.Contains(names, n.Cluster) {
			names = append(names, n.Cluster)
		}
	}
	return names
}

// NodesOf returns a cluster's nodes, the oldest first.
func (x *Roster) NodesOf(cluster string) []*Node {
	return filter(x.Nodes, func(n *Node) bool { return n.Cluster == cluster })
}

// Direct returns what reports whether the nodes of two clusters may and can connect.
func (x *Roster) Direct(policy Policy) func(a, b string) bool {
	hidden := map[string]bool{}
	for _, n := range x.Nodes {
		hidden[n.Cluster] = hidden[n.Cluster] || n.OutboundOnly
	}
	return func(a, b string) bool { return policy.Costs.Of(a, b) != Forbidden && (!hidden[a] || !hidden[b]) }
}

// CheckPaths refuses a policy that takes the last path between two clusters, after which nobody could tell them of its end.
func (x *Roster) CheckPaths(old, policy Policy) error {
	clusters := x.Clusters()
	paths := func(policy Policy) map[string]netmap.Path {
		direct := x.Direct(policy)
		return netmap.Map{Clusters: clusters, Link: func(a, b string) (netmap.Link, bool) { return netmap.Link{}, direct(a, b) }}.Cheapest(clusters[0])
	}
	before, after := paths(old), paths(policy)
	for _, name := range clusters {
		if _, has := after[name]; !has && before[name].Cost > 0 {
			return fmt.Errorf("link-costs: that would leave no path between %s and %s", clusters[0], name)
		}
	}
	return nil
}

// Neighbours returns the shards that a shard has links with. A mesh that is the
// only cluster has nothing for its gateway to do, and spares Subscribe the wait for it.
func (x *Roster) Neighbours(g *Group) []*Group {
	star := x.Routing(g.GetCluster()) == Star
	gated := star || slices.ContainsFunc(x.Groups, func(other *Group) bool { return other.Kind == Kind_KIND_GATEWAY && other.Cluster != g.GetCluster() })
	return filter(x.Groups, func(other *Group) bool {
		switch {
		case g == nil || other == g || g.Kind == Kind_KIND_MANAGER || other.Kind == Kind_KIND_MANAGER:
			return false
		case other.Cluster != g.Cluster:
			return g.Kind == Kind_KIND_GATEWAY && other.Kind == Kind_KIND_GATEWAY
		case other.Kind == g.Kind:
			return !star
		}
		return gated
	})
}
