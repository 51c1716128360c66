package mailbox

import (
	"cmp"

	"google.golang.org/protobuf/proto"
)

// Resend moves the dead letters of count numbers, from first on, to the end of their lane in
// the mailbox. It stops at one that would make that evict, and returns how many it has moved.
func (c *Change) Resend(id ID, first Position, count uint64) int {
	b := c.open(id)
	if b == nil {
		return 0
	}
	destination := cmp.Or(c.target(b), b)
	quota, bytes := c.set.summary.Limits.Quota(destination.Policy), destination.Bytes
	if destination != b {
		bytes += b.Bytes
	}
	items := c.takeDead(b, first, count, func(item *Item) bool {
		size := item.Size() - int64(len(item.Reason)) + int64(len(b.Policy.GetLabel()))
		bytes += size
		return quota <= 0 || bytes <= quota || bytes == size
	})
	for _, item := range items {
		item = proto.CloneOf(item)
		item.StoredAt, item.Reason = c.now, ""
		c.push(b, first.Priority, item)
	}
	c.tally(b, len(items), func(t *Tally) *int64 { return &t.Resent })
	return len(items)
}

// Purge removes those dead letters instead.
func (c *Change) Purge(id ID, first Position, count uint64) int {
	b := c.open(id)
	if b == nil {
		return 0
	}
	n := len(c.takeDead(b, first, count, everything))
	c.tally(b, n, func(t *Tally) *int64 { return &t.Purged })
	return n
}

func (c *Change) takeDead(b *box, first Position, count uint64, want func(*Item) bool) []*Item {
	dead := c.open(b.DeadLetters)
	if dead == nil {
		return nil
	}
	return c.take(dead, dead.lane(first.Priority), first.Number, first.Number+count, want)
}
