package overlay

import (
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/gossip"
)

func (n *Node) startGossip() error {
	own := n.application().Node.Cluster
	pool, err := gossip.Start(gossip.Config{
		Network: n.Network, Pool: own, Heard: n.heard, Log: n.config.Log,
		Expected: func() (ids []string) {
			for _, node := range n.Roster().Nodes {
				if node.Cluster == own && node.Id != n.Network.ID {
					ids = append(ids, node.Id)
				}
			}
			return ids
		},
		News: func() *gossip.News {
			state, _ := n.State()
			return &gossip.News{Address: n.config.Self.Address, Revision: state.Revision, Load: n.config.Host.Load()}
		},
	})
	n.pool.Store(pool)
	return err
}

func (n *Node) heard(node string, news *gossip.News) {
	n.Network.Hear(node, news.Address)
	n.Heard(node, news.Revision)
}

func (n *Node) news(node string) (news *gossip.News, dead bool) {
	if pool := n.pool.Load(); pool != nil && node != n.Network.ID {
		return pool.News(node)
	}
	return nil, false
}

// Dead reports whether a node seems so. One of another cluster does while all of that is out of reach.
func (n *Node) Dead(node string) bool {
	_, dead := n.news(node)
	return dead || n.Map.Unreachable(node)
}

// Alive reports whether a node of this cluster seems so. Until it has been tried, it is neither that nor Dead.
func (n *Node) Alive(node string) bool {
	news, _ := n.news(node)
	return news != nil || node == n.Network.ID
}

// Down reports whether too many of a group's voters seem dead for it to have a leader.
func (n *Node) Down(group string) bool {
	voters, dead := 0, 0
	for _, r := range n.Roster().Group(group).GetReplicas() {
		if r.Voter {
			if voters++; n.Dead(cluster.NodeOf(r.Id)) {
				dead++
			}
		}
	}
	return voters > 0 && 2*dead >= voters
}

// FullVoter returns the name of another node that votes in a group and has no room left, or "".
// For the tolerance, see sched.Classes.
func (n *Node) FullVoter(group string, tolerance float64) string {
	roster := n.Roster()
	for _, r := range roster.Group(group).GetReplicas() {
		news, _ := n.news(cluster.NodeOf(r.Id))
		if load := news.GetLoad(); r.Voter && (load.GetDiskFull() || float64(load.GetDiskPressure()) > tolerance) {
			return roster.Node(cluster.NodeOf(r.Id)).GetName()
		}
	}
	return ""
}
