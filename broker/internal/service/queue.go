package service

import (
	"context"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// A call that nobody waits for on its connection waits at the caller's home, which can take it
// even while the service's site is cut off. Each Choice has a PullPoint of its own, so that
// calls for which there is no instance hold up no others.
const queuePrefix = "calls:"

var queueBackoff = retry.Backoff{First: 50 * time.Millisecond, Max: 5 * time.Second}

const maxKeyBytes = 256

func (j *journey) enqueue(ctx context.Context) error {
	name, key := j.contract.name, j.header.Get("Idempotency-Key")
	if id := j.choice.Instance; id != "" {
		j.sweepFor(name, id)
		j.pinning.RLock()
		defer j.pinning.RUnlock()
		if j.directory.instance(name, id) == nil {
			return j.nobody().fault("the service " + name)
		}
	}
	if len(key) > maxKeyBytes {
		return wsn.Faultf("the Idempotency-Key is longer than %d bytes", maxKeyBytes)
	}
	id, err := j.home.OwnPullPoint(queuePrefix+name+j.choice.Query(), false)
	if err != nil {
		return err
	}
	p := j.packet(soap.Header{})
	parcel := services.Parcel{ID: j.id, Header: p.header(), Body: p.Body}
	if j.compressed {
		parcel.Roles = compressRole
	}
	m := wsn.Message{Topic: access.ServiceTopic(name, access.Calls), Payload: parcel.Payload()}
	if key != "" {
		m.Key = queuePrefix + name + " " + key
	}
	return j.home.Deposit(ctx, home.Deposit{Message: m, PullPoint: id}, nil)
}

// sweepFor removes the empty queues of instances that have gone, when one is first asked for by its id. So they do not pile up.
func (s *Services) sweepFor(service, id string) {
	if e := s.directory.instance(service, id); e == nil || e.standing.pinned.Swap(true) {
		return
	}
	s.pinning.Lock()
	defer s.pinning.Unlock()
	for _, p := range s.pullPointsOf(service) {
		_, choice := queueNamed(p.Name)
		state := s.home.Mailbox(p.Mailbox)
		if choice.Instance != "" && s.directory.instance(service, choice.Instance) == nil && state.Count()+s.home.Mailbox(state.GetDeadLetters()).Count() == 0 {
			_ = s.destroy(p.ID) // or the term is over
		}
	}
}

func queueNamed(name string) (service string, choice Choice) {
	service, query, _ := strings.Cut(strings.TrimPrefix(name, queuePrefix), "?")
	values, _ := url.ParseQuery(query) // as enqueue has written it
	choice, _ = ChoiceIn(values)
	return service, choice
}

func (s *Services) pullPointsOf(service string) []home.Own {
	return slices.DeleteFunc(s.home.OwnPullPoints(), func(p home.Own) bool {
		name, _, _ := strings.Cut(p.Name, "?")
		return name != queuePrefix+service && name != archiveRole+":"+service
	})
}

// queue drains one of those PullPoints. It exists only while that has calls.
type queue struct {
	*Services
	home.Own
	service string
	choice  Choice
	// woken says that there are more calls, or that one has ended.
	woken  chan struct{}
	shares sched.Scheduler

	mu sync.Mutex
	// busy has the sizes of the calls that are under way.
	busy map[mailbox.Position]int64
	// failures counts the tries in a row that have settled nothing, and broken those of each call that may have been executed.
	failures  int
	broken    map[mailbox.Position]int
	restUntil time.Time
}

// Wake implements home.Feature.
func (s *Services) Wake(p home.Own) {
	if !strings.HasPrefix(p.Name, queuePrefix) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if q := s.queues[p.ID]; q != nil {
		q.wake()
	} else if s.term.Err() == nil {
		q = &queue{Services: s, Own: p, woken: make(chan struct{}, 1), busy: map[mailbox.Position]int64{}, broken: map[mailbox.Position]int{}}
		q.service, q.choice = queueNamed(p.Name)
		s.queues[p.ID] = q
		s.term.Go(q.run)
	}
}

func (q *queue) wake() {
	select {
	case q.woken <- struct{}{}:
	default:
	}
}

// lookEvery is how soon a queue notices what no notice tells, such as a site that is back.
const lookEvery = time.Second

func (q *queue) run() {
	for {
		changed := q.directory.changed.Next()
		pause := q.dispatch()
		if q.finished() {
			return
		}
		select {
		case <-q.woken:
		case <-changed:
		case <-time.After(pause):
		case <-q.term.Done():
			return
		}
	}
}

// finished also forgets the queue, in one step with Wake.
func (q *queue) finished() bool {
	q.mu.Lock()
	busy := len(q.busy)
	q.mu.Unlock()
	if busy > 0 || q.home.Mailbox(q.Mailbox).Count() > 0 {
		return false
	}
	q.Services.mu.Lock()
	defer q.Services.mu.Unlock()
	if len(q.woken) > 0 {
		return false
	}
	delete(q.queues, q.ID)
	return true
}

// dispatch starts as many calls as may be under way, and says when to look again.
func (q *queue) dispatch() time.Duration {
	c := q.directory.contract(q.service)
	q.mu.Lock()
	defer q.mu.Unlock()
	if rest := time.Until(q.restUntil); rest > 0 {
		return rest
	} else if c == nil || len(q.busy) >= c.parallel() || len(q.view().live(q.service, q.choice)) == 0 {
		return lookEvery
	}
	room := q.config.MaxReplyBytes
	for _, size := range q.busy {
		room -= size
	}
	if room <= 0 {
		return lookEvery
	}
	query := mailbox.Query{MaxCount: c.parallel() - len(q.busy), MaxBytes: room, Skip: func(at mailbox.Position) bool { return q.busy[at] > 0 }}
	for _, item := range q.shard.Choose(q.Mailbox, query, &q.shares) {
		done, err := q.config.Work.begin()
		if err != nil {
			break
		}
		q.busy[item.Position] = max(1, item.Size())
		go func() {
			defer done()
			q.ended(item.Position, q.carry(c, item))
		}()
	}
	return lookEvery
}

// ended takes the result of a call that is to be tried again, or else nil.
func (q *queue) ended(at mailbox.Position, again *Result) {
	defer q.wake()
	q.mu.Lock()
	defer q.mu.Unlock()
	if delete(q.busy, at); again == nil {
		q.failures = 0
		delete(q.broken, at)
	} else if now := time.Now(); now.After(q.restUntil) {
		q.failures++
		q.restUntil = now.Add(max(queueBackoff.Delay(q.failures, rand.Float64()), millis(again.RestMs)))
	}
}
