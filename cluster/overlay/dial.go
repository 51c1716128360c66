package overlay

import (
	"context"
	"net"
	"slices"

	"github.com/belfry-mq/belfry/cluster/manager"
)

// dial takes the proxy, if there is one, to the nodes of other clusters. An address
// that is not in the roster, as one to join through, may be on either side of it.
func (n *Node) dial(ctx context.Context, network, address string) (net.Conn, error) {
	direct := n.config.Dial
	if n.config.Proxy == nil {
		return direct(ctx, network, address)
	}
	proxied := direct.Through(n.config.Proxy)
	if n.latest.Load() != nil {
		at := func(node *manager.Node) bool { return node.Address == address }
		if roster := n.Roster(); slices.ContainsFunc(roster.NodesOf(n.Self().GetCluster()), at) {
			return direct(ctx, network, address)
		} else if slices.ContainsFunc(roster.Nodes, at) {
			return proxied(ctx, network, address)
		}
	}
	return proxied.Either(direct)(ctx, network, address)
}

// addressesOutside returns those of the nodes of other clusters that this one may and can dial.
func (n *Node) addressesOutside() (addresses []string) {
	state, _ := n.State()
	own, costs := n.Self().GetCluster(), n.config.Host.Policy(state).Costs
	for _, node := range state.Roster.Nodes {
		if node.Cluster != own && !node.OutboundOnly && costs.Of(own, node.Cluster) != manager.Forbidden {
			addresses = append(addresses, node.Address)
		}
	}
	return addresses
}
