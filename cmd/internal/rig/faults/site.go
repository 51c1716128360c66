package faults

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/broker/topology"
)

// leastSlack is allowed for transit, however quick that was measured to be.
const leastSlack = time.Second

// destroySite is for the placement spread, in which no operator is needed to serve every client.
func (s *scene) destroySite() heal {
	site := s.cluster()
	s.kill(site...)
	return func() { s.replace(site) }
}

// takeOver cuts a site off, so that its outside backups fall behind, and then destroys it.
func (s *scene) takeOver() heal {
	site := s.disabled(s.cluster())
	s.slack = max(leastSlack, s.transit())
	rejoin := s.isolate(site...)
	return func() {
		since := s.backedUpAt(site)
		s.kill(site...)
		s.lag = time.Since(since)
		s.notef("the outside backups lag by %v, and transit takes up to %v", s.lag, s.slack)
		s.load.Excuse(since.Add(-s.slack), time.Now().Add(s.slack))
		rejoin()
		s.replace(site)
	}
}

// transit measures how long a message may matter to a shard after its acknowledgement. The
// lag is that of commits, and the last of a message's is its removal after delivery. That
// is over when two later deliveries have come.
func (s *scene) transit() time.Duration {
	began := time.Now()
	s.check(s.load.Flows(s.ctx))
	s.check(s.load.Flows(s.ctx))
	return time.Since(began)
}

// backedUpAt returns when the outside backups of a site were last whole, going by its metrics.
func (s *scene) backedUpAt(site []*member) time.Time {
	whole := []time.Time{time.Now()}
	for _, m := range site {
		asked := time.Now()
		metrics, err := m.Metrics(s.ctx)
		s.check(err)
		for name, seconds := range metrics {
			if strings.HasPrefix(name, "outside_backup_lag_seconds{") {
				whole = append(whole, asked.Add(-time.Duration(seconds*float64(time.Second))))
			}
		}
	}
	return slices.MinFunc(whole, time.Time.Compare)
}

// replace declares a dead site lost. Once its clients are served elsewhere, new nodes take its name.
func (s *scene) replace(site []*member) {
	name := site[0].Cluster
	for _, m := range site {
		s.forget(m)
	}
	s.notef("lose %s", name)
	s.check(until(s.ctx, name+" cannot be declared lost", func() error {
		return rest.Call(s.ctx, http.MethodPost, s.node().URL+"/api/v1/clusters/"+name+"/lose", nil, new(topology.Succession))
	}))
	s.step("serve the clients of the lost site", func() error { return s.load.Flows(s.ctx) })
	for range site {
		s.join(name)
	}
}
