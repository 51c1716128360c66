package home

import (
	"context"
	"iter"

	"github.com/belfry-mq/belfry/store/mailbox"
)

// Counts returns how many subscriptions and PullPoints there are.
func (h *Home) Counts() (subscriptions, pullPoints int64) {
	return h.subscriptionCount.Load(), h.pullPointCount.Load()
}

// Subscriptions yields the caller's subscriptions whose ids are above after, in order.
func (h *Home) Subscriptions(ctx context.Context, after string) iter.Seq[*Subscription] {
	return func(yield func(*Subscription) bool) {
		for s := range records[Subscription](h, subscriptionPrefix, after) {
			if h.alive(s) && owns(ctx, s.Owner) && !yield(s) {
				return
			}
		}
	}
}

// PullPoints is Subscriptions for PullPoints.
func (h *Home) PullPoints(ctx context.Context, after string) iter.Seq[*PullPoint] {
	return func(yield func(*PullPoint) bool) {
		for p := range records[PullPoint](h, pullPointPrefix, after) {
			if !h.ended(p.EndsAt) && owns(ctx, p.Owner) && !yield(p) {
				return
			}
		}
	}
}

// Mailbox returns the state of a resource's mailbox, or nil if it is gone.
func (h *Home) Mailbox(id mailbox.ID) *mailbox.State { return h.shard.Mailboxes.State(id) }

// DeadLetters returns at most count dead letters of a resource's mailbox, from
// a cursor on, and removes none.
func (h *Home) DeadLetters(id mailbox.ID, from mailbox.Cursor, count int) []Letter {
	dead := h.Mailbox(id).GetDeadLetters()
	return h.read(dead, h.shard.Mailboxes.List(dead, mailbox.Query{From: from, MaxCount: count, MaxBytes: maxPullBytes}), nil)
}
