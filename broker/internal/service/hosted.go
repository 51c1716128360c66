package service

import (
	"cmp"
	"math"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn/services"
)

// hosted is an instance at its own home. Its lease and its figures are only in memory, so a
// heartbeat costs no write, and a new leader starts the clock anew.
type hosted struct {
	*Services
	id, service string
	timer       *time.Timer
	// tending is held for a round of its chores.
	tending sync.Mutex
	// depositing is shared to put a call in its mailbox, and held to close that.
	depositing sync.RWMutex
	closed     bool

	mu sync.Mutex
	// posted is its notice, which is replaced and never changed.
	posted *Instance
	gone   bool
	// renewedAt is when its lease began. A probe is due at probeAt, and all have failed since downAt.
	renewedAt, probeAt, downAt time.Time
	trip                       time.Duration
	lastError                  string

	calls, failures int64
	inFlight        int
	rate, volume    meter
	took            time.Duration
	usage           services.Usage
	// outside counts the requests that it had in flight at its last heartbeat, and that we had not sent.
	outside int
}

// host puts a record in force. Its chores have yet to be started.
func (s *Services) host(record *Instance) *hosted {
	s.mu.Lock()
	i := s.hosted[record.Id]
	if i == nil {
		i = &hosted{Services: s, id: record.Id, service: record.Service, posted: record}
		i.timer = s.term.After(math.MaxInt64, i.tend)
		s.hosted[record.Id] = i
	}
	s.mu.Unlock()
	i.mu.Lock()
	defer i.mu.Unlock()
	i.renewedAt, i.probeAt, i.downAt = time.Now(), time.Time{}, time.Time{}
	i.announce(record)
	return i
}

func (s *Services) find(id string) *hosted {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hosted[id]
}

func (s *Services) hostedOf(service string) (all []*hosted) {
	for _, e := range s.directory.instances(service) {
		if i := s.find(e.Id); i != nil {
			all = append(all, i)
		}
	}
	return all
}

func (i *hosted) record() *Instance {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.posted
}

// announce tells all homes. The caller holds i.mu.
func (i *hosted) announce(notice *Instance) {
	i.posted = notice
	i.directory.putInstance(notice)
	i.home.Exchange.Bulletin.Set(notice.noticeKey(), store.Encode(notice), true)
}

// postHealth is called with i.mu held.
func (i *hosted) postHealth(health *Health) {
	if !i.gone && !proto.Equal(health, cmp.Or(i.posted.Health, new(Health))) {
		notice := proto.CloneOf(i.posted)
		notice.Health = health
		i.announce(notice)
	}
}

// timingLasts is how long after an instance's last call the homes still know how long that took.
const timingLasts = time.Minute

// postTiming tells the homes only of a large change, since each notice is a commit at all. The caller holds i.mu.
func (i *hosted) postTiming() {
	const noiseMs = 10
	posted, took := i.posted.Health.GetTookMs(), max(1, i.took.Milliseconds())
	if posted == 0 || max(posted, took) > noiseMs+min(posted, took)*3/2 {
		health := proto.CloneOf(cmp.Or(i.posted.Health, new(Health)))
		health.TookMs = took
		i.postHealth(health)
	}
}

func (i *hosted) retire() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.gone = true
	i.timer.Stop()
	i.directory.removeInstance(i.posted)
	i.home.Exchange.Bulletin.Set(i.posted.noticeKey(), nil, false)
}

// meter follows a rate, and forgets within some seconds.
type meter struct {
	perSecond float64
	at        time.Time
}

const meterMemory = 5 * time.Second

// fading is how much is left of a figure after some time.
func fading(age time.Duration) float64 { return math.Exp(-age.Seconds() / meterMemory.Seconds()) }

func (m *meter) read(now time.Time) float64 { return m.perSecond * fading(now.Sub(m.at)) }

func (m *meter) add(now time.Time, amount float64) {
	m.perSecond, m.at = m.read(now)+amount/meterMemory.Seconds(), now
}

// blend returns a running mean, after one more time.
func blend(mean, next time.Duration) time.Duration {
	if mean == 0 {
		return next
	}
	return mean + (next-mean)/4
}

// report is called with i.mu held.
func (i *hosted) report(now time.Time) *Report {
	return &Report{
		InFlight: float64(i.inFlight + i.outside), Rate: i.rate.read(now), Volume: i.volume.read(now), Load: i.usage.Load, Cores: float64(i.usage.Cores),
	}
}

func (i *hosted) figures() (figures *services.Figures, lastError string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	now, round := time.Now(), func(x float64) float64 { return math.Round(x*100) / 100 }
	return &services.Figures{
		Calls: i.calls, Failures: i.failures, InFlight: i.inFlight, Reported: i.usage,
		CallsPerSecond: round(i.rate.read(now)), BytesPerSecond: math.Round(i.volume.read(now)),
		CallMs: round(i.took.Seconds() * 1000), RoundTripMs: round(i.trip.Seconds() * 1000),
	}, i.lastError
}
