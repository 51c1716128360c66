package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
)

// scaleDead compares a healthy consumer's rate on four nodes: alone, beside dead ones that have a backlog on a topic
// of their own, beside dead ones that want its every message, and beside those when they are full, and evict one for each.
func scaleDead(ctx context.Context, r *scaleRun) error {
	const topic, otherTopic, otherBacklog = "alive", "dead", 100
	var nodes []*rig.Lone
	for _, flags := range [][]string{noEviction, noEviction, noEviction, {"--mailbox-quota", "4MiB"}} {
		n, err := r.start(ctx, flags...)
		if err != nil {
			return err
		}
		nodes = append(nodes, n)
	}
	apart, beside, full := nodes[1], nodes[2], nodes[3]
	dead, err := newGraveyard(r.ports, r.Size)
	defer dead.close()
	if err != nil {
		return err
	}
	if err := errors.Join(dead.subscribe(ctx, apart, otherTopic, revivable), dead.subscribe(ctx, beside, topic, revivable), dead.subscribe(ctx, full, topic, "/")); err != nil {
		return err
	}
	if err := forEach(ctx, otherBacklog, func(ctx context.Context, _ int) error { return notifyAt(ctx, apart, sdk.Text(otherTopic, "waits")) }); err != nil {
		return err
	}
	published := map[*rig.Lone]int{}
	rates, cpu, err := r.inTurns(nodes, func(n *rig.Lone) (rate float64, messages int, err error) {
		rate, messages, err = rateAtFullLoad(ctx, n, topic, r.spell(2*time.Second))
		published[n] += messages
		return rate, messages, err
	})
	if err != nil {
		return err
	}
	r.Figures.set("alone_per_s", rates[0])
	r.atLeast("other_topic_vs_alone", rates[1]/rates[0], 0.9)
	r.atLeast("same_topic_vs_alone", rates[2]/rates[0], 0.9)
	r.atLeast("evicting_vs_alone", rates[3]/rates[0], 0.9)
	r.Figures.set("other_topic_cpu_vs_alone", cpu[1]/cpu[0])
	r.Figures.set("same_topic_cpu_vs_alone", cpu[2]/cpu[0])
	r.Costs.set("copy_cpu_us", (cpu[2]-cpu[0])/float64(r.Size))
	r.Costs.set("evicted_copy_cpu_us", (cpu[3]-cpu[0])/float64(r.Size))

	// What the dead have not got must wait for them, and reach one that comes back.
	if err := errors.Join(awaitMetric(ctx, apart, "backlog_messages", r.Size*otherBacklog), awaitMetric(ctx, beside, "backlog_messages", r.Size*published[beside])); err != nil {
		return err
	}
	if r.quick { // which cannot wait for the next try
		return nil
	}
	dead.revived.Store(true)
	return awaitCount(ctx, "messages at the revived consumer", otherBacklog+published[beside], func() (int, error) { return int(dead.taken.Load()), nil })
}

// graveyard has consumers of three kinds: a port that is closed, one that never answers, and a reply of 503.
type graveyard struct {
	addresses []string
	hanging   []net.Listener
	busy      *httptest.Server
	// The first consumer takes messages at the path revivable, once it is revived.
	revived atomic.Bool
	taken   atomic.Int64
}

const revivable = "/first"

func newGraveyard(ports *rig.Ports, size int) (*graveyard, error) {
	g := new(graveyard)
	consumer := sdk.NewConsumer(func(context.Context, wsn.Message) error { g.taken.Add(1); return nil })
	g.busy = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == revivable && g.revived.Load() {
			consumer.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	g.addresses = []string{g.busy.URL}
	for number := 1; number < size; number++ {
		address := g.busy.Listener.Addr().String()
		switch number % 3 {
		case 1:
			closed, err := ports.Next()
			if err != nil {
				return g, err
			}
			address = closed
		case 2:
			listener, err := net.Listen("tcp", "127.0.0.1:0") // the system accepts, and nobody reads
			if err != nil {
				return g, err
			}
			g.hanging, address = append(g.hanging, listener), listener.Addr().String()
		}
		g.addresses = append(g.addresses, "http://"+address)
	}
	return g, nil
}

func (g *graveyard) subscribe(ctx context.Context, n *rig.Lone, topic, pathOfFirst string) error {
	return forEach(ctx, len(g.addresses), func(ctx context.Context, number int) error {
		if number == 0 {
			return subscribeAt(ctx, n, topic, g.addresses[0]+pathOfFirst)
		}
		return subscribeAt(ctx, n, topic, g.addresses[number])
	})
}

func (g *graveyard) close() {
	g.busy.Close()
	for _, listener := range g.hanging {
		listener.Close()
	}
}
