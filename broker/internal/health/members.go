package health

import (
	"context"
	"slices"
	"sync"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/overlay"
)

// members watches the nodes and the clusters. Every home does so for its own subscribers.
// So each of them hears of a loss once, with no reporter to elect or to lose, and
// both sides of a cut say what they see. A home without such subscribers asks nobody.
type members struct {
	*Watch
	nodes, clusters *alarms
	// witnesses has the node of each other cluster that has answered last.
	witnesses map[string]string
}

func (w *Watch) members() *members {
	m := &members{Watch: w, witnesses: map[string]string{}}
	m.nodes = (&alarms{kind: "node", raise: "lost", clear: "back", audience: home.OwnSubscribers, describe: m.nodeFacts}).load(w.Leader.Reader)
	m.clusters = (&alarms{kind: "cluster", raise: "lost", clear: "back", audience: home.OwnSubscribers, describe: m.clusterFacts}).load(w.Leader.Reader)
	return m
}

func (m *members) look(ctx context.Context) {
	roster, nodes, clusters := m.Node.Roster(), map[string]sign{}, map[string]sign{}
	if len(roster.Nodes) > 1 && m.wanted() {
		for cluster, seen := range m.sightings(ctx, roster) {
			members := roster.NodesOf(cluster)
			clusters[cluster] = m.signOf(seen != nil, m.Node.Map.Unreachable(members[0].Id))
			for _, n := range members {
				if roster.Named(n.Name) == n { // and not its former self, if it was wiped
					nodes[n.Name] = m.signOf(slices.Contains(seen.GetAlive(), n.Id), !n.Leaving && slices.Contains(seen.GetDead(), n.Id))
				}
			}
		}
	}
	if ctx.Err() == nil {
		m.nodes.tell(m.Home, nodes)
		m.clusters.tell(m.Home, clusters)
	}
}

func (m *members) wanted() bool {
	return slices.ContainsFunc([]string{"node/lost", "node/back", "cluster/lost", "cluster/back"}, func(topic string) bool {
		return m.Home.Listens(systemTopic(topic))
	})
}

func (m *members) signOf(alive, dead bool) sign {
	switch {
	case alive:
		return sign{state: good}
	case dead:
		return sign{bad, m.Node.Patience()}
	}
	return sign{state: unsure}
}

// sightings has nil for a cluster in which no node answers.
func (m *members) sightings(ctx context.Context, roster *manager.Roster) map[string]*Sighting {
	clusters, own := roster.Clusters(), m.Node.Self().GetCluster()
	seen, witnesses := make([]*Sighting, len(clusters)), make([]string, len(clusters))
	var asking sync.WaitGroup
	for i, cluster := range clusters {
		if cluster == own {
			seen[i] = sight(m.Node)
		} else {
			asking.Go(func() { seen[i], witnesses[i] = m.askCluster(ctx, roster.NodesOf(cluster), m.witnesses[cluster]) })
		}
	}
	asking.Wait()
	all := map[string]*Sighting{}
	clear(m.witnesses)
	for i, cluster := range clusters {
		all[cluster], m.witnesses[cluster] = seen[i], witnesses[i]
	}
	return all
}

// askCluster keeps to one witness, since those of a cluster that is split would contradict each other.
func (m *members) askCluster(ctx context.Context, nodes []*manager.Node, witness string) (*Sighting, string) {
	if i := slices.IndexFunc(nodes, func(n *manager.Node) bool { return n.Id == witness }); i >= 0 {
		nodes = nodes[i : i+1]
	}
	for i, seen := range askEach[Sighting](ctx, m.Node, nodes, sightingService) {
		if seen != nil {
			return seen, nodes[i].Id
		}
	}
	return nil, ""
}

const sightingService = "sighting"

func sight(node *overlay.Node) *Sighting {
	seen := new(Sighting)
	for _, n := range node.Roster().NodesOf(node.Self().GetCluster()) {
		if node.Alive(n.Id) {
			seen.Alive = append(seen.Alive, n.Id)
		} else if node.Dead(n.Id) {
			seen.Dead = append(seen.Dead, n.Id)
		}
	}
	return seen
}

func (m *members) nodeFacts(name string) Facts {
	n := m.Node.Roster().Named(name)
	facts := Facts{"node": name, "cluster": n.GetCluster()}
	if n.GetDraining() {
		facts["drained"] = "true"
	}
	return facts
}

func (m *members) clusterFacts(cluster string) Facts {
	return Facts{"cluster": cluster, "from": m.Node.Self().GetCluster()}
}
