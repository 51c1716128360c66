package push

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

var errInTheWay = errors.New("no reply yet, and other consumers were waiting for the room")

// share is a semaphore that cuts off its holders if none has let go for as long
// as patience, while somebody waits.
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
