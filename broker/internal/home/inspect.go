package home

import (
	"context"
	"iter"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// Counts is how many resources there are.
type Counts struct{ Subscriptions, PullPoints, Registrations int64 }

// Counts returns the home's.
func (h *Home) Counts() Counts {
	return Counts{h.subscriptionCount.Load(), h.pullPointCount.Load(), h.registrationCount.Load()}
}

// Subscriptions yields the caller's subscriptions whose ids are above after, in order.
func (h *Home) Subscriptions(ctx context.Context, after string) iter.Seq[*Subscription] {
	return owned(ctx, h, shard.Records[Subscription](h.shard.Reader, subscriptionPrefix, after))
}

// PullPoints is Subscriptions for PullPoints.
func (h *Home) PullPoints(ctx context.Context, after string) iter.Seq[*PullPoint] {
	return owned(ctx, h, shard.Records[PullPoint](h.shard.Reader, pullPointPrefix, after))
}

// Registrations is Subscriptions for registrations.
func (h *Home) Registrations(ctx context.Context, after string) iter.Seq[*Registration] {
	return owned(ctx, h, shard.Records[Registration](h.shard.Reader, registrationPrefix, after))
}

func owned[R interface {
	GetOwner() string
	GetEndsAt() int64
}](ctx context.Context, h *Home, all iter.Seq[R]) iter.Seq[R] {
	return func(yield func(R) bool) {
		all(func(r R) bool { return h.ended(r.GetEndsAt()) || !access.Owns(ctx, r.GetOwner()) || yield(r) })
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

// Limits returns those of the mailboxes.
func (h *Home) Limits() *mailbox.Limits { return h.shard.Mailboxes.Summary().Limits }

// Usage returns the storage that all owners' resources have taken in a period of whole hours,
// and from when on nothing has been forgotten.
func (h *Home) Usage(from, to time.Time) (usage map[mailbox.ID]mailbox.Usage, wholeFrom time.Time) {
	usage = h.shard.Mailboxes.Usage(from.UnixMilli(), to.UnixMilli(), h.Now().UnixMilli())
	return usage, shard.Time(h.shard.Mailboxes.Summary().MeteredFrom)
}
