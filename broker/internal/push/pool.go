package push

import (
	"context"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn/chores"
)

// smallBytes is what a request may carry without drawing on a pool's bytes.
const smallBytes = 16 << 10

// startTime is how long a pusher is taken to use the processor, before it waits for the network.
const startTime = 10 * time.Millisecond

// pool gives pushers their turns. It bounds how many run and the memory of their
// requests, and starts only a few at a time: a message to many thousands of
// subscriptions would otherwise leave the publishers no processor.
type pool struct {
	turns, bytes *share
	starting     chan struct{}

	weights func() *sched.Weights

	mu    sync.Mutex
	queue sched.Queue[func(*claim)] // the next stays in it until it has started
}

func newPool(turns, bytes int64, starting int, patience time.Duration, weights func() *sched.Weights) *pool {
	return &pool{turns: newShare(turns, patience), bytes: newShare(bytes, patience), starting: make(chan struct{}, starting), weights: weights}
}

// add queues a turn, and reports whether serve must be started for it.
func (p *pool) add(lane sched.Lane, turn func(*claim)) (first bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queue.Push(lane, sched.Quantum, turn)
	return p.queue.Len() == 1
}

// crowded reports whether anybody is waiting for a turn.
func (p *pool) crowded() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.queue.Len() > 0
}

// serve starts turns until the queue is empty, or the term ends.
func (p *pool) serve(term *chores.Group) {
	for more := true; more; {
		c := p.newClaim(term.Lingering)
		if p.turns.wait(term, c, 1) != nil || term.Err() != nil {
			c.release()
			return
		}
		p.starting <- struct{}{}
		p.mu.Lock()
		turn := p.queue.Pop(p.weights())
		more = p.queue.Len() > 0
		p.mu.Unlock()
		begun := term.Go(func() {
			started := sync.OnceFunc(func() { <-p.starting })
			defer started()
			defer time.AfterFunc(startTime, started).Stop()
			defer c.release()
			turn(c)
		})
		if !begun {
			<-p.starting
			c.release()
			return
		}
	}
}

// claim is one turn's part of a pool. Its requests must end with ctx.
type claim struct {
	ctx    context.Context
	cutOff context.CancelCauseFunc
	pool   *pool
}

func (p *pool) newClaim(ctx context.Context) *claim {
	ctx, cutOff := context.WithCancelCause(ctx)
	return &claim{ctx, cutOff, p}
}

// load makes room for items, whose size is given, unless waiting ends first. If
// memory is short it makes room for only the first few, and returns those, unless they must stay whole.
func (c *claim) load(waiting context.Context, items []mailbox.Waiting, size int64, whole bool) ([]mailbox.Waiting, error) {
	if size <= smallBytes || c.pool.bytes.try(c, size) {
		return items, nil
	}
	if !whole {
		items, size = shorten(items)
	}
	if size <= smallBytes {
		return items, nil
	}
	return items, c.pool.bytes.wait(waiting, c, size)
}

func (c *claim) unload() { c.pool.bytes.release(c) }

func (c *claim) release() {
	c.cutOff(nil)
	c.unload()
	c.pool.turns.release(c)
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
