package health

import (
	"cmp"
	"fmt"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/losses"
	"github.com/belfry-mq/belfry/broker/internal/push"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/status"
	"github.com/belfry-mq/belfry/store/mailbox"
)

const (
	// A home with more resources than few is not examined on request, but only every so often.
	few          = 20_000
	examineEvery = 15 * time.Second
	// A backlog is old after so long, or after half of message-lifetime.
	oldForConsumer, oldForLink = 10 * time.Minute, time.Minute
)

// checkup returns nil until a large home has been examined.
func (w *Watch) checkup() *Checkup {
	if w.Home != nil {
		if counts := w.Home.Counts(); counts.Subscriptions+counts.PullPoints > few {
			return w.latest.Load()
		}
	}
	return w.examine()
}

// examination is a Checkup in the making. It reads the records of only those that it names.
type examination struct {
	*Watch
	now      time.Time
	result   *Checkup
	findings findings
	failing  map[string]push.Trouble
}

func (w *Watch) examine() *Checkup {
	e := &examination{Watch: w, now: w.Leader.Now(), result: &Checkup{Shard: w.Exchange.Name, Term: w.Leader.Term()}, findings: findings{}}
	e.links()
	e.recentLosses()
	if w.Home != nil {
		counts := w.Home.Counts()
		e.result.Subscriptions, e.result.Pullpoints, e.result.Registrations = counts.Subscriptions, counts.PullPoints, counts.Registrations
		e.failingConsumers()
		e.backlogs()
		e.quietPublishers()
		e.deniedSubscriptions()
		for kind, problems := range map[string][]status.Problem{serviceDown: w.Services(), partnerFailing: w.Partners(), slaBroken: w.Goals(), sourceFailing: w.Sources()} {
			for _, p := range problems {
				e.findings.add(kind, &Case{What: p.What, Advice: p.Advice, Resource: p.Resource})
			}
		}
	}
	e.result.Findings = e.findings.list()
	return e.result
}

// find counts a case about a mailbox's holder, whose name goes before the format.
func (e *examination) find(kind string, who losses.Loser, weight int64, format string, args ...any) {
	e.findings.consider(kind, weight, func() *Case {
		name, resource := e.nameOf(who)
		return &Case{What: name + fmt.Sprintf(format, args...), Resource: resource}
	})
}

func (e *examination) age(storedAt int64) time.Duration { return e.now.Sub(shard.Time(storedAt)) }

func (e *examination) old(age, limit time.Duration) bool {
	lifetime := e.Rules().MessageLifetime
	return age > limit || lifetime > 0 && age > lifetime/2
}

func (e *examination) links() {
	for _, p := range e.Exchange.Peers() {
		state := p.Waiting()
		if state.Count() == 0 {
			continue
		}
		age := e.age(state.OldestAt())
		e.result.Backlog += state.Count()
		if e.result.OldestInLinkMs = max(e.result.OldestInLinkMs, age.Milliseconds()); e.old(age, oldForLink) {
			e.find(linkBacklog, losses.Loser{Kind: aLink, Name: p.Name}, state.Count(), " has %s waiting, the oldest for %s", counted(state.Count(), "message"), about(age))
		}
	}
}

func (e *examination) recentLosses() {
	e.losses.enter(e.now, e.Exchange.Losses.Take())
	for who, l := range e.losses.latest(e.now) {
		noun, ago := "message", about(e.now.Sub(l.lastAt))
		if who.DeadLetters {
			noun = "dead letter"
		}
		if l.Evicted > 0 {
			e.find(evicted, who, l.Evicted, " lost %s by eviction, the last %s ago", counted(l.Evicted, noun), ago)
		}
		if l.Expired > 0 {
			e.find(expired, who, l.Expired, " lost %s by expiry, the last %s ago", counted(l.Expired, noun), ago)
		}
	}
}

func (e *examination) failingConsumers() {
	e.failing = e.Pushers.Failing()
	for id, trouble := range e.failing {
		lasted := e.now.Sub(trouble.Since)
		e.findings.consider(ConsumerFailing, lasted.Milliseconds(), func() *Case {
			name, resource := e.nameOf(losses.Loser{Kind: aSubscription, Name: id})
			state, _ := e.Home.Inbox(id)
			return &Case{What: fmt.Sprintf("%s has failed for %s, with %s waiting: %s", name, about(lasted), counted(state.Count(), "message"), trouble.Cause), Resource: resource}
		})
	}
}

func (e *examination) backlogs() {
	for _, b := range e.Leader.Mailboxes.Backlogs() {
		if who, ok := e.Home.Holder(b.Mailbox); ok && who.DeadLetters {
			e.result.DeadLetters += b.Count
			e.find(deadLetters, who, b.Count, " has %s", counted(b.Count, "dead letter"))
		} else if ok {
			e.backlog(who, b)
		}
	}
}

func (e *examination) backlog(who losses.Loser, b mailbox.Backlog) {
	var age time.Duration
	if oldest := e.Home.WaitOf(b.Mailbox).OldestAt; !oldest.IsZero() {
		age = e.now.Sub(oldest)
	}
	e.result.Backlog, e.result.OldestMs = e.result.Backlog+b.Count, max(e.result.OldestMs, age.Milliseconds())
	if _, explained := e.failing[who.Name]; explained || !e.old(age, oldForConsumer) {
		return
	}
	e.findings.consider(oldBacklog, age.Milliseconds(), func() *Case {
		name, resource := e.nameOf(who)
		c := &Case{What: fmt.Sprintf("%s has %s waiting, the oldest for %s", name, counted(b.Count, "message"), about(age)), Resource: resource}
		if s, _ := e.Home.Subscription(overseer, who.Name); s.GetPaused() {
			c.Advice = "it is paused: resume it, or delete it if nobody needs it"
		}
		return c
	})
}

func (e *examination) quietPublishers() {
	for _, s := range *e.quiet.Load() {
		lasted := e.now.Sub(s.since())
		e.findings.consider(PublisherQuiet, lasted.Milliseconds(), func() *Case {
			name := cmp.Or(discreet(s.Address), "of the registration "+s.Registration)
			return &Case{What: fmt.Sprintf("the publisher %s has sent nothing for %s", name, about(lasted)), Resource: "/registrations/" + s.Registration}
		})
	}
}
