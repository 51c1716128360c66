package rig

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/cmd/internal/rig/ledger"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// Traffic has an SDK publisher and an SDK subscriber at each of some URLs. Every
// subscriber wants every publisher's messages.
type Traffic struct {
	ledger                          *ledger.Ledger
	stopPublishing, stopSubscribing context.CancelFunc
	publishing                      sync.WaitGroup
	subscriptions                   []*sdk.Subscription

	mu      sync.Mutex
	failure error
}

// NewClient returns a client that logs nothing.
func NewClient(url string, options ...sdk.Option) (*sdk.Client, error) {
	return sdk.New(url, append(options, sdk.WithLogger(slog.New(slog.DiscardHandler)))...)
}

// StartTraffic has each publisher pause so long between its messages, on a topic below root.
func StartTraffic(ctx context.Context, root string, urls []string, pause time.Duration) (*Traffic, error) {
	t := &Traffic{ledger: ledger.New(root, len(urls))}
	ctx, t.stopSubscribing = context.WithCancel(ctx)
	var clients []*sdk.Client
	for _, url := range urls {
		var s *sdk.Subscription
		client, err := NewClient(url)
		if err == nil {
			s, err = t.ledger.Subscriber("the subscriber at "+url).Subscribe(ctx, client)
		}
		if err != nil {
			t.stopSubscribing()
			return nil, err
		}
		clients, t.subscriptions = append(clients, client), append(t.subscriptions, s)
	}
	var pacing context.Context
	pacing, t.stopPublishing = context.WithCancel(ctx)
	for i, p := range t.ledger.Publishers {
		t.publishing.Go(func() {
			for t.note(p.Publish(ctx, clients[i], 1, 0)) && retry.Wait(pacing, pause) == nil {
				continue
			}
		})
	}
	return t, nil
}

func (t *Traffic) note(err error) (ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failure = errors.Join(t.failure, err)
	return err == nil
}

// Err returns why publishers have given up, if any has.
func (t *Traffic) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failure
}

// Tally returns the counts so far. Lost has only the messages that later ones have overtaken.
func (t *Traffic) Tally() ledger.Tally { return t.ledger.Tally() }

// Flow waits until every subscriber has had a message from every publisher that
// was sent after this call, and returns when that was.
func (t *Traffic) Flow(ctx context.Context) (time.Time, error) {
	if err := t.ledger.Flow(ctx, t.ledger.Publishers, t.ledger.Subscribers()); err != nil {
		return time.Time{}, errors.Join(err, t.Err())
	}
	return time.Now(), nil
}

// Finish stops publishing, waits for what is on its way, and returns the last
// tally. A broken promise is an error too.
func (t *Traffic) Finish(ctx context.Context) (ledger.Tally, error) {
	t.stopPublishing()
	giveUp := time.AfterFunc(ledger.Patience, t.stopSubscribing) // on a request that is never answered
	t.publishing.Wait()
	giveUp.Stop()
	err := t.ledger.Drain(ctx, t.ledger.Subscribers()...)
	t.stopSubscribing()
	for _, s := range t.subscriptions {
		err = errors.Join(err, s.Wait())
	}
	tally := t.Tally()
	return tally, errors.Join(err, t.Err(), tally.Err())
}
