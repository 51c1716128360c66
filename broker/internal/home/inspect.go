package home

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/routing/filter"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"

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

// Peek returns at most count messages of a mailbox, from a cursor on, and removes none. If
// more follow, it also returns the position after which they do.
func (h *Home) Peek(id mailbox.ID, from mailbox.Cursor, count int) (letters []Letter, next *mailbox.Position) {
	items := h.shard.Mailboxes.List(id, mailbox.Query{From: from, MaxCount: count, MaxBytes: maxPullBytes})
	if n := len(items); n > 0 && len(h.shard.Mailboxes.List(id, mailbox.Query{From: mailbox.After(items[n-1].Position), MaxCount: 1})) > 0 {
		next = &items[n-1].Position
	}
	return h.read(id, items, nil), next
}

// Search yields all messages of a mailbox, the most urgent lane first, until ctx ends.
func (h *Home) Search(ctx context.Context, id mailbox.ID) iter.Seq[Letter] {
	return func(yield func(Letter) bool) {
		for from := (mailbox.Cursor{}); ctx.Err() == nil; {
			letters, next := h.Peek(id, from, maxLeased)
			for _, letter := range letters {
				if !yield(letter) {
					return
				}
			}
			if next == nil {
				return
			}
			from = mailbox.After(*next)
		}
	}
}

// Filed returns the expressions under which a subscription is in the cTable. All must select a topic.
func (h *Home) Filed(id string) []topics.Expression {
	h.rerouting.Lock()
	defer h.rerouting.Unlock()
	if r := h.routes.find(id); r != nil {
		return h.filed(r)
	}
	return nil
}

// Selecting returns the ids of the subscriptions whose expressions select a topic.
func (h *Home) Selecting(topic []wsn.Name) map[string]bool {
	ids := map[string]bool{}
	for _, r := range h.selecting(topic) {
		if r.system || !access.IsSystem(topic) {
			ids[r.id] = true
		}
	}
	return ids
}

// Passes applies the filters of a subscription to a message, but for those of its properties. Without a payload, it leaves out those of the content too.
func (h *Home) Passes(s *Subscription, m *filter.Message) (bool, error) {
	queries := slices.DeleteFunc(s.Terms.queries(), func(q soap.Query) bool {
		return q.About == soap.AboutMessage && m.Payload.XML == nil || q.About == soap.BySQL || q.About == soap.ByTags
	})
	compiled, err := filter.Compile(queries, s.Terms.Subtopics)
	if err != nil {
		return false, err
	}
	return compiled.Passes(m, h.world(h.config.Rules()))
}

// CheckSubscribe says why Subscribe would refuse a request that is not for one too many.
func (h *Home) CheckSubscribe(ctx context.Context, caller Caller, request *soap.Subscribe) error {
	_, err := h.draft(ctx, caller, request, h.Now())
	return err
}

// Limits returns those of the mailboxes.
func (h *Home) Limits() *mailbox.Limits { return h.shard.Mailboxes.Summary().Limits }

// Usage returns the storage that all owners' resources have taken in a period of whole hours,
// and from when on nothing has been forgotten.
func (h *Home) Usage(from, to time.Time) (usage map[mailbox.ID]mailbox.Usage, wholeFrom time.Time) {
	usage = h.shard.Mailboxes.Usage(from.UnixMilli(), to.UnixMilli(), h.Now().UnixMilli())
	return usage, shard.Time(h.shard.Mailboxes.Summary().MeteredFrom)
}
