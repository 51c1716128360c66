package push

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/belfry-mq/belfry/store/mailbox"
)

// smallBytes is what a request may carry without drawing on a pool's bytes.
const smallBytes = 16 << 10

var errInTheWay = errors.New("no reply yet, and other consumers were waiting for the room")

// pool bounds the requests that are under way, and the memory that they take.
type pool struct{ requests, bytes *share }

// newPool returns a pool that cuts off its requests if none has ended for as
// long as patience, while others wait.
func newPool(requests, bytes int64, patience time.Duration) *pool {
	return &pool{newShare(requests, patience), newShare(bytes, patience)}
}

// claim is one request's part of a pool. The request must end with ctx.
type claim struct {
	ctx    context.Context
	cutOff context.CancelCauseFunc
	pool   *pool
}

func (p *pool) newClaim(ctx context.Context) *claim {
	ctx, cutOff := context.WithCancelCause(ctx)
	return &claim{ctx, cutOff, p}
}

// acquire makes room for items, whose size is given, unless waiting ends first.
// If memory is short it makes room for only the first few, and returns those.
func (c *claim) acquire(waiting context.Context, items []mailbox.Waiting, size int64) ([]mailbox.Waiting, error) {
	if size > smallBytes && !c.pool.bytes.try(c, size) {
		if items, size = shorten(items); size > smallBytes {
			if err := c.pool.bytes.wait(waiting, c, size); err != nil {
				return nil, err
			}
		}
	}
	return items, c.pool.requests.wait(waiting, c, 1)
}

func (c *claim) release() {
	c.cutOff(nil)
	c.pool.requests.release(c)
	c.pool.bytes.release(c)
}

// shorten returns the first item, and as many more as keep the request small.
func shorten(items []mailbox.Waiting) (_ []mailbox.Waiting, size int64) {
	for i, item := range items {
		if i > 0 && size+item.Size() > smallBytes {
			return items[:i], size
		}
		size += item.Size()
	}
	return items, size
}

// share is a semaphore that knows who holds it.
type share struct {
	room     *semaphore.Weighted
	size     int64
	patience time.Duration

	mu      sync.Mutex
	holders map[*claim]int64
	moved   time.Time // when the holders last changed
}

func newShare(size int64, patience time.Duration) *share {
	return &share{room: semaphore.NewWeighted(size), size: size, patience: patience, holders: map[*claim]int64{}}
}

func (s *share) try(c *claim, n int64) bool {
	ok := s.room.TryAcquire(n)
	if ok {
		s.hold(c, n)
	}
	return ok
}

func (s *share) wait(ctx context.Context, c *claim, n int64) error {
	if n = min(n, s.size); s.try(c, n) {
		return nil
	}
	acquired := make(chan error, 1)
	go func() { acquired <- s.room.Acquire(ctx, n) }()
	for {
		select {
		case err := <-acquired:
			if err == nil {
				s.hold(c, n)
			}
			return err
		case <-time.After(s.patience):
			s.unblock()
		}
	}
}

func (s *share) unblock() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.moved) >= s.patience {
		s.moved = time.Now()
		for c := range s.holders {
			c.cutOff(errInTheWay)
		}
	}
}

func (s *share) hold(c *claim, n int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holders[c], s.moved = n, time.Now()
}

func (s *share) release(c *claim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n, ok := s.holders[c]; ok {
		delete(s.holders, c)
		s.moved = time.Now()
		s.room.Release(n)
	}
}
