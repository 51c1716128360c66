package admin

import (
	"cmp"
	"maps"
	"net/http"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/push"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// record is that of a subscription or a PullPoint.
type record interface {
	GetId() string
	GetName() string
	GetOwner() string
	GetCreatedAt() int64
	GetEndsAt() int64
	GetMailbox() mailbox.ID
	GetLifetimesMs() map[string]int64
}

func describeMailbox(h *home.Home, r record, address string) resource.Mailbox {
	state, wait := h.Mailbox(r.GetMailbox()), h.WaitOf(r.GetMailbox())
	tally, backlogs, lifetimes := state.GetTally(), map[string]int64{}, map[string]float64{}
	for _, lane := range state.GetLanes() {
		if lane.Count > 0 {
			backlogs[h.Classes().Of(lane.Priority).Name] += lane.Count
		}
	}
	for class, ms := range r.GetLifetimesMs() {
		lifetimes[cmp.Or(class, "*")] = float64(ms) / 1000
	}
	return resource.Mailbox{
		ID: r.GetId(), Name: r.GetName(), Address: address, Owner: r.GetOwner(),
		CreatedAt: shard.Time(r.GetCreatedAt()), EndsAt: shard.Time(r.GetEndsAt()), Lifetimes: lifetimes,
		Backlog: state.Count(), BacklogBytes: state.GetBytes(), BacklogByClass: backlogs,
		OldestAt: wait.OldestAt, WaitingSince: wait.Since, DeadLetters: h.Mailbox(state.GetDeadLetters()).Count(),
		Delivered: tally.GetDelivered(), Late: tally.GetLate(), DeadLettered: tally.GetDeadLettered(),
		Expired: tally.GetExpired(), Evicted: tally.GetEvicted(), Resent: tally.GetResent(), Purged: tally.GetPurged(),
		Superseded: tally.GetSuperseded(),
	}
}

func (a api) describePullPoint(h *home.Home, r *http.Request, p *home.PullPoint) resource.PullPoint {
	d := resource.PullPoint{Mailbox: describeMailbox(h, p, a.Base(r)+home.PullPointPath+p.Id)}
	switch {
	case longAgo(h, d.WaitingSince, tolerableWait):
		d.Trouble = resource.Unread
	case d.DeadLetters > 0:
		d.Trouble = resource.DeadLetters
	case longAgo(h, d.OldestAt, tolerableWait):
		d.Trouble = resource.Behind
	}
	return d
}

func (a api) describeSubscription(h *home.Home, s *home.Subscription) resource.Subscription {
	var trouble push.Trouble
	if pushers := a.Pushers(s.Id); pushers != nil {
		trouble = pushers.Trouble(s.Id)
	}
	d := resource.Subscription{
		Mailbox: describeMailbox(h, s, s.Label.Address), Paused: s.Paused,
		Consumer: s.Consumer.Address, PullPoint: s.Terms.GetPullPoint(), Format: resource.SOAP, Raw: s.Terms.Raw,
		Topics: s.Terms.Topics, Subtopics: s.Terms.Subtopics, Namespaces: map[string]string{},
		Failures: trouble.Failures, LastError: trouble.Cause, FailingSince: trouble.Since.UTC(), NextRetryAt: trouble.NextTry.UTC(),
		Filters: s.Terms.Filters(), Gzip: s.Terms.Gzip, Reliable: s.Terms.Reliable, ReorderWindow: float64(s.Terms.ReorderMs) / 1000,
		Replay: a.describeReplay(h, s), Held: h.Mailbox(s.Intake).Count(),
		Withheld: h.Withheld(s.Id), Unreached: h.Unreached(s.Id),
	}
	intake := h.Mailbox(s.Intake).GetTally()
	d.Expired, d.Evicted = d.Expired+intake.GetExpired(), d.Evicted+intake.GetEvicted()
	if s.Terms.CloudEvents {
		d.Format = resource.CloudEvents
	}
	for _, q := range s.Terms.Queries {
		maps.Copy(d.Namespaces, q.Namespaces)
	}
	d.Trouble = troubleOf(h, s, d)
	return d
}

// tolerableWait is how long a message can wait before that is trouble.
const tolerableWait = time.Minute

func longAgo(h *home.Home, t time.Time, long time.Duration) bool {
	return !t.IsZero() && h.Now().Sub(t) > long
}

// awaited returns the mailbox from which a subscription's consumer takes messages.
func awaited(s *home.Subscription) mailbox.ID { return cmp.Or(s.ForwardTo, s.Mailbox) }

func troubleOf(h *home.Home, s *home.Subscription, d resource.Subscription) resource.Trouble {
	state, wait := h.Mailbox(awaited(s)), h.WaitOf(awaited(s))
	switch {
	case d.Failures > 0 && !d.Paused:
		return resource.Failing
	case longAgo(h, wait.Since, tolerableWait) && !d.Paused:
		return resource.Unread
	case len(d.Unreached) > 0:
		return resource.Unconfirmed
	case d.DeadLetters > 0 || h.Mailbox(state.GetDeadLetters()).Count() > 0:
		return resource.DeadLetters
	case d.Withheld > 0:
		return resource.Withheld
	case d.Paused:
		return resource.Paused
	case longAgo(h, wait.OldestAt, tolerableWait):
		return resource.Behind
	}
	return ""
}
