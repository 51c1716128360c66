package health

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
)

// publishers watches those that have registered at a home. They may send to any other, so
// before it calls one quiet it asks them all. When a publisher was heard is known only
// in memory, which costs a message no write. So each new leader starts the clocks anew.
type publishers struct {
	*Watch
	alarms   *alarms
	lookedAt time.Time
	known    map[string]*silence // by registration
	// muteSince has the other homes that did not answer when they were last asked.
	muteSince map[string]time.Time
	// blindUntil is the latest time at which some home may have heard what is not known here.
	blindUntil time.Time
}

// silence is how long a publisher has said nothing.
type silence struct {
	home.Publisher
	// heardAt is zero if it has not been heard. Before expectedAt it was unknown or unwanted.
	heardAt, expectedAt time.Time
}

func (s silence) since() time.Time { return later(s.heardAt, s.expectedAt) }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (w *Watch) publishers() *publishers {
	p := &publishers{Watch: w}
	p.alarms = (&alarms{kind: "publisher", raise: "quiet", clear: "heard", audience: home.Everybody, describe: p.facts}).load(w.Leader.Reader)
	return p
}

func (p *publishers) look(ctx context.Context) {
	now, limit := p.Home.Now(), p.Rules().QuietAfter
	if now.Sub(p.lookedAt) < min(limit/4, round) {
		return
	}
	p.lookedAt = now
	p.meet(now, limit)
	p.hear(p.Home.Heard(p.Exchange.Name))
	if slices.ContainsFunc(slices.Collect(maps.Values(p.known)), func(s *silence) bool {
		return now.Sub(s.since()) >= limit || p.alarms.raised[s.Registration] != nil
	}) {
		p.enquire(ctx, now, limit)
	} else {
		p.muteSince = nil
	}
	signs := map[string]sign{}
	for id, s := range p.known {
		switch alarm := p.alarms.raised[id]; {
		case alarm != nil && s.heardAt.UnixMilli() > alarm.RaisedAt:
			signs[id] = sign{state: good}
		case now.Sub(later(s.since(), p.blindUntil)) >= limit:
			signs[id] = sign{state: bad}
		case s.Wanted || now.Sub(p.began) < p.Node.Patience(): // it takes a new leader a moment to know the demand
			signs[id] = sign{state: unsure}
		}
	}
	if ctx.Err() == nil {
		p.alarms.tell(p.Home, signs)
		p.show(signs)
	}
}

// meet follows the registrations as they come and go.
func (p *publishers) meet(now time.Time, limit time.Duration) {
	old := p.known
	if p.known = map[string]*silence{}; limit == 0 {
		return
	}
	for _, publisher := range p.Home.Publishers() {
		s := old[publisher.Registration]
		if s == nil || !s.Wanted || !publisher.Wanted {
			s = &silence{expectedAt: now}
		}
		s.Publisher, p.known[publisher.Registration] = publisher, s
	}
}

func (p *publishers) hear(heard map[string]time.Time) {
	for id, at := range heard {
		if s := p.known[id]; s != nil {
			s.heardAt = later(s.heardAt, at)
		}
	}
}

// show leaves the status those that are quiet, even if the disk is too full to announce them.
func (p *publishers) show(signs map[string]sign) {
	var quiet []silence
	for id, s := range signs {
		if alarm, known := p.alarms.raised[id], *p.known[id]; s.state == bad || alarm != nil && s.state == unsure {
			if alarm != nil && known.since().UnixMilli() > alarm.RaisedAt { // an earlier leader has raised it
				known.expectedAt = time.UnixMilli(alarm.RaisedAt).Add(-p.Rules().QuietAfter)
			}
			quiet = append(quiet, known)
		}
	}
	p.quiet.Store(&quiet)
}

func (p *publishers) facts(id string) Facts {
	facts := Facts{"registration": id}
	if s := p.known[id]; s != nil {
		facts["publisher"], facts["owner"], facts["since"] = discreet(s.Address), s.Owner, stamp(s.since())
	}
	return facts
}
