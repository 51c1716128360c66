package resource

import (
	"cmp"
	"fmt"
	"time"

	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/units"
)

// Policies is the file that says how the messages of some topics are treated.
type Policies struct {
	Document string `json:"document"`
}

// Start says where a replay begins.
type Start struct {
	// Since is a time, or a duration that counts back from now.
	Since string `json:"since,omitempty" yaml:"since"`
	// After is the id of a message.
	After string `json:"after,omitempty" yaml:"after"`
}

// Request checks it, and returns it as SOAP would have it.
func (s Start) Request(now time.Time) (soap.Start, error) {
	since, err := ParseMoment("since", s.Since, now)
	return soap.Start{Since: since, After: s.After}, cmp.Or(err, checkName("message id", s.After))
}

// ParseMoment reads a time, a day in UTC, or how long before now it is. Nothing gives the zero time.
func ParseMoment(key, text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	} else if ago, err := units.ParseDuration(text); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339Nano, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil && t.Unix() >= 0 {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s is %.40q, and neither a time such as 2027-01-31T08:00:00Z nor a duration such as 90s, 12h or 7d", key, text)
}

// Replay is a subscription's latest.
type Replay struct {
	Since time.Time `json:"since"`
	Done  bool      `json:"done"`
	// Copied counts the messages that it has brought.
	Copied     int64  `json:"copied"`
	WaitingFor string `json:"waiting_for,omitempty"`
}
