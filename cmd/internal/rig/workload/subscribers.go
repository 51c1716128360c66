package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/belfry-mq/belfry/cmd/internal/rig/ledger"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// lasting keeps a subscription through any jump of a clock.
var lasting = sdk.WithLifetime(30 * 24 * time.Hour)

// stayer is a subscriber for the whole run.
type stayer struct {
	*ledger.Subscriber
	cluster string
	// frail says that it is slow or dead when consumers are.
	frail bool
}

func (w *Workload) staying(keep func(stayer) bool) (subscribers []*ledger.Subscriber) {
	for _, s := range w.stayers {
		if keep(s) {
			subscribers = append(subscribers, s.Subscriber)
		}
	}
	return subscribers
}

// startStayers has one subscriber want everything, and the others a part, so that
// visitors often change what a home or a cluster wants. The frail ones share a
// home with others, which they must not delay.
func (w *Workload) startStayers(ctx context.Context, dice *rand.Rand) error {
	stay := func(kind string, at site, frail bool, wanted ...*ledger.Publisher) *ledger.Subscriber {
		s := w.Subscriber(fmt.Sprintf("the %s at %s", kind, at.Name), wanted...)
		w.stayers = append(w.stayers, stayer{s, at.cluster, frail})
		return s
	}
	a, b, c, third := pick(dice, w.sites), pick(dice, w.sites), pick(dice, w.sites), (len(w.sites)+2)/3
	all, some := stay("subscriber to all", a, false), stay("subscriber", c, false, w.some(dice, third)...)
	puller := stay("frail subscriber", a, true, w.some(dice, third)...)
	pushed := stay("SDK push consumer", b, false, w.some(dice, third)...)
	plain := stay("frail plain consumer", b, true, w.some(dice, third)...)
	plain.Plain = true
	return errors.Join(
		w.pull(ctx, a, all, all.Handle),
		w.pull(ctx, c, some, some.Handle),
		w.pull(ctx, a, puller, w.frailHandler(puller)),
		w.push(ctx, b, pushed, sdk.NewConsumer(pushed.Handle)),
		w.push(ctx, b, plain, w.frailConsumer(plain)),
	)
}

func (w *Workload) some(dice *rand.Rand, count int) (publishers []*ledger.Publisher) {
	for _, i := range dice.Perm(len(w.Publishers))[:count] {
		publishers = append(publishers, w.Publishers[i])
	}
	return publishers
}

func (w *Workload) pull(ctx context.Context, at site, s *ledger.Subscriber, handler sdk.Handler) error {
	subscription, err := at.client.Subscribe(ctx, s.Expression, handler, lasting)
	if err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	return w.serve(ctx, s, subscription)
}

func (w *Workload) push(ctx context.Context, at site, s *ledger.Subscriber, consumer http.Handler) error {
	server := httptest.NewServer(w.lossyConsumer(consumer))
	w.serving.Go(func() {
		<-ctx.Done()
		server.CloseClientConnections()
		server.Close()
	})
	subscription, err := at.client.SubscribePush(ctx, s.Expression, server.URL, lasting)
	if err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	return w.serve(ctx, s, subscription)
}

// serve returns once a subscription is confirmed. If it ends by itself, the run fails.
func (w *Workload) serve(ctx context.Context, s *ledger.Subscriber, subscription *sdk.Subscription) error {
	w.serving.Go(func() {
		if err := subscription.Wait(); err != nil {
			s.Due()
			w.fail(fmt.Errorf("%s: %w", s.Name, err))
		}
	})
	return s.Confirm(ctx, subscription)
}

const (
	visitEvery, maxStay = 250 * time.Millisecond, 500 * time.Millisecond
	maxVisitors         = 8
)

// churn has visitors come until pacing ends, unless too many are there already.
func (w *Workload) churn(ctx, pacing context.Context, dice *rand.Rand) {
	seats := make(chan struct{}, maxVisitors)
	for number := 1; retry.Wait(pacing, visitEvery) == nil; number++ {
		at, wanted, stay := pick(dice, w.sites), w.some(dice, 2), time.Duration(dice.Int64N(int64(maxStay)))
		select {
		case seats <- struct{}{}:
			w.busy.Go(func() {
				if err := w.visit(ctx, at, w.Subscriber(fmt.Sprintf("visitor %d at %s", number, at.Name), wanted...), stay); err != nil {
					w.fail(err)
				}
				<-seats
			})
		default:
		}
	}
}

// visit subscribes, stays a while, waits for what it is owed by then, and unsubscribes.
func (w *Workload) visit(ctx context.Context, at site, s *ledger.Subscriber, stay time.Duration) error {
	staying, leave := context.WithCancel(ctx)
	defer leave()
	subscription, err := at.client.Subscribe(staying, s.Expression, s.Handle, lasting)
	if err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	err = errors.Join(w.serve(ctx, s, subscription), retry.Wait(ctx, stay), w.Drain(ctx, s))
	leave()
	// The SDK's own farewell gives up before some faults end.
	if err := errors.Join(err, subscription.Wait(), subscription.Delete(ctx)); err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	return nil
}
