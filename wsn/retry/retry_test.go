package retry

import (
	"context"
	"errors"
	"math"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestDelayDoublesUpToTheCap(t *testing.T) {
	backoff := Backoff{First: time.Second, Max: 10 * time.Second}
	for failures, full := range map[int]time.Duration{
		0: time.Second, 1: time.Second, 2: 2 * time.Second, 4: 8 * time.Second,
		5: backoff.Max, 64: backoff.Max, math.MaxInt: backoff.Max,
	} {
		for jitter, want := range map[float64]time.Duration{0: full / 2, 0.5: full * 3 / 4} {
			if got := backoff.Delay(failures, jitter); got != want {
				t.Errorf("Delay(%d, %v) = %v, want %v", failures, jitter, got, want)
			}
		}
	}
}

func TestAfter(t *testing.T) {
	now := time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		" 7 ":                           7 * time.Second,
		"3601":                          time.Hour,
		"99999999999999999999999":       time.Hour,
		"Thu, 31 Jan 2030 12:01:30 GMT": 90 * time.Second,
		"Fri, 01 Feb 2030 12:00:00 GMT": time.Hour,
		"Thu, 31 Jan 2030 11:00:00 GMT": 0,
		"":                              0,
		"-1":                            0,
		"soon":                          0,
	} {
		if got := After(http.Header{"Retry-After": {value}}, now); got != want {
			t.Errorf("Retry-After %q is %v, want %v", value, got, want)
		}
	}
}

func FuzzAfter(f *testing.F) {
	f.Add("7")
	f.Add("Thu, 31 Jan 2030 12:01:30 GMT")
	f.Fuzz(func(t *testing.T, value string) {
		if got := After(http.Header{"Retry-After": {value}}, time.Unix(0, 0)); got < 0 || got > time.Hour {
			t.Errorf("Retry-After %q is %v", value, got)
		}
	})
}

func TestWaitEndsWithTheDelayOrTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		start := time.Now()
		if err := Wait(ctx, time.Minute); err != nil || time.Since(start) != time.Minute {
			t.Errorf("the first wait gave %v after %v", err, time.Since(start))
		}
		if err := Wait(ctx, time.Minute); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != 90*time.Second {
			t.Errorf("the second wait gave %v after %v", err, time.Since(start))
		}
	})
}
