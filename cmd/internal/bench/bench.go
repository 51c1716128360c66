// Package bench measures a WS-Notification broker from outside: it publishes,
// receives as a push consumer, and accounts for every message.
package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/wsn"
)

// Config describes a run. The flags of "belfry bench" explain its fields.
type Config struct {
	Broker Broker

	Duration, Warmup, Drain             time.Duration
	Connections, Size, Batch, Consumers int
	Rate                                float64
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
	made       time.Time
	began      atomic.Int64 // after made
	publishers []*publisher
	consumers  []*Consumer

	acknowledged, refused, unknown  atomic.Int64
	delivered, repeated, reordered  atomic.Int64
	corrupt, lastArrival            atomic.Int64
	publishLatency, deliveryLatency histogram // of what happened while counting
	firstError                      atomic.Pointer[error]
}

// NewTopic returns one that no other run has.
func NewTopic() wsn.Topic { return wsn.Topic("bench-" + rand.Text()[:8]) }

// Run measures. If ctx ends early, it reports on the time until then.
func Run(ctx context.Context, config Config) (*Report, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	r := &run{Config: config, made: time.Now()}
	for range r.Consumers {
		r.consumers = append(r.consumers, &Consumer{run: r, streams: make([]stream, r.Connections)})
	}
	unsubscribe, err := r.Broker.Subscribe(ctx, r.consumers)
	defer unsubscribe()
	if err != nil {
		return nil, err
	}
	if err := r.connect(); err != nil {
		return nil, errors.Join(err, r.disconnect())
	}

	r.began.Store(int64(time.Since(r.made)))
	defer r.showProgress()()
	counted := r.publish(ctx)
	if err := r.disconnect(); err != nil {
		return nil, err
	}
	r.drain()
	return r.report(counted), nil
}

func (r *run) connect() error {
	for i := range r.Connections {
		sender, err := r.Broker.Connect()
		if err != nil {
			return err
		}
		r.publishers = append(r.publishers, newPublisher(r, i, sender))
	}
	return nil
}

func (r *run) disconnect() (err error) {
	for _, p := range r.publishers {
		err = errors.Join(err, p.sender.Close())
	}
	return err
}

// publish runs the publishers, and returns for how long it counted.
func (r *run) publish(ctx context.Context) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, r.Warmup+r.Duration-r.now())
	defer cancel()
	var running sync.WaitGroup
	for _, p := range r.publishers {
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

func (r *run) now() time.Duration { return time.Since(r.made) - time.Duration(r.began.Load()) }

// measure records a latency if it ends while the run is counting.
func (r *run) measure(h *histogram, sent, now time.Duration) {
	if r.Warmup <= now && now < r.Warmup+r.Duration {
		h.add(now - sent)
	}
}

func (r *run) note(err error) { r.firstError.CompareAndSwap(nil, &err) }
