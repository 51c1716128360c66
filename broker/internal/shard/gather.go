package shard

import (
	"runtime"
	"time"
)

const (
	// gatherRounds is how often the proposer lets runnable goroutines go first.
	gatherRounds = 4
	// A crowd begins with so many publishers, and is awaited no longer than this.
	leastCrowd, longestWait = 4, 10 * time.Millisecond
)

// crowd follows the requests that bring messages. Publishers who wait for each reply fall into groups that
// take turns, each arriving while the other's entry is synced. A short wait for those who have just
// been answered puts them all into one entry, and so halves the syncs.
type crowd struct {
	// These count the requests in the queue, and in the entry under way.
	queued, aboard int
	queuedBytes    int64
	// So many are expected in the queue, until a time.
	expected int
	until    time.Time
}

func (c *crowd) come(bytes int64) { c.queued, c.queuedBytes = c.queued+1, c.queuedBytes+bytes }

func (c *crowd) board(bytes int64) {
	c.queued, c.queuedBytes, c.aboard = c.queued-1, c.queuedBytes-bytes, c.aboard+1
}

// release is told of an entry's commit. The wait is no longer than that took, in case nobody comes back.
func (c *crowd) release(began, ended time.Time) {
	if c.aboard > 0 {
		c.expected, c.aboard = c.queued+c.aboard, 0
		c.until = ended.Add(min(ended.Sub(began), longestWait))
	}
}

// short reports whether it is worth waiting for more, while there is time.
func (c *crowd) short() bool {
	return c.expected >= leastCrowd && c.queued < c.expected && c.queuedBytes < entryBytes/2
}

// expects is called with p.mu held.
func (p *proposer) expects() bool { return p.crowd.short() && !p.urgent && !p.closed }

// gather lets more requests join the entry. The caller holds p.mu.
func (p *proposer) gather() {
	for wait := time.Until(p.crowd.until); wait > 0 && p.expects(); wait = time.Until(p.crowd.until) {
		p.reveille.Reset(wait)
		p.arrived.Wait()
		p.reveille.Stop()
	}
	// The scheduler runs a woken goroutine next, so each request that has already arrived
	// would get a sync of its own. On an idle node this costs nothing.
	for round, seen := 0, 0; round < gatherRounds && p.queue.Len() > seen; round++ {
		seen = p.queue.Len()
		p.mu.Unlock()
		runtime.Gosched()
		p.mu.Lock()
	}
}

func (p *proposer) rouse() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.arrived.Signal()
}
