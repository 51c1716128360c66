package bench

import (
	"cmp"
	"sync"
)

// Consumer checks and counts what one subscription delivers.
type Consumer struct {
	run     *run
	mu      sync.Mutex
	streams []stream // by publisher
}

// stream is what has arrived from one publisher.
type stream struct {
	seen bitset
	next uint64 // above every number seen
}

// Take is told of a payload, which it only borrows.
func (c *Consumer) Take(payload []byte) {
	if s, err := checkPayload(payload); err != nil || s.publisher >= uint64(len(c.streams)) {
		c.damaged(cmp.Or(err, errCorrupt))
	} else {
		c.arrived(s)
	}
}

func (c *Consumer) damaged(err error) {
	c.run.corrupt.Add(1)
	c.run.note(err)
}

func (c *Consumer) arrived(s stamp) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r, stream := c.run, &c.streams[s.publisher]
	if stream.seen.has(s.number) {
		r.repeated.Add(1)
		return
	}
	if s.number < stream.next {
		r.reordered.Add(1)
	}
	stream.seen.set(s.number)
	stream.next = max(stream.next, s.number+1)
	now := r.now()
	r.delivered.Add(1)
	r.lastArrival.Store(int64(now))
	r.measure(&r.deliveryLatency, s.sent, now)
}
