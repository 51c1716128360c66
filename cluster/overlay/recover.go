package overlay

import (
	"context"
	"fmt"
	"slices"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
)

const recoverService = "recover"

// RecoverManager has the manager go on from its furthest replica, with the latest
// state that any node knows.
func (n *Node) RecoverManager(ctx context.Context) error {
	survey := n.surveyAfterElections(ctx, n.Roster().Manager())
	for node, report := range survey.Reports {
		if known, _ := n.State(); report.Revision > known.Revision {
			if err := n.fetchFrom(ctx, node); err != nil {
				return err
			}
		}
	}
	state, _ := n.State()
	g := state.Roster.Manager()
	heir := survey.Holdings.Furthest(g)
	silent := func(id string) bool { return survey.Reports[cluster.NodeOf(id)] == nil }
	switch status := survey.Groups[g.Name]; {
	case status != nil:
		return peer.Refusef("the manager needs no recovery: %s leads it", state.Roster.Node(cluster.NodeOf(status.Leader)).GetName())
	case heir == nil:
		return peer.Refusal("no node that answers has a replica of the manager: start one that has")
	case 2*len(slices.DeleteFunc(slices.Clone(heir.Voters), silent)) > len(heir.Voters):
		return peer.Refusal("the manager needs no recovery: a majority of its nodes answer, and will elect a leader")
	}
	node, recovered := state.Roster.Node(cluster.NodeOf(heir.Id)), new(manager.State)
	if err := n.Network.Call(ctx, node.GetId(), peer.Data, recoverService, state.Recovered(heir.Id), recovered); err != nil {
		return fmt.Errorf("have %s recover the manager: %w", node.GetName(), err)
	}
	n.adopt(recovered)
	n.Spread(ctx)
	return nil
}

// recovering takes the state that makes this node's replica the founder. If two
// operators ask at once, the first counts.
func (n *Node) recovering(_ context.Context, _ *peer.Stream, recovered *manager.State) (*manager.State, error) {
	if n.latest.Load() == nil {
		return nil, errStarting
	}
	if recovered.Roster.Manager().Incarnation > n.Roster().Manager().Incarnation {
		n.adopt(recovered)
	}
	state, _ := n.State()
	return state, nil
}
