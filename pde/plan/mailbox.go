package plan

import (
	"context"
	"math"
	"math/bits"
	"math/rand/v2"
	"time"

	"github.com/belfry-mq/belfry/pde/sched"
)

// mailbox is one run of a scenario. Times are in seconds.
type mailbox struct {
	Scenario
	random *rand.Rand

	scheduler sched.Scheduler
	stint     sched.Stint
	weights   *sched.Weights
	slack     time.Duration

	now   float64
	lanes []lane
	// endless has the lanes that always have a message to send. Nothing is kept or counted for them.
	endless sched.Set
	// stored has the other lanes in which something waits, and count is how much.
	stored sched.Set
	count  int

	// batch is the request under way, which will be answered after took, at answerAt.
	batch          []message
	took, answerAt float64

	// messages counts those that have appeared since the tallies began, and length is how many will.
	messages, length int
	requests, sent   int
}

type lane struct {
	tally
	deadline, lifetime float64
	nextArrival        float64
	// waiting has the times of publication, the oldest first.
	waiting []float64
}

type message struct {
	lane      sched.Lane
	published float64
}

var never = math.Inf(1)

// simulate runs a scenario, and returns the mailbox with its tallies. They are cut short if ctx ends.
func (s Scenario) simulate(ctx context.Context, o overload, messages int) *mailbox {
	classes := s.schedule()
	m := &mailbox{
		Scenario: s, random: rand.New(rand.NewPCG(s.Seed, 0)), weights: classes.Weights(), slack: classes.Slack(),
		lanes: make([]lane, len(s.Classes)), endless: o.growing, answerAt: never,
	}
	for i, class := range s.Classes {
		l := &m.lanes[i]
		l.deadline, l.lifetime, l.nextArrival = orNever(class.Deadline), orNever(class.Lifetime), never
		if class.Arrival > 0 && !m.endless.Has(sched.Lane(i)) {
			l.nextArrival = m.random.Float64() / class.Arrival // or regular arrivals would all come at once
		}
	}
	m.run(ctx, messages/20+o.warmUp)
	m.run(ctx, messages)
	return m
}

func orNever(d time.Duration) float64 {
	if d <= 0 {
		return never
	}
	return d.Seconds()
}

// run begins the tallies anew, and goes on for so many messages.
func (m *mailbox) run(ctx context.Context, length int) {
	m.messages, m.length, m.requests, m.sent = 0, length, 0, 0
	for i := range m.lanes {
		m.lanes[i].tally = tally{}
	}
	for step := 0; m.messages < length && (step%4096 != 0 || ctx.Err() == nil); step++ {
		if len(m.batch) == 0 {
			m.send()
		}
		first := 0
		for i := range m.lanes {
			if m.lanes[i].nextArrival < m.lanes[first].nextArrival {
				first = i
			}
		}
		if m.lanes[first].nextArrival < m.answerAt {
			m.arrive(sched.Lane(first))
		} else {
			m.answer()
		}
	}
}

func (m *mailbox) arrive(i sched.Lane) {
	l := &m.lanes[i]
	if m.now = l.nextArrival; len(m.batch) == 0 {
		m.resetClock()
		m.scheduler = sched.Scheduler{} // the pusher has ended, and a new one begins
	}
	gap := 1.0
	if !m.Regular {
		gap = m.random.ExpFloat64()
	}
	l.nextArrival += gap / m.Classes[i].Arrival
	l.waiting, m.stored = append(l.waiting, m.now), m.stored.With(i)
	m.count++
	m.messages++
	if m.Room > 0 && m.count > m.Room {
		if m.expire(); m.count > m.Room {
			m.lose(sched.Lane(bits.Len16(uint16(m.stored)) - 1))
		}
	}
}

// resetClock makes now 0 while the mailbox is empty, so that short delays keep their digits after long pauses.
func (m *mailbox) resetClock() {
	for i := range m.lanes {
		m.lanes[i].nextArrival -= m.now
	}
	m.now = 0
}

func (m *mailbox) expire() {
	for i := range m.stored.All() {
		for l := &m.lanes[i]; len(l.waiting) > 0 && m.now-l.waiting[0] > l.lifetime; {
			m.lose(i)
		}
	}
}

func (m *mailbox) lose(i sched.Lane) {
	m.take(i)
	m.lanes[i].lost++
}

// take removes the oldest message of a lane, and returns when it was published.
func (m *mailbox) take(i sched.Lane) float64 {
	l := &m.lanes[i]
	published := l.waiting[0]
	if len(l.waiting) == 1 {
		l.waiting, m.stored = l.waiting[:0], m.stored.Without(i) // which keeps the array
	} else {
		l.waiting = l.waiting[1:]
	}
	m.count--
	return published
}

// send begins a request, if anything waits.
func (m *mailbox) send() {
	m.expire()
	m.took = m.Overhead
	contended := (m.stored | m.endless).Len() > 1
	for limit := m.stint.Limit(m.slack, m.Batch); len(m.batch) < limit && m.stored|m.endless != 0; {
		next := message{lane: (m.stored | m.endless).First()}
		if contended { // as in the broker, a lane that is alone is not charged
			next.lane = m.scheduler.Next(m.weights, m.stored|m.endless)
			m.scheduler.Charge(next.lane, sched.Cost(0))
		}
		if m.endless.Has(next.lane) {
			m.messages++
		} else {
			next.published = m.take(next.lane)
		}
		m.batch = append(m.batch, next)
		m.took += m.Times.message(m.random) / m.Classes[next.lane].Service
	}
	if len(m.batch) > 0 {
		m.took *= m.Times.request(m.random)
		m.answerAt = m.now + m.took
	}
}

func (m *mailbox) answer() {
	const longest = 1e9 // seconds that a Duration can hold
	m.now, m.answerAt = m.answerAt, never
	m.stint.Took(m.slack, len(m.batch), time.Duration(min(m.took, longest)*float64(time.Second)))
	part := m.messages * parts / m.length
	for _, sent := range m.batch {
		if l := &m.lanes[sent.lane]; !m.endless.Has(sent.lane) {
			l.deliver(m.Transit+m.now-sent.published, l.deadline, part)
		}
	}
	m.requests++
	m.sent += len(m.batch)
	m.batch = m.batch[:0]
}

// cost returns the consumer's time for a message of a class, with its part of the overhead of this run's requests.
func (m *mailbox) cost(class Class) float64 {
	return 1/class.Service + m.Overhead*float64(max(m.requests, 1))/float64(max(m.sent, 1))
}
