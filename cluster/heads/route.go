package heads

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/routing/netmap"
)

// paths is called with m.mu held.
func (m *Map) paths() map[string]netmap.Path {
	if m.stale || m.reconsider && time.Since(m.routedAt) > m.config.Round {
		old := m.router.Paths
		m.stale, m.routedAt = false, time.Now()
		m.reconsider = m.router.Update(netmap.Map{Clusters: m.world.clusters, Link: m.link}, m.routedAt)
		for cluster, path := range m.router.Paths {
			if m.head == m.world.self.Id && path.State != netmap.Down && !slices.Equal(path.Via, old[cluster].Via) {
				m.config.Log.Info("taking another path to a cluster", "cluster", cluster, "via", cmp.Or(strings.Join(path.Via, ", "), "no other"))
			}
		}
	}
	return m.router.Paths
}

// link is as bad as either end has found it.
func (m *Map) link(a, b string) (netmap.Link, bool) {
	there, back := m.rows[a].GetLinks()[b].link(), m.rows[b].GetLinks()[a].link()
	weight := max(there.Weight, back.Weight) + m.world.policy.Costs.Of(a, b)
	return netmap.Link{State: max(there.State, back.State), Weight: weight}, m.world.direct(a, b)
}

// Route returns the relays of a stream to a node: the heads of the clusters in between.
// Nodes connect to each other without their own heads, whose deaths would otherwise
// hold up every Raft group with a voter outside. Only a link with a limit is
// entered and left through its heads, so that one limiter sees all that crosses.
func (m *Map) Route(node string, lane peer.Lane) (relays []string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.world == nil || m.world.outside[node] == nil {
		return nil, nil
	}
	w, to := m.world, m.world.outside[node].Cluster
	path, ok := m.paths()[to]
	if !ok {
		return nil, fmt.Errorf("there is no path from %s to %s: each has a link that is forbidden, or that neither end can dial", w.self.Cluster, to)
	}
	for _, cluster := range path.Via {
		relays = append(relays, m.relayIn(cluster))
	}
	way := slices.Concat([]string{w.self.Cluster}, path.Via, []string{to})
	limited := func(i int) bool { return lane != peer.Control && w.policy.Bandwidths.Of(way[i], way[i+1]) > 0 }
	if limited(0) {
		relays = slices.Insert(relays, 0, m.head)
	}
	if head := m.rows[to].GetHead(); limited(len(way)-2) && m.usable(head) {
		relays = append(relays, head)
	}
	return slices.DeleteFunc(relays, func(relay string) bool { return relay == "" || relay == w.self.Id || relay == node }), nil
}

func (m *Map) usable(node string) bool {
	return m.world.outside[node] != nil && !m.config.Network.Failing(node)
}

// relayIn returns a cluster's head or, if that is not known or seems gone, any of its nodes.
func (m *Map) relayIn(cluster string) string {
	if head := m.rows[cluster].GetHead(); m.usable(head) {
		return head
	}
	nodes := m.world.roster.NodesOf(cluster)
	for _, n := range nodes {
		if m.usable(n.Id) {
			return n.Id
		}
	}
	return nodes[0].Id
}

// Unreachable reports whether a node is in another cluster, to which every path is down.
func (m *Map) Unreachable(node string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.world == nil || m.world.outside[node] == nil || time.Since(m.headAt) > m.patience() { // without a head it may be out of date
		return false
	}
	path, ok := m.paths()[m.world.outside[node].Cluster]
	return !ok || path.State == netmap.Down
}

// Cost returns that of the path to another cluster, which is its round trip and what the operator adds. It is 0 if there is none.
func (m *Map) Cost(cluster string) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.world == nil {
		return 0
	}
	return m.paths()[cluster].Cost
}
