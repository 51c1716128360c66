// Package link joins the leaders of homes. Each sends each other one stream with
// its bulletin, and one with the messages that the other wants. Whatever comes is
// committed before it is acknowledged, so a stream may break at any point.
package link

import (
	"context"
	"log/slog"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
)

// The services of a home's leader.
const (
	bulletinService = "bulletin"
	messageService  = "messages"
	questionService = "question"
)

// Config is what a home's links need of its node.
type Config struct {
	Name    string // the home's
	Node    *overlay.Node
	Metrics *Metrics
	Log     *slog.Logger
}

// Metrics counts what crosses the links of a node.
type Metrics struct {
	sent, received, sentBytes, receivedBytes, notices prometheus.Counter
}

// NewMetrics registers them.
func NewMetrics(registry prometheus.Registerer) *Metrics {
	add, direction := promauto.With(registry), []string{"direction"}
	messages := add.NewCounterVec(prometheus.CounterOpts{Name: "link_messages_total", Help: "Messages sent to and received from other homes."}, direction)
	bytes := add.NewCounterVec(prometheus.CounterOpts{Name: "link_bytes_total", Help: "The size of their batches."}, direction)
	return &Metrics{
		messages.WithLabelValues("sent"), messages.WithLabelValues("received"), bytes.WithLabelValues("sent"), bytes.WithLabelValues("received"),
		add.NewCounter(prometheus.CounterOpts{Name: "link_notices_total", Help: "Changes of interest sent to other homes."}),
	}
}

type links struct {
	Config
	home *home.Home
}

// Start links a home to its peers, until the function that it returns is called.
// That must be after the home's term has ended.
func Start(h *home.Home, config Config) (stop func()) {
	l := &links{config, h}
	serve := func(service string, handler peer.Handler) func() {
		return l.Node.Network.Serve(overlay.Service(l.Name, service), handler)
	}
	services := []func(){
		serve(bulletinService, l.greeting(l.receiveBulletin)), serve(messageService, l.greeting(l.receiveMessages)),
		serve(questionService, peer.Answering(func(ctx context.Context, _ *peer.Stream, q *home.Question) (*home.Answer, error) {
			if answer := h.Answer(ctx, q); !h.Ended() {
				return answer, nil
			}
			return nil, cluster.ErrNotLeader
		})),
	}
	ctx, cancel := context.WithCancel(context.Background())
	var senders sync.WaitGroup
	senders.Go(func() {
		for served := map[*home.Peer]bool{}; ctx.Err() == nil; {
			changed := h.PeersChanged()
			for _, p := range h.Peers() {
				if !served[p] {
					served[p] = true
					senders.Go(func() { l.keepSending(p, peer.Control, bulletinService, l.sendBulletin, p.Unreachable) })
					senders.Go(func() { l.keepSending(p, peer.Data, messageService, l.sendMessages, func() {}) })
				}
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	})
	return func() {
		cancel()
		for _, stop := range services {
			stop()
		}
		senders.Wait()
	}
}

// Ask puts a question to a home's leader.
func Ask(ctx context.Context, node *overlay.Node, name string, q *home.Question) (*home.Answer, error) {
	answer := new(home.Answer)
	if err := node.Call(ctx, name, questionService, q, answer); err != nil {
		return nil, err
	}
	return answer, nil
}
