// Package retry says how long to wait before trying again, for the broker and
// the SDK alike. It is Belfry's own, and no part of the offered API.
package retry

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// maxAfter keeps one mistaken Retry-After from stopping traffic for days.
const maxAfter = time.Hour

// Backoff is a delay that starts at First and doubles with each failure, up to Max.
type Backoff struct {
	First, Max time.Duration
}

// Delay returns the wait after this many failures in a row, counted from 1.
// Jitter, a random number in [0, 1), picks a point in the upper half of the
// delay, so that those who failed together do not return together.
func (b Backoff) Delay(failures int, jitter float64) time.Duration {
	delay := b.Max
	if doublings := max(failures, 1) - 1; b.First <= b.Max>>doublings {
		delay = b.First << doublings
	}
	half := delay / 2
	return delay - half + time.Duration(jitter*float64(half))
}

// After returns the wait that a Retry-After header asks for, in seconds or as a
// date, up to one hour. It is 0 if the header is absent or makes no sense.
func After(h http.Header, now time.Time) time.Duration {
	value := strings.TrimSpace(h.Get("Retry-After"))
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxAfter)
	}
	if date, err := http.ParseTime(value); err == nil {
		return min(max(date.Sub(now), 0), maxAfter)
	}
	return 0
}

// Wait returns nil after d, or the context's error as soon as it is done.
func Wait(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
	return ctx.Err()
}
