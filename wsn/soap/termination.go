package soap

import (
	"time"

	"github.com/belfry-mq/belfry/wsn/xsd"
)

// Time returns when a resource ends if the request is made at now. It is the
// zero time for never, and only then.
func (t Termination) Time(now time.Time) time.Time {
	if t.After == nil {
		return t.At
	}
	if at := t.After.AddTo(now); !at.IsZero() {
		return at
	}
	return time.Time{}.Add(time.Nanosecond)
}

func (t Termination) never() bool { return t.After == nil && t.At.IsZero() }

func (t Termination) text() string {
	if t.After != nil {
		return t.After.String()
	}
	return xsd.FormatDateTime(t.At)
}
