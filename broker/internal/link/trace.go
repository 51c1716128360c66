package link

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn"
)

// Trace sends a probe to a shard. It meets the same tables as a message, goes over the same
// relays, and is committed where that would be. It passes the mailboxes by, and reaches no consumer.
func Trace(ctx context.Context, node *overlay.Node, shard string, probe *Probe) *Visit {
	visit := new(Visit)
	s, err := node.Open(ctx, shard, peer.Data, traceService)
	if err == nil {
		err = peer.Ask(ctx, s, probe, visit)
		for _, hop := range s.Hops {
			visit.Hops = append(visit.Hops, &Hop{Node: hop.Node, Trip: int64(hop.Trip)})
		}
	}
	if visit.Shard = shard; err != nil {
		visit.Error = err.Error()
	}
	return visit
}

func (l *links) traced(ctx context.Context, _ *peer.Stream, probe *Probe) (*Visit, error) {
	topic, err := wsn.Topic(probe.Topic).Steps()
	var from *exchange.Peer
	if err == nil && probe.From != "" {
		from, err = l.Peer(probe.From)
	}
	began := time.Now()
	if err == nil && !probe.Lag {
		err = l.Touch()
	}
	if err != nil {
		return nil, err
	}
	peers := l.Wanting(nil, from, topic)
	slices.SortFunc(peers, func(a, b *exchange.Peer) int { return cmp.Or(len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name)) })
	visit := &Visit{Commit: int64(time.Since(began)), Subscriptions: int64(l.Subscriptions(topic)), Next: make([]*Visit, len(peers))}
	var tracing sync.WaitGroup
	for i, p := range peers {
		tracing.Go(func() {
			visit.Next[i] = Trace(ctx, l.Node, p.Name, &Probe{Topic: probe.Topic, From: l.Name, Lag: probe.Lag})
			visit.Next[i].Waiting = p.Waiting().Count()
		})
	}
	tracing.Wait()
	if probe.Lag {
		visit.Lag = l.Lag(topic, peers)
	}
	for _, next := range visit.Next {
		visit.Lag = max(visit.Lag, next.Lag)
	}
	return visit, nil
}
