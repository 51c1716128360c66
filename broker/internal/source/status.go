package source

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/broker/status"
	"github.com/belfry-mq/belfry/cluster"
)

// Metrics are those of a node's sources.
type Metrics struct{ events, dropped prometheus.Counter }

// NewMetrics registers them.
func NewMetrics(registry prometheus.Registerer) *Metrics {
	add := promauto.With(registry)
	return &Metrics{
		add.NewCounter(prometheus.CounterOpts{Name: "source_events_total", Help: "Events that sources have sent, and that were published."}),
		add.NewCounter(prometheus.CounterOpts{Name: "source_events_dropped_total", Help: "Events of sources that were unreadable, or might not be published."}),
	}
}

func clip(text string) string { return strings.ToValidUTF8(fmt.Sprintf("%.800s", text), "\uFFFD") }

func (f *follower) state() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.status.State
}

func (f *follower) note(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.status.LastErrorAt, f.status.LastError = f.home.Now(), clip(err.Error())
}

// report logs only a change of state. err may be nil.
func (s *session) report(state string, err error, pause time.Duration) {
	if err != nil {
		s.note(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	status, now := &s.status, s.home.Now()
	if status.NextTryAt, status.ClockAhead = (time.Time{}), s.remote.Ahead().Round(time.Second).Seconds(); pause > 0 {
		status.NextTryAt = now.Add(pause).Truncate(time.Millisecond)
	}
	if status.Kind, status.By = "", ""; s.record.Kind != Kind_KIND_UNKNOWN {
		status.Kind, status.By = [...]string{Kind_KIND_DEVICE: "onvif", Kind_KIND_PRODUCER: "producer"}[s.record.Kind], s.mode()
	}
	if status.PushesTo = ""; status.By == resource.Push {
		status.PushesTo = strings.TrimSuffix(s.consumer(), home.SourcePath+s.id)
	}
	switch {
	case state == status.State:
		return
	case state != resource.Following:
		s.config.Log.Warn("cannot follow a source", "source", s.name, "cause", status.LastError)
	case status.State != resource.Connecting:
		s.config.Log.Info("following a source again", "source", s.name)
	}
	status.State, status.Since = state, now
	s.changed.Raise()
}

// Status returns that of a source, and the version of its definition.
func (s *Sources) Status(name string) (resource.SourceStatus, uint64) {
	s.mu.Lock()
	f := s.followers[name]
	if f == nil || f.wanted == nil { // it is about to have one
		s.mu.Unlock()
		return resource.SourceStatus{State: resource.Connecting}, 0
	}
	status, version := f.status, f.wanted.Version
	s.mu.Unlock()
	status.Properties = s.home.Mailbox(s.home.StatesOf(name)).Count()
	status.Since, status.LastEventAt, status.LastErrorAt, status.NextTryAt = status.Since.UTC(), status.LastEventAt.UTC(), status.LastErrorAt.UTC(), status.NextTryAt.UTC()
	return status, version
}

// Await returns when the first try under a version of a source's definition has ended, or else ctx has.
func (s *Sources) Await(ctx context.Context, name string, version uint64) error {
	for {
		news := s.changed.Next()
		if status, has := s.Status(name); has >= version && status.State != resource.Connecting {
			return nil
		}
		select {
		case <-news:
		case <-ctx.Done():
			return nil
		case <-s.term.Done():
			return cluster.ErrNotLeader
		}
	}
}

// each calls f for all, with s.mu held.
func (s *Sources) each(do func(*follower)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.followers {
		if f.wanted != nil {
			do(f)
		}
	}
}

// States counts the sources by theirs.
func (s *Sources) States() map[string]int {
	counts := map[string]int{}
	s.each(func(f *follower) { counts[f.status.State]++ })
	return counts
}

// Troubles returns those that are not followed.
func (s *Sources) Troubles() (problems []status.Problem) {
	s.each(func(f *follower) {
		p := status.Problem{What: "the source " + f.name + " is not followed: " + f.status.LastError, Resource: "/sources/" + f.name}
		if f.status.State == resource.Denied {
			p.Advice = "give it the right password with belfry source set, or have it tried again with belfry source retry"
		}
		if f.status.State == resource.Denied || f.status.State == resource.SourceFailing {
			problems = append(problems, p)
		}
	})
	return problems
}
