package heads

import (
	"maps"
	"slices"

	"golang.org/x/time/rate"

	"github.com/belfry-mq/belfry/cluster/manager"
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
	// hidden has the clusters with a node that is outbound only.
	hidden    map[string]bool
	limits    map[string]*rate.Limiter
	forbidden []*manager.Node
}

// direct reports whether nodes of two clusters may and can connect.
func (w *world) direct(a, b string) bool {
	return w.policy.Costs.Of(a, b) != manager.Forbidden && (!w.hidden[a] || !w.hidden[b])
}

// Follow puts a state of the manager's in force, unless this node is no member by it.
func (m *Map) Follow(state *manager.State, policy manager.Policy) {
	network, roster := m.config.Network, state.Roster
	w := &world{
		revision: state.Revision, roster: roster, policy: policy, self: roster.Node(network.ID), clusters: roster.Clusters(),
		outside: map[string]*manager.Node{}, hidden: map[string]bool{}, limits: map[string]*rate.Limiter{},
	}
	if w.self == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.world
	for _, name := range w.clusters {
		w.limits[name] = old.limiter(name, policy.Bandwidths.Of(w.self.Cluster, name))
	}
	for _, n := range roster.Nodes {
		if w.hidden[n.Cluster] = w.hidden[n.Cluster] || n.OutboundOnly; n.Cluster != w.self.Cluster {
			w.outside[n.Id] = n
			network.SetHidden(n.Id, n.OutboundOnly)
			network.Limit(n.Id, w.limits[n.Cluster])
			if policy.Costs.Of(w.self.Cluster, n.Cluster) == manager.Forbidden {
				w.forbidden = append(w.forbidden, n)
			}
		}
	}
	if old == nil || old.self.Cluster != w.self.Cluster || !maps.Equal(old.policy.Costs, policy.Costs) { // which are heeded at once
		m.router = netmap.Router{From: w.self.Cluster}
	}
	m.stale = m.stale || m.router.Paths == nil || !slices.Equal(old.clusters, w.clusters) || !maps.Equal(old.hidden, w.hidden)
	m.world = w
}

// Forbidden returns the nodes that this one must not dial.
func (m *Map) Forbidden() []*manager.Node { return m.current().forbidden }

// limiter returns one for so many bytes a second toward a cluster, or nil for 0.
func (w *world) limiter(cluster string, bytes int64) *rate.Limiter {
	switch {
	case bytes == 0:
		return nil
	case w != nil && w.limits[cluster] != nil && w.limits[cluster].Limit() == rate.Limit(bytes):
		return w.limits[cluster]
	}
	return rate.NewLimiter(rate.Limit(bytes), int(min(bytes/10, 1<<20)))
}
