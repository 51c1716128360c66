// Package bench measures a WS-Notification broker from outside: it publishes,
// receives as a push consumer, and accounts for every message.
package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
)

// Config describes a run. The flags of "belfry bench" explain its fields.
type Config struct {
	Client                              *sdk.Client
	Duration, Warmup, Drain             time.Duration
	Connections, Size, Batch, Consumers int
	Rate                                float64
	SOAP12                              bool
	Listen, ConsumerURL                 string
	Topic                               wsn.Topic
	Progress                            io.Writer
}

func (c *Config) check() error {
	switch {
	case c.Duration <= 0 || c.Drain <= 0 || c.Warmup < 0 || c.Rate < 0:
		return errors.New("--duration and --drain must be positive, and --warmup and --rate cannot be negative")
	case c.Connections < 1 || c.Batch < 1 || c.Consumers < 1:
		return errors.New("--connections, --batch and --consumers must be at least 1")
	case c.Size < leastSize:
		return fmt.Errorf("--size must be at least %d, to hold what is checked", leastSize)
	case float64(c.Size)*float64(c.Batch)*float64(c.Connections) > 1<<30 || float64(c.Connections)*float64(c.Consumers) > 1e7:
		return errors.New("that would take too much memory: lower --size, --batch, --connections or --consumers")
	}
	return nil
}

// run is one measurement. Times in it count from began.
type run struct {
	Config
	began      time.Time
	publishers []*publisher
	consumers  []*consumer

	acknowledged, refused, unknown  atomic.Int64
	delivered, repeated, reordered  atomic.Int64
	corrupt                         atomic.Int64
	publishLatency, deliveryLatency histogram // of what happened while counting
	firstError                      atomic.Pointer[error]
}

// subscribeTimeout is how long a broker has to accept each subscription.
const subscribeTimeout = 10 * time.Second

// Run measures. If ctx ends early, it reports on the time until then.
func Run(ctx context.Context, config Config) (*Report, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	config.Topic = cmp.Or(config.Topic, wsn.Topic("bench-"+rand.Text()[:8]))
	r := &run{Config: config}
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return nil, fmt.Errorf("the consumer cannot listen: %w", err)
	}
	routes := http.NewServeMux()
	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	defer listener.Close()
	defer server.Close()

	unsubscribe, err := r.subscribe(ctx, routes, cmp.Or(config.ConsumerURL, "http://"+listener.Addr().String()))
	defer unsubscribe()
	if err != nil {
		return nil, err
	}
	r.began = time.Now()
	go func() { _ = server.Serve(listener) }() // until it is closed
	stopProgress := r.showProgress()
	counted := r.publish(ctx)
	r.drain()
	stopProgress()
	return r.report(counted), nil
}

func (r *run) subscribe(ctx context.Context, routes *http.ServeMux, base string) (unsubscribe func(), err error) {
	// The subscriptions outlast an interrupted run, for what is still on its way.
	lasting, end := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, end)()
	var subscriptions []*sdk.Subscription
	unsubscribe = func() {
		end()
		for _, s := range subscriptions {
			_ = s.Wait() // one that ended early shows as lost messages
		}
	}
	for i := range r.Consumers {
		c, path := &consumer{run: r, streams: make([]stream, r.Connections)}, "/consumer/"+strconv.Itoa(i)
		routes.Handle(path, c)
		impatience := time.AfterFunc(subscribeTimeout, end)
		s, err := r.Client.SubscribePush(lasting, string(r.Topic), strings.TrimSuffix(base, "/")+path)
		if impatience.Stop(); err != nil {
			return unsubscribe, err
		}
		r.consumers, subscriptions = append(r.consumers, c), append(subscriptions, s)
	}
	return unsubscribe, nil
}

// publish runs the publishers, and returns for how long it counted.
func (r *run) publish(ctx context.Context) time.Duration {
	ctx, cancel := context.WithDeadline(ctx, r.began.Add(r.Warmup+r.Duration))
	defer cancel()
	var running sync.WaitGroup
	for i := range r.Connections {
		p := newPublisher(r, i)
		r.publishers = append(r.publishers, p)
		running.Go(func() { p.publish(ctx) })
	}
	<-ctx.Done()
	counted := min(max(r.now()-r.Warmup, 0), r.Duration)
	running.Wait()
	return counted
}

// drain waits until every acknowledged message has arrived, or none does any more.
func (r *run) drain() {
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for arrived, at := r.delivered.Load(), r.now(); r.missing() > 0 && r.now()-at < r.Drain; <-ticker.C {
		if n := r.delivered.Load(); n > arrived {
			arrived, at = n, r.now()
		}
	}
}

// missing may be called only after the publishers have stopped.
func (r *run) missing() (count int64) {
	for _, c := range r.consumers {
		c.mu.Lock()
		for i, p := range r.publishers {
			count += p.stored.countWithout(c.streams[i].seen)
		}
		c.mu.Unlock()
	}
	return count
}

func (r *run) now() time.Duration { return time.Since(r.began) }

// measure records a latency if it ends while the run is counting.
func (r *run) measure(h *histogram, sent, now time.Duration) {
	if r.Warmup <= now && now < r.Warmup+r.Duration {
		h.add(now - sent)
	}
}

func (r *run) note(err error) { r.firstError.CompareAndSwap(nil, &err) }
