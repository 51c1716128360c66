package manager

import "slices"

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
