// Package replay reads the homes' archives in the order of time: for searches, and for subscriptions that
// begin in the past. It also puts a live subscription's messages in that order, within a window, and gives
// an ONVIF subscription the state of its properties.
package replay

import (
	"cmp"
	"log/slog"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn/chores"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// Config is what a home's replays need of their node.
type Config struct {
	Name string // the home's
	Node *overlay.Node
	Log  *slog.Logger
}

// Replays are those of one home, for one term of leadership.
type Replays struct {
	config Config
	home   *home.Home
	shard  *shard.Leader
	// copying bounds the replays that hold pages in memory.
	copying chan struct{}

	term *chores.Group

	mu sync.Mutex
	// workers has one for each subscription whose intake has work, from Start on.
	workers map[string]*worker
}

type worker struct {
	woken bool
	// obstacle says what the replay is waiting for.
	obstacle string
}

const maxCopying = 16

// New returns replays that can be woken. Call Start when their home is open.
func New(config Config) *Replays {
	return &Replays{config: config, copying: make(chan struct{}, maxCopying), term: chores.New()}
}

// Start must come before the home's own.
func (r *Replays) Start(h *home.Home, leader *shard.Leader) (stop func()) {
	r.mu.Lock()
	r.home, r.shard, r.workers = h, leader, map[string]*worker{}
	r.mu.Unlock()
	r.term.OnStop(r.config.Node.Offer(r.config.Name, service, peer.Answering(r.answer)))
	return r.term.Stop
}

// Resume takes up what an earlier leader has left. It must come after the home's Start.
func (r *Replays) Resume() {
	for _, id := range r.home.Detoured() {
		r.Wake(id)
	}
}

// Wake says that a subscription's intake may have work.
func (r *Replays) Wake(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w := r.workers[id]; w != nil {
		w.woken = true
	} else if r.workers != nil && r.term.Go(func() { r.run(id) }) {
		r.workers[id] = new(worker)
	}
}

var backoff = retry.Backoff{First: 20 * time.Millisecond, Max: time.Second}

func (r *Replays) run(id string) {
	for failures := 0; r.term.Err() == nil; {
		var pause time.Duration
		s, err := r.home.Subscription(access.Overseeing(home.AsBroker), id)
		switch {
		case err != nil:
			err = nil
		case s.Sync.GetHolding():
			pause, err = time.Nanosecond, r.synchronize(s)
		case s.Replaying():
			pause, err = time.Nanosecond, r.advance(s)
		case s.Terms.ReorderMs > 0:
			pause, err = r.reorder(s)
		}
		if s.GetSync() != nil && !s.Sync.Holding && err == nil {
			pause, err = min(cmp.Or(pause, lookAgain), lookAgain), r.catchUp(s)
		}
		if failures++; err == nil {
			failures = 0
		} else {
			pause = backoff.Delay(failures, 1)
		}
		if !r.goesOn(id, pause > 0, err) {
			return
		}
		_ = retry.Wait(r.term, pause) // or the loop ends
	}
}

func (r *Replays) goesOn(id string, more bool, obstacle error) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	w := r.workers[id]
	if !more && !w.woken {
		delete(r.workers, id)
		return false
	}
	if *w = (worker{}); obstacle != nil {
		w.obstacle = obstacle.Error()
	}
	return true
}

// Obstacle says why a subscription's replay is not getting on, if it is not.
func (r *Replays) Obstacle(id string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w := r.workers[id]; w != nil {
		return w.obstacle
	}
	return ""
}
