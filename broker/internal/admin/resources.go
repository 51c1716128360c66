package admin

import (
	"cmp"
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/push"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// resource is what subscriptions and PullPoints have in common.
type resource struct {
	ID        string    `json:"id"`
	Name      string    `json:"name,omitempty"`
	Owner     string    `json:"owner"`
	CreatedAt time.Time `json:"created_at"`
	EndsAt    time.Time `json:"ends_at,omitzero"`

	Backlog      int64     `json:"backlog"`
	BacklogBytes int64     `json:"backlog_bytes"`
	OldestAt     time.Time `json:"oldest_at,omitzero"`
	Delivered    int64     `json:"delivered"`
	Late         int64     `json:"late"`
	DeadLettered int64     `json:"dead_lettered"`
	Expired      int64     `json:"expired"`
	Evicted      int64     `json:"evicted"`

	BacklogByClass map[string]int64 `json:"backlog_by_class,omitempty"`
	// Lifetimes has its own, where "*" is the other classes.
	Lifetimes map[string]float64 `json:"message_lifetime_seconds,omitempty"`
}

type record interface {
	GetId() string
	GetName() string
	GetOwner() string
	GetCreatedAt() int64
	GetEndsAt() int64
	GetMailbox() mailbox.ID
	GetLifetimesMs() map[string]int64
}

func describe(h *home.Home, r record) resource {
	state := h.Mailbox(r.GetMailbox())
	tally, backlogs, lifetimes := state.GetTally(), map[string]int64{}, map[string]float64{}
	for _, lane := range state.GetLanes() {
		if lane.Count > 0 {
			backlogs[h.Classes().Of(lane.Priority).Name] += lane.Count
		}
	}
	for class, ms := range r.GetLifetimesMs() {
		lifetimes[cmp.Or(class, "*")] = float64(ms) / 1000
	}
	return resource{
		ID: r.GetId(), Name: r.GetName(), Owner: r.GetOwner(),
		CreatedAt: shard.Time(r.GetCreatedAt()), EndsAt: shard.Time(r.GetEndsAt()),
		Backlog: state.Count(), BacklogBytes: state.GetBytes(), OldestAt: shard.Time(state.OldestAt()),
		Delivered: tally.GetDelivered(), DeadLettered: tally.GetDeadLettered(), Expired: tally.GetExpired(), Evicted: tally.GetEvicted(),
		Late: tally.GetLate(), BacklogByClass: backlogs, Lifetimes: lifetimes,
	}
}

type subscription struct {
	resource
	Consumer  string   `json:"consumer"`
	PullPoint string   `json:"pullpoint,omitempty"`
	Topics    []string `json:"topics,omitempty"`
	Subtopics bool     `json:"include_subtopics,omitempty"`
	Filters   []string `json:"filters,omitempty"`
	Paused    bool     `json:"paused"`
	Failures  int      `json:"failures"`
	LastError string   `json:"last_error,omitempty"`
	Unreached []string `json:"unreached,omitempty"`
}

func (a api) describeSubscription(h *home.Home, s *home.Subscription) any {
	var trouble push.Trouble
	if pushers := a.Pushers(s.Id); pushers != nil {
		trouble = pushers.Trouble(s.Id)
	}
	var filters []string
	for _, q := range s.Terms.Queries {
		filters = append(filters, q.Text)
	}
	return subscription{
		describe(h, s), s.Consumer.Address, s.Terms.GetPullPoint(), s.Terms.Topics, s.Terms.Subtopics, filters, s.Paused, trouble.Failures, trouble.Cause,
		h.Unreached(s.Id),
	}
}

func (a api) subscriptions(h *home.Home, r *http.Request) (any, error) {
	return list(r, h.Subscriptions(r.Context(), r.FormValue("after")), func(s *home.Subscription) any { return a.describeSubscription(h, s) })
}

func (a api) subscription(h *home.Home, r *http.Request) (any, error) {
	s, err := h.Subscription(r.Context(), mux.Vars(r)["id"])
	if err != nil {
		return nil, err
	}
	return a.describeSubscription(h, s), nil
}

func pullPoints(h *home.Home, r *http.Request) (any, error) {
	return list(r, h.PullPoints(r.Context(), r.FormValue("after")), func(p *home.PullPoint) any { return describe(h, p) })
}

func pullPoint(h *home.Home, r *http.Request) (any, error) {
	p, err := h.PullPoint(r.Context(), mux.Vars(r)["id"])
	if err != nil {
		return nil, err
	}
	return describe(h, p), nil
}

func unsubscribe(h *home.Home, r *http.Request) (any, error) {
	return struct{}{}, h.Unsubscribe(r.Context(), mux.Vars(r)["id"])
}

func destroyPullPoint(h *home.Home, r *http.Request) (any, error) {
	return struct{}{}, h.DestroyPullPoint(r.Context(), mux.Vars(r)["id"])
}

func list[R interface{ GetId() string }](r *http.Request, records iter.Seq[R], describe func(R) any) (any, error) {
	found, err := firstPage(r, records, R.GetId)
	return page{Items: append([]any{}, slices.Collect(described(slices.Values(found.Items), describe))...), Next: found.Next}, err
}
