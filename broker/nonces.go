package broker

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn/retry"
)

const (
	nonceService = "nonces"
	// A node tells the others of the nonces that it has seen this often, and waits this long for one that is slow.
	shareNoncesEvery, shareNoncesFor = 100 * time.Millisecond, 2 * time.Second
)

// shareNonces keeps a token that was used at one node from being replayed at another. No request waits for it.
func (b *Broker) shareNonces(ctx context.Context) {
	network := b.node.Network
	defer network.Serve(nonceService, peer.Answering(func(_ context.Context, _ *peer.Stream, news *wrapperspb.BytesValue) (*emptypb.Empty, error) {
		b.gate.Nonces.Learn(news.Value, b.env.Now())
		return new(emptypb.Empty), nil
	}))()
	var telling sync.WaitGroup
	defer telling.Wait()
	for retry.Wait(ctx, shareNoncesEvery) == nil {
		news := wrapperspb.Bytes(b.gate.Nonces.News())
		for _, n := range b.node.Roster().Nodes {
			if len(news.Value) > 0 && n.Id != network.ID && !b.node.Dead(n.Id) {
				telling.Go(func() {
					ctx, cancel := context.WithTimeout(ctx, shareNoncesFor)
					defer cancel()
					_ = network.Call(ctx, n.Id, peer.Data, nonceService, news, new(emptypb.Empty)) // or it knows fewer
				})
			}
		}
	}
}
