package overlay

import (
	"context"
	"errors"
	"net"
	"slices"

	"github.com/belfry-mq/belfry/cluster/manager"
)

var errForbidden = errors.New("the link to that cluster is forbidden")

// dial takes the proxy, if there is one, to the nodes of other clusters. An address
// that is not in the roster, as one to join through, may be on either side of it.
func (n *Node) dial(ctx context.Context, network, address string) (net.Conn, error) {
	direct, abroad := n.config.Dial, n.config.Dial
	if n.config.Proxy != nil {
		abroad = direct.Through(n.config.Proxy)
	}
	if n.latest.Load() != nil {
		at := func(node *manager.Node) bool { return node.Address == address }
		switch roster := n.Roster(); {
		case slices.ContainsFunc(roster.NodesOf(n.Self().GetCluster()), at):
			return direct(ctx, network, address)
		case slices.ContainsFunc(n.Map.Forbidden(), at):
			return nil, errForbidden
		case slices.ContainsFunc(roster.Nodes, at):
			return abroad(ctx, network, address)
		}
	}
	if n.config.Proxy != nil {
		abroad = abroad.Either(direct)
	}
	return abroad(ctx, network, address)
}

// addressesOutside returns those of the nodes of other clusters that this one may and can dial.
func (n *Node) addressesOutside() (addresses []string) {
	own, forbidden := n.Self().GetCluster(), n.Map.Forbidden()
	for _, node := range n.Roster().Nodes {
		if node.Cluster != own && !node.OutboundOnly && !slices.Contains(forbidden, node) {
			addresses = append(addresses, node.Address)
		}
	}
	return addresses
}
