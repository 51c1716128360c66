// Package push drains the mailboxes of push subscriptions: it POSTs their
// messages to their consumers, in order, until each is taken or rejected.
package push

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn/chores"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// Config is what pushing needs of its node.
type Config struct {
	Client  *outbound.Client
	Backoff retry.Backoff
	// Jitter returns a random number in [0, 1).
	Jitter   func() float64
	Random   func(n int) []byte
	Requests *prometheus.CounterVec // from NewCounter
	Log      *slog.Logger
}

// NewCounter returns the metric that counts pushes.
func NewCounter() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "push_requests_total", Help: "Requests to consumers, by outcome: taken, rejected or failed.",
	}, []string{"outcome"})
}

// Pushers has a pusher for each subscription with something to deliver. Only a
// pusher whose turn it is has a goroutine.
type Pushers struct {
	config Config
	home   *home.Home
	// Consumers whose last request failed draw on a pool of their own, so that
	// however many of them hang, they take nothing from the others.
	healthy, failing *pool

	// No request begins after term ends, and none goes on after its grace.
	term *chores.Group

	mu     sync.Mutex
	active map[string]*pusher
	// unresolved has the trouble of those that ran out of messages while they were failing.
	unresolved map[string]Trouble
	logs       logLimit
	// parting counts the sequences that are being terminated.
	parting int

	// listeners has the channels of those that wait for acknowledgements, by the ids in their addresses.
	listeners sync.Map
	observers observers
}

// New returns the pushers of a home.
func New(h *home.Home, config Config) *Pushers {
	return &Pushers{
		config: config, term: chores.New(), home: h, active: map[string]*pusher{}, unresolved: map[string]Trouble{},
		healthy: newPool(4096, 256<<20, 32, time.Second, h.Weights), failing: newPool(1024, 64<<20, 8, 2*config.Client.Timeout, h.Weights),
	}
}

// Wake implements home.Pushers.
func (ps *Pushers) Wake(subscription string, in mailbox.ID) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p := ps.active[subscription]; p != nil {
		select {
		case p.woken <- struct{}{}:
		default:
		}
		if p.mailbox = in; p.ticket != nil && ps.urgency(p) < p.ticket.lane {
			ps.queue(p)
		}
	} else if ps.term.Err() == nil {
		p = &pusher{Pushers: ps, id: subscription, mailbox: in, woken: make(chan struct{}, 1), pace: newPace()}
		p.trouble = ps.unresolved[subscription]
		p.pace.failures = p.trouble.Failures
		delete(ps.unresolved, subscription)
		ps.active[subscription] = p
		ps.queue(p)
	}
}

// ticket is a pusher's place in a pool. It gets another when a more urgent message comes, and only its latest counts.
type ticket struct{ lane sched.Lane }

// urgency returns the lane of a pusher's most urgent message.
func (ps *Pushers) urgency(p *pusher) sched.Lane {
	return ps.home.Waiting(p.mailbox).With(sched.Lanes - 1).First()
}

// queue has a pusher run in its turn. The caller holds ps.mu.
func (ps *Pushers) queue(p *pusher) {
	if ps.term.Err() != nil {
		return
	}
	t, pool := &ticket{ps.urgency(p)}, p.pool()
	p.ticket = t
	first := pool.add(t.lane, func(c *claim) {
		if ps.redeem(p, t) {
			p.run(c)
		}
	})
	if first {
		ps.term.Go(func() { pool.serve(ps.term) })
	}
}

func (ps *Pushers) redeem(p *pusher, t *ticket) bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p.ticket != t {
		return false
	}
	p.ticket = nil
	p.startAfresh()
	return true
}

// startAfresh reports whether the pusher was forgotten, and makes it as new if so.
// The caller has its turn, and holds Pushers.mu.
func (p *pusher) startAfresh() bool {
	if !p.forgotten.Swap(false) {
		return false
	}
	p.pace, p.chosen = newPace(), nil
	return true
}

// Forget implements home.Pushers. A request under way goes on, but counts only if it is taken.
func (ps *Pushers) Forget(subscription string) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	delete(ps.unresolved, subscription)
	switch p := ps.active[subscription]; {
	case p == nil:
	case p.resting != nil && p.resting.Stop():
		delete(ps.active, subscription)
	default:
		p.trouble = Trouble{}
		p.forgotten.Store(true)
	}
}

// Trouble is why a subscription is not delivering.
type Trouble struct {
	Failures int // in a row
	Cause    string
	// Since is when the first of those was. NextTry is zero while a request is under way or due, or nothing waits.
	Since, NextTry time.Time
}

// Failing returns the trouble of each subscription that has some.
func (ps *Pushers) Failing() map[string]Trouble {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	failing := maps.Clone(ps.unresolved)
	for id, p := range ps.active {
		if p.trouble.Failures > 0 {
			failing[id] = p.trouble
		}
	}
	return failing
}

// Trouble returns that of a subscription, which is zero if all is well.
func (ps *Pushers) Trouble(subscription string) Trouble {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p := ps.active[subscription]; p != nil {
		return p.trouble
	}
	return ps.unresolved[subscription]
}

// Stop gives the requests under way some grace, since each that is cut off
// will be a repeat, and returns when all have ended.
func (ps *Pushers) Stop(grace time.Duration) {
	ps.term.StopWithin(grace)
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range ps.active {
		if p.resting != nil {
			p.resting.Stop()
		}
	}
}

// endTurn ends a pusher, unless it has more to do or was woken since it last looked.
func (ps *Pushers) endTurn(p *pusher, more bool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p.startAfresh() || more || len(p.woken) > 0 {
		ps.queue(p)
		return
	}
	delete(ps.active, p.id)
	if p.trouble.Failures > 0 {
		ps.unresolved[p.id] = p.trouble
	}
}

// rest runs a pusher again after a delay.
func (ps *Pushers) rest(p *pusher, delay time.Duration) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.term.Err() != nil {
		return
	} else if p.startAfresh() {
		ps.queue(p)
		return
	}
	p.trouble.NextTry = ps.home.Now().Add(delay)
	p.resting = time.AfterFunc(delay, func() {
		ps.mu.Lock()
		defer ps.mu.Unlock()
		p.resting, p.trouble.NextTry = nil, time.Time{}
		ps.queue(p)
	})
}

func (ps *Pushers) setTrouble(p *pusher, trouble Trouble) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p.forgotten.Load() {
		return
	} else if trouble.Failures > 0 {
		trouble.Since = cmp.Or(p.trouble.Since, ps.home.Now())
	}
	p.trouble = trouble
}

// When a host with thousands of subscriptions goes down, each has the same to say.
const logRound, logsPerRound = 10 * time.Second, 100

type logLimit struct {
	since time.Time
	count int
}

func (ps *Pushers) log(level slog.Level, message string, args ...any) {
	ps.mu.Lock()
	if time.Since(ps.logs.since) > logRound {
		ps.logs = logLimit{since: time.Now()}
	}
	ps.logs.count++
	count := ps.logs.count
	ps.mu.Unlock()
	if count <= logsPerRound {
		ps.config.Log.Log(context.Background(), level, message, args...)
	} else if count == logsPerRound+1 {
		ps.config.Log.Warn("more is happening to deliveries than is logged: see /api/v1/subscriptions")
	}
}
