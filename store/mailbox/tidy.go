package mailbox

import (
	"cmp"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"
)

// baseEffort is how many items one entry tidies away at most, beyond one for
// each that it adds. Dropping a huge backlog thus takes many entries, and
// holds up no publisher.
const baseEffort = 4096

// tidy removes what should not be in a mailbox any more.
func (c *Change) tidy(b *box) {
	for _, lane := range b.Lanes {
		if lane.overstays(c.now) {
			c.leave(b, lane)
		}
		if b.Dropped {
			c.tally(b, len(c.shed(b, lane, everything)), func(t *Tally) *int64 { return &t.Discarded })
			continue
		}
		if expiredUpTo := c.set.expiredUpTo(b.State, lane, c.now); lane.Count > 0 && lane.HeadStoredAt <= expiredUpTo {
			n := len(c.shed(b, lane, func(item *Item) bool { return item.StoredAt <= expiredUpTo }))
			c.countLost(b, lane.Priority, n, func(t *Tally) *int64 { return &t.Expired })
			b.expired += int64(n)
		}
		if to := c.target(b); to != nil {
			for _, item := range c.shed(b, lane, everything) {
				item = proto.CloneOf(item)
				item.Label = b.Policy.Label
				c.push(c.touchBox(to), lane.Priority, item)
			}
		}
	}
	c.evict(b, func() bool { return !b.Dropped && c.set.overQuota(b.State) })
}

// shed takes from the head of a lane, within the entry's effort.
func (c *Change) shed(b *box, lane *Lane, want func(*Item) bool) []*Item {
	return c.take(b, lane, lane.Head, lane.Next, func(item *Item) bool {
		if c.effort == 0 || !want(item) {
			return false
		}
		c.effort--
		return true
	})
}

// evict sheds the oldest items of the least urgent lanes while over says so.
func (c *Change) evict(b *box, over func() bool) {
	for _, lane := range slices.Backward(b.Lanes) {
		if !over() {
			return
		}
		n := len(c.shed(b, lane, func(*Item) bool { return over() }))
		c.countLost(b, lane.Priority, n, func(t *Tally) *int64 { return &t.Evicted })
		b.evicted += int64(n)
	}
}

// keepBudget evicts from the largest mailboxes while all together take more
// than the budget. It lowers them to a common level, because a shared body
// frees nothing until every mailbox has let go of it.
func (c *Change) keepBudget() {
	budget := c.set.summary.Limits.GetBudgetBytes()
	defer func() { c.set.overBudget = budget > 0 && c.used() > budget }()
	if budget == 0 || c.used() <= budget {
		return
	}
	goal := budget - budget/100 // a little below, so that not every entry comes here
	for c.used() > goal && c.effort > 0 {
		largest := c.largestFirst()
		level := max(0, c.set.boxes[largest[0]].Bytes-(c.used()-goal))
		for _, id := range largest {
			if c.set.boxes[id].Bytes <= level || c.used() <= goal || c.effort == 0 {
				break
			}
			b := c.touch(id)
			c.evict(b, func() bool { return b.Bytes > level && c.used() > goal })
		}
	}
}

// used is the disk that the mailboxes take. The first measure counts a shared
// body once, but includes those of keyed mailboxes; the second does neither.
func (c *Change) used() int64 {
	summary := c.set.summary
	return min(c.txn.HeldBytes()+summary.Count*itemOverhead, summary.Bytes)
}

func (c *Change) largestFirst() (ids []ID) {
	for id, state := range c.set.filled {
		if !state.Policy.GetKeyed() {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b ID) int {
		return cmp.Or(cmp.Compare(c.set.boxes[b].Bytes, c.set.boxes[a].Bytes), cmp.Compare(a, b))
	})
	return ids
}

// overQuota spares a mailbox's only item, so that a message larger than the
// quota can still be delivered.
func (s *Set) overQuota(state *State) bool {
	quota := s.summary.Limits.Quota(state.Policy)
	return quota > 0 && state.Bytes > quota && state.Count() > 1
}

// expiredUpTo returns the time of storing up to which the items of a lane have expired.
func (s *Set) expiredUpTo(state *State, lane *Lane, now int64) int64 {
	lifetime := s.summary.Limits.Lifetime(state.Policy, lane.Priority)
	if lifetime <= 0 {
		return math.MinInt64
	}
	return now - lifetime
}

func (s *Set) overdue(state *State, now int64) bool {
	return slices.ContainsFunc(state.Lanes, func(lane *Lane) bool {
		return lane.Count > 0 && lane.HeadStoredAt <= s.expiredUpTo(state, lane, now) || lane.overstays(now)
	})
}
