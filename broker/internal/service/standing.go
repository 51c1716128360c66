package service

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/routing/balance"
	"github.com/belfry-mq/belfry/wsn/retry"
)

const (
	// An instance that has been passed over so often is timed anew, or one slow call would keep it out for ever.
	forgetAfter = 200
	// A reported load counts for so long. The next call to the instance brings it again.
	loadLasts = 30 * time.Second
)

// asideFor is how long an instance gets no call after one has failed, while there are others.
var asideFor = retry.Backoff{First: 250 * time.Millisecond, Max: 30 * time.Second}

// standing is what one home has learnt of an instance. Reports come with the results of its own calls, so nothing is gossiped.
type standing struct {
	// pinned says that a waiting call has asked for it by its id.
	pinned atomic.Bool

	mu       sync.Mutex
	inFlight int
	took     time.Duration
	passed   int
	// report has the calls in flight that are not ours.
	report     *Report
	reportedAt time.Time
	failures   int
	asideUntil time.Time
}

// weigh fills in what the standing knows, and reports whether the instance is set aside.
func (s *standing) weigh(now time.Time, i *balance.Instance) (aside bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.passed++; s.passed > forgetAfter {
		s.took = 0
	}
	age := now.Sub(s.reportedAt)
	left := fading(age)
	i.Took, i.InFlight = s.took, float64(s.inFlight)+s.report.GetInFlight()*left
	i.Rate, i.Volume, i.Cores = s.report.GetRate()*left, s.report.GetVolume()*left, s.report.GetCores()
	if age < loadLasts {
		i.Load = s.report.GetLoad()
	}
	// After a failure it gets one call at a time, until one has been answered.
	return now.Before(s.asideUntil) || s.failures > 0 && s.inFlight > 0
}

func (s *standing) begin() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight++
	s.passed = 0
}

// end takes the result of a try, which counts for nothing if the caller has given it up.
func (s *standing) end(r *Result, abandoned bool) {
	s.mu.Lock()
	s.inFlight--
	switch now := time.Now(); {
	case abandoned:
	case r.Outcome.failed() && now.After(s.asideUntil): // those that fail together count as one
		s.failures++
		s.asideUntil = now.Add(asideFor.Delay(s.failures, 1))
	case r.Outcome == Outcome_OUTCOME_DECLINED:
		s.asideUntil = now.Add(millis(r.RestMs))
	case r.Outcome == Outcome_OUTCOME_ANSWERED:
		s.failures, s.asideUntil = 0, time.Time{}
	}
	s.mu.Unlock()
	if r.Report != nil {
		s.hear(r.Report)
	}
}

// hear takes over a report.
func (s *standing) hear(r *Report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.InFlight = max(0, r.InFlight-float64(s.inFlight)); r.TookUs > 0 {
		s.took = blend(s.took, time.Duration(r.TookUs)*time.Microsecond)
	}
	s.report, s.reportedAt = r, time.Now()
}
