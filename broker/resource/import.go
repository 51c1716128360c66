package resource

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/wsn/topics"
)

// Import says what has become of a file's subscriptions.
type Import struct {
	Created  int `json:"created"`
	Existing int `json:"existing"`
	// Missing counts those that are still to be made: after a dry run, or when a limit was set.
	Missing int        `json:"missing"`
	Entries []Imported `json:"entries"`
}

// Imported is one of them.
type Imported struct {
	Line     int    `json:"line"`
	Outcome  string `json:"outcome"`
	Consumer string `json:"consumer"`
	Topics   string `json:"topics,omitempty"`
	// ID is absent while it is missing, and for one that repeats an earlier line.
	ID string `json:"id,omitempty"`
}

// The outcomes. One that is Repeated counts as existing.
const (
	Created  = "created"
	Existing = "exists"
	Repeated = "repeated"
	Missing  = "missing"
)

// Likeness is the same for subscriptions that give one consumer the same messages, however they were spelled.
func (s Subscription) Likeness() string {
	var selection []string
	for _, text := range s.Topics {
		expression, _ := topics.ParseText(text) // as it was when it was made
		if s.Subtopics {
			expression = expression.WithSubtopics()
		}
		var branches []string
		for branch := range expression.Branches {
			branches = append(branches, branch.String())
		}
		slices.Sort(branches)
		selection = append(selection, strings.Join(slices.Compact(branches), "|"))
	}
	return fmt.Sprintf("%q %q %q %q %q", cmp.Or(s.PullPoint, s.Consumer), s.Format, selection, s.Filters, usedIn(strings.Join(s.Filters, " "), s.Namespaces))
}

// Sketch returns as much of the subscription that the spec would make as its Likeness needs, but for its PullPoint.
func (s SubscriptionSpec) Sketch(usualSubtopics bool) Subscription {
	sketch := Subscription{Consumer: s.Consumer, Format: cmp.Or(s.Format, SOAP), Namespaces: s.Namespaces, Subtopics: *cmp.Or(s.Subtopics, &usualSubtopics)}
	if s.Topics != "" {
		sketch.Topics = []string{string(s.Topics)}
	}
	queries, _ := s.Queries() // which have been checked
	for _, q := range queries {
		sketch.Filters = append(sketch.Filters, q.String())
	}
	return sketch
}

// ImportName is the name that an entry without one gets. By that it is known again
// after it was moved, and two imports at the same time make it once.
func (s SubscriptionSpec) ImportName() string {
	sum := sha256.Sum256([]byte(s.Sketch(false).Likeness()))
	return fmt.Sprintf("import-%x", sum[:8])
}
