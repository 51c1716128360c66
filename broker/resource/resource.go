// Package resource has the admin API's documents about subscriptions, PullPoints, registrations and
// their messages, for the broker and its tools. It is Belfry's own, and no part of the offered API.
package resource

import "time"

// Mailbox is what subscriptions and PullPoints have in common.
type Mailbox struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
	// Address is where SOAP clients reach it.
	Address   string    `json:"address"`
	Owner     string    `json:"owner"`
	CreatedAt time.Time `json:"created_at"`
	EndsAt    time.Time `json:"ends_at,omitzero"`
	// Trouble is the worst thing that is wrong with it, if anything is.
	Trouble Trouble `json:"trouble,omitempty"`

	Backlog        int64            `json:"backlog"`
	BacklogBytes   int64            `json:"backlog_bytes"`
	BacklogByClass map[string]int64 `json:"backlog_by_class,omitempty"`
	OldestAt       time.Time        `json:"oldest_at,omitzero"`
	// WaitingSince is from when on there has been a backlog, of which the consumer has taken nothing.
	WaitingSince time.Time `json:"waiting_since,omitzero"`
	DeadLetters  int64     `json:"dead_letters"`

	// These count what has left, and how.
	Delivered    int64 `json:"delivered"`
	Late         int64 `json:"late"`
	DeadLettered int64 `json:"dead_lettered"`
	Expired      int64 `json:"expired"`
	Evicted      int64 `json:"evicted"`
	Resent       int64 `json:"resent"`
	Purged       int64 `json:"purged"`
	// Superseded ones have given way to a newer one, on a topic of which only the latest is kept.
	Superseded int64 `json:"superseded"`

	// Lifetimes has its own, where "*" is the other classes.
	Lifetimes map[string]float64 `json:"message_lifetime_seconds,omitempty"`
}

// PullPoint is a mailbox that its consumer fetches from.
type PullPoint struct{ Mailbox }

// Subscription pushes to a consumer, or fills a PullPoint. Its messages then wait there.
type Subscription struct {
	Mailbox
	Consumer  string `json:"consumer"`
	PullPoint string `json:"pullpoint,omitempty"`
	Format    string `json:"format"`
	Raw       bool   `json:"raw,omitempty"`
	// Topics and Filters must all hold for a message.
	Topics     []string          `json:"topics,omitempty"`
	Subtopics  bool              `json:"include_subtopics,omitempty"`
	Filters    []string          `json:"filters,omitempty"`
	Namespaces map[string]string `json:"namespaces,omitempty"`
	Paused     bool              `json:"paused"`

	Gzip          bool    `json:"gzip,omitempty"`
	Reliable      string  `json:"reliable,omitempty"`
	ReorderWindow float64 `json:"reorder_window_seconds,omitempty"`
	Replay        *Replay `json:"replay,omitempty"`
	// Held counts the live messages that wait for the replay or the window, and are not in the backlog yet.
	Held int64 `json:"held,omitempty"`

	// These begin anew when its home gets another leader.
	Failures     int       `json:"failures"`
	LastError    string    `json:"last_error,omitempty"`
	FailingSince time.Time `json:"failing_since,omitzero"`
	NextRetryAt  time.Time `json:"next_retry_at,omitzero"`
	Withheld     int64     `json:"withheld"`

	// Unreached names the shards that do not route by it yet.
	Unreached []string `json:"unreached,omitempty"`
}

// The formats of a subscription.
const (
	SOAP        = "soap"
	CloudEvents = "cloudevents"
)

// Amendment changes a subscription.
type Amendment struct {
	Paused   *bool   `json:"paused,omitempty"`
	Consumer *string `json:"consumer,omitempty"`
}

// Registration is a publisher's.
type Registration struct {
	ID        string     `json:"id"`
	Address   string     `json:"address"`
	Owner     string     `json:"owner"`
	CreatedAt time.Time  `json:"created_at"`
	EndsAt    time.Time  `json:"ends_at,omitzero"`
	Publisher string     `json:"publisher,omitempty"`
	Topics    []string   `json:"topics,omitempty"`
	Demand    bool       `json:"demand"`
	Upstreams []Upstream `json:"upstreams,omitempty"`
}

// Upstream is the broker's subscription at a publisher.
type Upstream struct {
	State     string `json:"state"`
	LastError string `json:"last_error,omitempty"`
}
