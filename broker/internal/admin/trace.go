package admin

import (
	"context"
	"net/http"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/link"
	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/wsn"
)

const traceTimeout = 30 * time.Second

// trace begins at the home that a Notify to this node would go to.
func (a api) trace(r *http.Request) (any, error) {
	topic := wsn.Topic(r.FormValue("topic"))
	if _, err := topic.Steps(); err != nil {
		return nil, problem{err, http.StatusBadRequest}
	} else if topic == "" {
		return nil, problemf(http.StatusBadRequest, "name a topic with ?topic=")
	}
	ctx, cancel := context.WithTimeout(r.Context(), traceTimeout)
	defer cancel()
	name, err := a.Relay.Own()
	if err != nil {
		return nil, err
	}
	visit := link.Trace(ctx, a.Node, name, &link.Probe{Topic: string(topic)})
	return viewVisit(a.Node.Roster(), visit), nil
}

func viewVisit(roster *manager.Roster, v *link.Visit) topology.Visit {
	g := roster.Group(v.Shard)
	view := topology.Visit{
		Shard: v.Shard, Kind: kinds[g.GetKind()], Cluster: g.GetCluster(), Hops: []topology.Hop{},
		Waiting: v.Waiting, Error: v.Error, CommitMs: millis(v.Commit), Subscriptions: v.Subscriptions,
	}
	for _, hop := range v.Hops {
		n := roster.Node(hop.Node)
		view.Hops = append(view.Hops, topology.Hop{Node: n.GetName(), Cluster: n.GetCluster(), RoundTripMs: millis(hop.Trip)})
	}
	for _, next := range v.Next {
		view.Next = append(view.Next, viewVisit(roster, next))
	}
	return view
}
