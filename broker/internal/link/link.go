// Package link joins the leaders of shards. Each sends each neighbour one stream with
// its bulletin, and one with the messages that the other wants. Whatever comes is
// committed before it is acknowledged, so a stream may break at any point.
package link

import (
	"context"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	exchange "github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
)

// The services of a shard's leader.
const (
	bulletinService = "bulletin"
	messageService  = "messages"
	traceService    = "trace"
)

// Config is what a shard's links need of its node.
type Config struct {
	Node    *overlay.Node
	Metrics *Metrics
}

// Metrics counts what crosses the links of a node.
type Metrics struct {
	sent, received, sentBytes, receivedBytes, notices prometheus.Counter
}

// NewMetrics registers them.
func NewMetrics(registry prometheus.Registerer) *Metrics {
	add, direction := promauto.With(registry), []string{"direction"}
	messages := add.NewCounterVec(prometheus.CounterOpts{Name: "link_messages_total", Help: "Messages sent to and received from other shards."}, direction)
	bytes := add.NewCounterVec(prometheus.CounterOpts{Name: "link_bytes_total", Help: "The size of their batches, as they travel."}, direction)
	return &Metrics{
		messages.WithLabelValues("sent"), messages.WithLabelValues("received"), bytes.WithLabelValues("sent"), bytes.WithLabelValues("received"),
		add.NewCounter(prometheus.CounterOpts{Name: "link_notices_total", Help: "Changes of interest sent to other shards."}),
	}
}

type links struct {
	Config
	*exchange.Exchange
}

// Start links a shard to its peers, until the function that it returns is called.
// That must be after the shard's term has ended. Start waits briefly for their bulletins.
func Start(e *exchange.Exchange, config Config) (stop func()) {
	l := &links{config, e}
	services := []func(){
		l.Node.Offer(l.Name, bulletinService, l.greeting(receiveBulletin)),
		l.Node.Offer(l.Name, traceService, peer.Answering(l.traced)),
	}
	ctx, cancel := context.WithCancel(context.Background())
	var senders sync.WaitGroup
	senders.Go(func() {
		for served := []*exchange.Peer(nil); ctx.Err() == nil; {
			changed, peers := e.PeersChanged(), e.Peers()
			for _, p := range peers {
				if !slices.Contains(served, p) {
					senders.Go(func() { l.keepSending(p, peer.Control, bulletinService, l.sendBulletin, p.Unreachable) })
					senders.Go(func() { l.keepSending(p, peer.Data, messageService, l.sendMessages, func() {}) })
				}
			}
			served = peers
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	})
	e.CatchUp()
	services = append(services, l.Node.Offer(l.Name, messageService, l.greeting(l.receiveMessages)))
	return func() {
		cancel()
		for _, stop := range services {
			stop()
		}
		senders.Wait()
	}
}
