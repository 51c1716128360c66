package sdk

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/soap"
)

const (
	longPoll = 25 * time.Second
	// idlePoll paces the polls of a broker that cannot wait for messages.
	idlePoll = 250 * time.Millisecond
	// A batch should take about this long, so that a slow handler neither hoards what others could
	// do, nor keeps an urgent message waiting. Where a request takes long, it may be that of a few.
	batchTime, batchRequests = 200 * time.Millisecond, 8
	// Handled messages are settled at least this often.
	settleEvery = time.Second
)

var handlerBackoff = retry.Backoff{First: 100 * time.Millisecond, Max: 15 * time.Second}

// receiver takes messages from a PullPoint under a lease, and settles them.
type receiver struct {
	*Subscription
	handler Handler
	name    string
	losses  losses
	leasing bool // the broker gives receipts

	mu      sync.Mutex
	settled []soap.Settlement // that the broker has not confirmed
}

func newReceiver(s *Subscription, handler Handler) *receiver {
	return &receiver{
		Subscription: s, handler: handler.newestOnly(s.options.orderKey), name: cmp.Or(s.options.receiver, rand.Text()),
		losses: losses{handler: s.options.onLoss},
	}
}

func (r *receiver) run(ctx context.Context) error {
	count, most, quickest := 1, cmp.Or(r.options.maxBatch, 100), time.Duration(0)
	for failures := 0; ctx.Err() == nil; {
		asked := time.Now()
		messages, err := r.get(ctx, count, longPoll, r.options.lease)
		switch {
		case errors.Is(err, wsn.ResourceUnknown):
			return fmt.Errorf("the subscription has ended: %w", err)
		case err != nil && ctx.Err() == nil:
			failures++
			r.client.log.Warn("could not get messages; still trying", "error", err)
			_ = retry.Wait(ctx, handlerBackoff.Delay(failures, mathrand.Float64()))
		case len(messages) == 0:
			_ = retry.Wait(ctx, idlePoll-time.Since(asked))
		default:
			began := time.Now()
			if took := began.Sub(asked); count > 1 && len(messages) == count && (quickest == 0 || took < quickest) {
				quickest = took // which has not waited for them
			}
			r.handleBatch(ctx, messages)
			fitting := int64(len(messages)) * int64(min(max(batchTime, batchRequests*quickest), settleEvery)) / max(1, int64(time.Since(began)))
			count, failures = int(max(1, min(fitting, int64(4*count), int64(most)))), 0
		}
	}
	return r.giveBack(ctx)
}

// get settles what has been handled, and asks for count more.
func (r *receiver) get(ctx context.Context, count int, wait, lease time.Duration) ([]soap.Notification, error) {
	r.mu.Lock()
	request := &soap.GetMessages{Maximum: count, Wait: wait, Lease: lease, Receiver: r.name, Settled: slices.Clone(r.settled)}
	r.mu.Unlock()
	response, err := ask[*soap.GetMessagesResponse](ctx, r.client, target{Endpoint: *r.pullPoint, packed: r.options.gzip}, request)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.settled = r.settled[len(request.Settled):]
	return response.Messages, nil
}

func (r *receiver) handleBatch(ctx context.Context, messages []soap.Notification) {
	if r.leasing = messages[0].Receipt != ""; r.leasing {
		// The lease is kept even after ctx ends, for as long as the handler runs.
		holding, letGo := context.WithCancel(context.WithoutCancel(ctx))
		var holder sync.WaitGroup
		defer holder.Wait()
		defer letGo()
		holder.Go(func() {
			for retry.Wait(holding, min(settleEvery, r.options.lease/3)) == nil {
				_, _ = r.get(holding, 0, 0, r.options.lease) // the next poll reports trouble
			}
		})
	}
	r.losses.report(messages[0], r.pullPoint, r.client.log)
	for _, n := range messages {
		settlement, ok := r.handle(ctx, n)
		if !ok {
			return
		}
		if r.leasing {
			r.mu.Lock()
			r.settled = append(r.settled, settlement)
			r.mu.Unlock()
		}
	}
}

// handle reports false if ctx ended before the message's fate was decided.
func (r *receiver) handle(ctx context.Context, n soap.Notification) (soap.Settlement, bool) {
	for attempt := 1; ctx.Err() == nil; attempt++ {
		err := r.handler.call(ctx, n.Message, r.client.log)
		if err == nil {
			return soap.Settlement{Receipt: n.Receipt}, true
		}
		if isPermanent(err) || attempt == r.options.attempts && ctx.Err() == nil {
			r.client.log.Warn("giving up on a message", "message", n.ID, "attempts", attempt, "error", err)
			return soap.Settlement{Receipt: n.Receipt, Rejected: true, Reason: fmt.Sprintf("%.500s", err.Error())}, true
		}
		_ = retry.Wait(ctx, handlerBackoff.Delay(attempt, mathrand.Float64()))
	}
	return soap.Settlement{}, false
}

// giveBack settles the last messages, and lets others have the rest at once.
func (r *receiver) giveBack(ctx context.Context) error {
	if !r.leasing && r.options.name == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
	defer cancel()
	_, err := r.get(ctx, 0, 0, 0)
	if err != nil && len(r.settled) > 0 && r.options.name != "" && !errors.Is(err, wsn.ResourceUnknown) {
		return fmt.Errorf("%d handled messages may come again: %w", len(r.settled), err)
	}
	return nil
}
