package heads

import (
	"maps"

	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/routing/netmap"
)

// world is the manager's state, as the map needs it. It never changes.
type world struct {
	revision uint64
	roster   *manager.Roster
	policy   manager.Policy
	self     *manager.Node
	clusters []string
	// outside has the nodes of other clusters, by id.
	outside map[string]*manager.Node
	// direct is the roster's Direct.
	direct func(a, b string) bool
	limits map[string]*peer.Limit
}

func (w *world) forbidden(cluster string) bool {
	return w.policy.Costs.Of(w.self.Cluster, cluster) == manager.Forbidden
}

// Follow puts a state of the manager's in force, unless this node is no member by it.
func (m *Map) Follow(state *manager.State, policy manager.Policy) {
	network, roster := m.config.Network, state.Roster
	w := &world{
		revision: state.Revision, roster: roster, policy: policy, self: roster.Node(network.ID), clusters: roster.Clusters(),
		outside: map[string]*manager.Node{}, direct: roster.Direct(policy), limits: map[string]*peer.Limit{},
	}
	if w.self == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.world
	for _, name := range w.clusters {
		w.limits[name] = old.limiter(network, name, policy.Bandwidths.Of(w.self.Cluster, name))
	}
	for _, n := range roster.Nodes {
		if n.Cluster != w.self.Cluster {
			w.outside[n.Id] = n
			network.SetHidden(n.Id, n.OutboundOnly)
			network.Limit(n.Id, w.limits[n.Cluster])
		}
	}
	if old == nil || old.self.Cluster != w.self.Cluster || !maps.Equal(old.policy.Costs, policy.Costs) { // which are heeded at once
		m.router = netmap.Router{From: w.self.Cluster}
	}
	m.world, m.stale = w, true
}

// limiter returns one for so many bytes a second toward a cluster, or nil for 0.
func (w *world) limiter(network *peer.Network, cluster string, bytes int64) *peer.Limit {
	switch {
	case bytes == 0:
		return nil
	case w != nil && w.limits[cluster] != nil && w.limits[cluster].BytesPerSecond == bytes:
		return w.limits[cluster]
	}
	return network.NewLimit(bytes)
}
