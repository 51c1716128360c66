package admin

import (
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// delivery says why what waits does not leave. That comes before the mere fact that it waits.
func (q *inquiry) delivery() {
	s, at := q.Subscription, slices.IndexFunc(q.Reasons, func(r resource.Reason) bool { return r.Cause == "waiting" })
	since, known := q.home.WaitOf(awaited(q.record)).Since, len(q.Reasons)
	switch {
	case s.Paused:
		q.blame("paused", "belfry subscription resume "+s.ID, "It is paused, and keeps its messages until it is resumed. Waiting: %d.", s.Backlog)
	case s.Failures > 0:
		next := "under way"
		if !s.NextRetryAt.IsZero() {
			next = "at " + stamp(s.NextRetryAt)
		}
		q.blame("failing", "Mend the consumer, or: belfry subscription move "+s.ID+" URL",
			"Deliveries to %s have failed since %s: %s. Tries: %d, and the next is %s.", s.Consumer, stamp(s.FailingSince), s.LastError, s.Failures, next)
	case s.PullPoint != "" && longAgo(q.home, since, tolerableWait):
		q.blame("unread", "Check that the consumer is running.", "Nothing has been taken from its PullPoint since %s.", stamp(since))
	case longAgo(q.home, since, tolerableWait):
		q.blame("unread", "Check that the consumer answers.", "The consumer has taken nothing since %s.", stamp(since))
	}
	if at >= 0 && len(q.Reasons) > known {
		q.Reasons = slices.Insert(q.Reasons[:known], at, q.Reasons[known])
	}
}

// routing looks at the way from the other homes to this one.
func (q *inquiry) routing(overlay topology.Overlay) {
	if unreached := q.Subscription.Unreached; len(unreached) > 0 {
		q.blame("unconfirmed", "See: belfry status", "These shards do not know of it yet, so what is published there may pass it by: %s.", strings.Join(unreached, ", "))
	}
	here := home.Of(q.record.Id)
	onTheWay := map[string]bool{here: true}
	for _, c := range overlay.Clusters {
		inCluster := slices.ContainsFunc(c.Shards, func(s topology.Shard) bool { return s.Name == here })
		for _, s := range c.Shards {
			if s.Kind == "gateway" && inCluster {
				onTheWay[s.Name] = true
			} else if s.Leader == "" {
				q.blame("shard-down", "See: belfry status", "The %s %s in %s does not answer, and what it holds waits there.", s.Kind, s.Name, c.Name)
			}
		}
	}
	for _, link := range overlay.Links() {
		if !onTheWay[link.To] {
			continue
		}
		if link.Backlog > 0 {
			q.blame("in-transit", "See: belfry link list", "It may still be on the link from %s to %s, which is %s. Waiting there: %d.", link.From, link.To, link.State, link.Backlog)
		}
		if lost := link.Dropped + link.Gap; lost > 0 {
			q.blame("lost-in-transit", "See: belfry link list", "It may have been lost on the link from %s to %s. Lost there so far: %d.", link.From, link.To, lost)
		}
	}
}

// losses can only count, since a message that has left is not remembered.
func (q *inquiry) losses() {
	var sum mailbox.Tally
	var deadLettersLost int64
	for _, id := range []mailbox.ID{q.record.Mailbox, q.record.ForwardTo} {
		state := q.home.Mailbox(id)
		own, dead := state.GetTally(), q.home.Mailbox(state.GetDeadLetters()).GetTally()
		sum.Delivered, sum.Expired, sum.Evicted = sum.Delivered+own.GetDelivered(), sum.Expired+own.GetExpired(), sum.Evicted+own.GetEvicted()
		deadLettersLost += own.GetPurged() + dead.GetExpired() + dead.GetEvicted()
	}
	for _, loss := range []struct {
		cause, how, advice string
		count              int64
	}{
		{"withheld", "were on topics that the owner may not read", "Give the account the right to subscribe to them.", q.Subscription.Withheld},
		{"expired", "waited longer than their lifetime", "Raise message-lifetime, or that of its class.", sum.Expired},
		{"evicted", "were evicted from a full mailbox", "Raise mailbox-quota or disk-budget.", sum.Evicted},
		{"purged", "were dead letters, and have been purged, evicted or have expired", "", deadLettersLost},
	} {
		if loss.count > 0 {
			q.blame(loss.cause, loss.advice, "It may be among those that %s: %d so far.", loss.how, loss.count)
		}
	}
	q.note("It gets what was published after %s, when it was made. Delivered so far: %d.", stamp(q.Subscription.CreatedAt), sum.Delivered)
}
