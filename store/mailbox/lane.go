package mailbox

import (
	"slices"

	"github.com/belfry-mq/belfry/store"
)

// push adds an item, which nobody may change from then on, at the end of a lane.
func (c *Change) push(b *box, priority Priority, item *Item) {
	if item.Key != nil && !b.Policy.GetKeyed() {
		if old := c.txn.Get(indexKey(b.id, item.Key)); old != nil {
			c.tally(b, len(c.takeSpan(b, positionOf(old), 1)), func(t *Tally) *int64 { return &t.Superseded })
		}
	}
	i, ok := b.findLane(priority)
	if !ok {
		b.Lanes = slices.Insert(b.Lanes, i, &Lane{Priority: priority, Head: 1, Next: 1})
	}
	lane, tail := b.Lanes[i], b.tail(priority)
	c.leave(b, lane)
	lane.incarnate(len(c.set.summary.LastIds))
	at := Position{priority, lane.Next}
	if lane.Next++; lane.Count == 0 {
		lane.Head, lane.HeadStoredAt = at.Number, item.StoredAt
	}
	*tail = append(*tail, slot{number: at.Number, item: item})
	c.set.inTails++
	if b.Policy.GetKeyed() || item.Key != nil {
		c.txn.Set(indexKey(b.id, item.Key), at.append(nil))
	}
	for _, part := range item.Parts {
		c.txn.Hold(part)
	}
	c.account(b, lane, 1, item.Size())
	lane.Arrived++
	b.filled |= 1 << priority
}

func everything(*Item) bool { return true }

func (c *Change) takeSpan(b *box, first Position, count uint64) []*Item {
	return c.take(b, b.lane(first.Priority), first.Number, first.Number+count, everything)
}

// take removes the items of a lane, which may be nil, numbered from from up to, and without, to,
// for as long as want says so. It is the only way out of a mailbox.
func (c *Change) take(b *box, lane *Lane, from, to uint64, want func(*Item) bool) (taken []*Item) {
	if lane == nil {
		return nil
	}
	c.leave(b, lane)
	remove := func(number uint64, item *Item) bool {
		if number >= to || !want(item) {
			return false
		}
		if b.Policy.GetKeyed() || item.Key != nil {
			c.txn.Delete(indexKey(b.id, item.Key))
		}
		for _, part := range item.Parts {
			c.txn.Release(part)
		}
		c.account(b, lane, -1, -item.Size())
		taken = append(taken, item)
		return true
	}
	switch from, to = max(from, lane.Head), min(to, lane.Next); {
	case from >= to:
	case from == lane.Head:
		c.takeHead(b, lane, remove)
	default:
		c.takeBehindHead(b, Position{lane.Priority, from}, to, remove)
	}
	return taken
}

// takeHead moves the head of a lane up to the first item that remove spares.
func (c *Change) takeHead(b *box, lane *Lane, remove func(uint64, *Item) bool) {
	slots := b.slots(c.view, Position{lane.Priority, lane.Head}, lane.Next)
	lane.Head, lane.HeadStoredAt = lane.Next, 0
	var last slot // that was removed, if its run has not been
	for s := range slots {
		if s.run != last.run {
			c.deleteRun(b, lane, last)
		}
		if last = s; !remove(s.number, s.item) {
			lane.Head, lane.HeadStoredAt, last = s.number, s.item.StoredAt, slot{}
			break
		} else if lane.Count == 0 {
			break
		}
	}
	c.deleteRun(b, lane, last)
	c.set.trimTail(b.tail(lane.Priority), lane.Head)
}

// deleteRun deletes that of a slot, if it has one.
func (c *Change) deleteRun(b *box, lane *Lane, s slot) {
	if s.run != 0 {
		c.txn.Delete(runKey(b.id, Position{lane.Priority, s.run}))
	}
	if s.convoy != 0 {
		c.release(s.convoy)
	}
}

// takeBehindHead writes runs anew, without the items from at on that remove takes.
func (c *Change) takeBehindHead(b *box, at Position, to uint64, remove func(uint64, *Item) bool) {
	tail := b.tail(at.Priority)
	c.writeRuns(b, at.Priority, *tail)
	c.set.trimTail(tail, to)
	b.gapped = b.gapped || b.filled&(1<<at.Priority) != 0
	if b.Policy.GetKeyed() && to == at.Number+1 { // which needs no search
		if item := keyedItem(c.txn.View, b.id, at); item != nil && remove(at.Number, item) {
			c.txn.Delete(runKey(b.id, at))
		}
		return
	}
	c.unshare(b, at, to)
	more := true
	for run, value := range runsFrom(c.txn.View, b.id, at) {
		if _, beyond := stretchOf(run, value); beyond {
			return
		}
		var rest []byte
		for number, item := range inRun(run, value) {
			if more && number >= at.Number {
				if more = remove(number, decodeItem(item)); more {
					continue
				}
			}
			rest = appendToRun(rest, run-number, item)
		}
		if key := runKey(b.id, Position{at.Priority, run}); len(rest) == 0 {
			c.txn.Delete(key)
		} else if len(rest) < len(value) {
			c.txn.Set(key, rest)
		}
		if !more || run+1 >= to {
			return
		}
	}
}

func (c *Change) view() store.View { return c.txn.View }

func (c *Change) account(b *box, lane *Lane, count, bytes int64) {
	if b.Bytes == 0 {
		c.set.filled[b.id], b.WaitingSince = b, c.now
	}
	lane.Count += count
	if b.Bytes += bytes; b.Bytes == 0 {
		delete(c.set.filled, b.id)
	}
	if !b.Policy.GetKeyed() {
		c.set.summary.Count += count
		c.set.summary.Bytes += bytes
	}
	if b.Policy.GetArchive() {
		c.set.summary.Archived += count
		c.set.summary.ArchivedBytes += bytes
	}
	if b.awaited() {
		c.score(lane.Priority).Waiting += count
	}
}
