// Package link joins the leaders of shards. Each sends each neighbour one stream with
// its bulletin, and one for each lane of the messages that the other wants. Whatever
// comes is committed before it is acknowledged, so a stream may break at any point.
package link

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/wsn/chores"
)

// The services of a shard's leader.
const (
	bulletinService = "bulletin"
	messageService  = "messages"
	traceService    = "trace"
	tableService    = "table"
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
	l, term := &links{config, e}, chores.New()
	term.OnStop(
		l.Node.Offer(l.Name, bulletinService, l.greeting(receiveBulletin)),
		l.Node.Offer(l.Name, traceService, peer.Answering(l.traced)),
		l.Node.Offer(l.Name, tableService, peer.Answering(l.lookedUp)),
	)
	term.Go(func() { l.keepServing(term) })
	e.CatchUp()
	term.OnStop(l.Node.Offer(l.Name, messageService, l.greeting(l.receiveMessages)))
	return term.Stop
}

// keepServing starts a sender for each peer's bulletin and for each track. Each ends with its peer.
func (l *links) keepServing(term *chores.Group) {
	for served := map[*exchange.Peer]sched.Set{}; term.Err() == nil; {
		changed, before := l.PeersChanged(), served
		served = map[*exchange.Peer]sched.Set{}
		for _, p := range l.Peers() {
			lanes, known := before[p]
			if !known {
				term.Go(func() { l.keepSending(l.bulletinTo(p)) })
			}
			for _, t := range p.Tracks() {
				if !lanes.Has(t.Lane) {
					lanes = lanes.With(t.Lane)
					term.Go(func() { l.keepSending(l.messagesOf(t)) })
				}
			}
			served[p] = lanes
		}
		select {
		case <-changed:
		case <-term.Done():
		}
	}
}
