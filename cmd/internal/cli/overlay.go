package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/wsn/secret"
)

func addOverlay(flags *pflag.FlagSet, o *broker.Overlay, tokenFile *string) {
	flags.StringVar(&o.Node, "node", "", "`name` of this node (default: the one it had, or the host's)")
	flags.StringVar(&o.Cluster, "cluster", "", "`name` of its cluster (default: the one it had, or the manager's choice)")
	flags.StringVar(&o.Routing, "routing", "", "`way` in which a new cluster routes inside: mesh or star (default: the cluster's, or mesh)")
	flags.StringVar(&o.PeerListen, "peer-listen", "", "`HOST:PORT` for other nodes; without it the node runs alone")
	flags.StringVar(&o.PeerAdvertise, "peer-advertise", "", "`HOST[:PORT]` at which other nodes find this one")
	flags.BoolVar(&o.OutboundOnly, "outbound-only", false, "nodes of other clusters cannot dial this one, as behind NAT (default: true with a proxy)")
	flags.StringVar(&o.PeerProxy, "peer-proxy", "", "`URL` of an HTTP proxy through which to dial other clusters; if it has a password, use $BELFRY_PEER_PROXY")
	flags.StringVar(tokenFile, "token-file", "", "`file` with a secret that all nodes of the overlay share")
	flags.StringSliceVar(&o.Join, "join", nil, "peer `addresses` of other nodes; a name may stand for several")
	flags.IntVar(&o.Expect, "expect", 0, "found an overlay once this `number` of new nodes have met through --join")
	flags.StringSliceVar(&o.Roles, "roles", o.Roles, "`roles` of this node")
	flags.IntVar(&o.ManagerPriority, "manager-priority", 0, "the manager with the highest `number` leads while it can")
	flags.DurationVar(&o.JoinTimeout, "join-timeout", o.JoinTimeout, "time for which a new node tries to join, unless it has --expect")
	flags.DurationVar(&o.ElectionTimeout, "election-timeout", o.ElectionTimeout, "time for which a leader may be silent")
	flags.DurationVar(&o.StopDelay, "stop-delay", o.StopDelay, "time between becoming unready and stopping, for load balancers")
}

// readToken gives the same secret however an editor has wrapped it.
func readToken(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := secret.ReadFile(path)
	if errors.Is(err, secret.ErrEmpty) {
		return "", fmt.Errorf("the token file %w: put a long random secret in it, the same for every node", err)
	} else if err != nil {
		return "", fmt.Errorf("read the token: %w", err)
	}
	return strings.Join(strings.Fields(text), " "), nil
}
