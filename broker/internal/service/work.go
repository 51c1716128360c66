package service

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/wsn/chores"
)

// Work is the calls that a node has under way. They outlast the term that began them, since to cut one off would leave its outcome unknown.
type Work struct {
	calls *prometheus.CounterVec
	tries *prometheus.CounterVec

	running *chores.Group
}

// NewWork registers its metrics too.
func NewWork(registry prometheus.Registerer) *Work {
	add := promauto.With(registry)
	return &Work{
		running: chores.New(),
		calls: add.NewCounterVec(prometheus.CounterOpts{
			Name: "service_calls_total", Help: "Calls to services: answered, cached, queued or failed.",
		}, []string{"service", "outcome"}),
		tries: add.NewCounterVec(prometheus.CounterOpts{
			Name: "service_tries_total", Help: "Requests to instances, by how they have ended.",
		}, []string{"service", "outcome"}),
	}
}

var errStopping = fmt.Errorf("the node is stopping: %w", home.ErrBusy)

// begin counts a call until done is called.
func (w *Work) begin() (done func(), err error) {
	done, ok := w.running.Begin()
	if !ok {
		return nil, errStopping
	}
	return done, nil
}

// Begin is begin for a call that somebody waits for, with a context that also ends when the calls are cut off.
func (w *Work) Begin(ctx context.Context) (_ context.Context, done func(), err error) {
	ended, err := w.begin()
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := w.until(ctx)
	return ctx, func() { cancel(); ended() }, nil
}

// until returns a context that also ends when the calls are cut off.
func (w *Work) until(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	detach := context.AfterFunc(w.lasting(), cancel)
	return ctx, func() { detach(); cancel() }
}

// Stop lets no more begin, and returns when all have ended. It cuts them off after some grace.
func (w *Work) Stop(grace time.Duration) { w.running.StopWithin(grace) }

// lasting returns a context that ends when the calls are cut off.
func (w *Work) lasting() context.Context { return w.running.Lingering }

func (w *Work) forget(service string) {
	w.calls.DeletePartialMatch(prometheus.Labels{"service": service})
	w.tries.DeletePartialMatch(prometheus.Labels{"service": service})
}
