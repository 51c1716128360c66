package home

import (
	"context"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// What ONVIF calls a pull point is a PullPoint and the one subscription that fills it.
// Its address names the subscription, and its end is that of the PullPoint.

const (
	// afterPoll is how long one outlives a poll at the most, if it would otherwise have ended. It does for half of that at least.
	afterPoll = 20 * time.Second
	// hangUpWithin is how long a poll waits for the one before, whose client may just have given it up.
	hangUpWithin = 250 * time.Millisecond
)

// SubscribeToPoll makes one, and also returns when it ends.
func (h *Home) SubscribeToPoll(ctx context.Context, caller Caller, request soap.Subscribe, now time.Time) (*Subscription, time.Time, error) {
	id, err := h.CreatePullPoint(ctx, &soap.CreatePullPoint{Termination: request.Termination, Lifetimes: request.Lifetimes})
	if err != nil {
		return nil, time.Time{}, err
	}
	endsAt := request.Termination.Time(now)
	caller.polls, request.Name = true, ""
	request.Consumer, request.Termination, request.Lifetimes = wsn.Endpoint{Address: caller.Base + PullPointPath + id}, soap.Termination{}, nil
	s, err := h.Subscribe(ctx, caller, &request, now)
	if err != nil {
		_ = h.DestroyPullPoint(ctx, id) // or it runs out
	}
	return s, endsAt, err
}

// Poll is Pull for the only reader of a PullPoint, which it keeps from ending meanwhile. It also returns when that ends.
func (h *Home) Poll(ctx context.Context, id string, request *soap.GetMessages, reserve func(bytes int64) error) ([]soap.Notification, time.Time, error) {
	p, err := h.pullPoint(ctx, id)
	if err != nil {
		return nil, time.Time{}, err
	}
	for next, giveUp := p.polled.Next(), time.After(hangUpWithin); !p.polling.CompareAndSwap(false, true); next = p.polled.Next() {
		select {
		case <-next:
		case <-giveUp:
			return nil, time.Time{}, wsn.UnableToGetMessages.Faultf("another PullMessages is waiting on this subscription")
		}
	}
	defer p.polled.Raise()
	defer p.polling.Store(false)
	if now := h.Now(); over(p.endsAt.Load(), now.Add(request.Wait+afterPoll/2).UnixMilli()) {
		if _, err := h.RenewPullPoint(ctx, id, soap.Termination{At: now.Add(request.Wait + afterPoll)}, now); err != nil {
			return nil, time.Time{}, err
		}
	}
	messages, err := h.Pull(ctx, id, request, reserve)
	for i := range messages {
		h.sign(&messages[i])
	}
	return messages, shard.Time(p.endsAt.Load()), err
}
