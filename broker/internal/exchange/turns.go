package exchange

import (
	"sync"

	"github.com/belfry-mq/belfry/broker/internal/signal"
	"github.com/belfry-mq/belfry/pde/sched"
)

// turns shares a link between the lanes that are behind, which have more than one
// batch to send. A lane that keeps up takes no turn, and so never waits for one.
type turns struct {
	mu        sync.Mutex
	scheduler sched.Scheduler
	behind    sched.Set
	// next is the lane whose turn it was last found to be, and moved is raised when that may have changed.
	next  sched.Lane
	moved signal.Signal
}

// take returns nil if a lane may send so many bytes now, or else a channel that is closed when it should ask again.
func (t *turns) take(lane sched.Lane, bytes int64, weights *sched.Weights) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.behind = t.behind.With(lane)
	if next := t.scheduler.Next(weights, t.behind); next != t.next { // as after a change of weights, while that lane sleeps
		t.next = next
		t.moved.Raise()
	}
	if t.next != lane {
		return t.moved.Next()
	}
	t.scheduler.Charge(lane, bytes)
	t.moved.Raise()
	return nil
}

func (t *turns) leave(lane sched.Lane) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.behind.Has(lane) {
		t.behind = t.behind.Without(lane)
		t.moved.Raise()
	}
}
