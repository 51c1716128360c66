// Package priority has what the admin API says about classes, for Belfry's own tools.
// It is no part of the offered API.
package priority

import (
	"time"

	"github.com/belfry-mq/belfry/pde/sched"
)

// Rules is the reply at /api/v1/priorities.
type Rules struct {
	// Version is 0 until rules are first stored.
	Version      uint64    `json:"version"`
	StoredAt     time.Time `json:"stored_at,omitzero"`
	Classes      []Class   `json:"classes"`
	Signatures   int       `json:"signatures"`
	SummaryBytes int       `json:"summary_bytes"`
	Warnings     []string  `json:"warnings,omitempty"`
	// Document is the file, or empty if there are no rules.
	Document string `json:"document"`
}

// Class is a sched.Class. In a list, the most urgent is first.
type Class struct {
	Name    string `json:"name"`
	Weight  int    `json:"weight"`
	Default bool   `json:"default,omitempty"`
	// Used says that it is the default, or that a rule names it.
	Used            bool    `json:"used"`
	DeadlineSeconds float64 `json:"deadline_seconds,omitempty"`
	// LifetimeSeconds is the one in force, and 0 for none.
	LifetimeSeconds float64 `json:"lifetime_seconds,omitempty"`
}

// Describe lists classes, given the lifetime that is in force in each lane.
func Describe(classes *sched.Classes, lifetime func(sched.Lane) time.Duration) (list []Class) {
	for i, c := range classes.List {
		lane := classes.Lane(i)
		list = append(list, Class{c.Name, c.Weight, i == classes.Default, classes.Used.Has(lane), c.Deadline.Seconds(), max(lifetime(lane), 0).Seconds()})
	}
	return list
}

// Load is the reply at /api/v1/subscriptions/ID/load and /api/v1/pullpoints/ID/load:
// what has happened while the broker watched.
type Load struct {
	Seconds float64 `json:"seconds"`
	Classes []Class `json:"classes"`
	// Arrived has the messages that came for the mailbox, for each of Classes.
	Arrived []int64 `json:"arrived"`
	// Room is how many messages its quota holds, going by those seen, or 0 if that is not known.
	Room int64 `json:"room,omitempty"`
	// MaxBatch is the most messages in one push, and Pushes has some of those that the consumer took.
	MaxBatch int    `json:"max_batch,omitempty"`
	Pushes   []Push `json:"pushes,omitempty"`
	// TransitSeconds is the median time from publication to a pusher that was idle, if it ever was.
	TransitSeconds float64 `json:"transit_seconds,omitempty"`
}

// Push is one request to a consumer, with the time until the next could begin.
type Push struct {
	Messages int     `json:"messages"`
	Seconds  float64 `json:"seconds"`
}
