package mailbox

import "slices"

// push writes item at the end of a lane.
func (c *Change) push(b *box, priority Priority, item *Item) {
	i, ok := b.findLane(priority)
	if !ok {
		b.Lanes = slices.Insert(b.Lanes, i, &Lane{Priority: priority, Head: 1, Next: 1})
	}
	lane := b.Lanes[i]
	lane.incarnate(len(c.set.summary.LastIds))
	at := Position{priority, lane.Next}
	if lane.Next++; lane.Count == 0 {
		lane.Head, lane.HeadStoredAt = at.Number, item.StoredAt
	}
	c.txn.Write(itemKey(b.id, at), item)
	if b.Policy.GetKeyed() {
		c.txn.Set(indexKey(b.id, item.Key), at.append(nil))
	}
	for _, part := range item.Parts {
		c.txn.Hold(part)
	}
	c.account(b, lane, 1, item.Size())
	lane.Arrived++
	b.filled |= 1 << priority
}

func (c *Change) takeSpan(b *box, first Position, count uint64) []*Item {
	i, ok := b.findLane(first.Priority)
	if !ok {
		return nil
	}
	return c.take(b, b.Lanes[i], first.Number, first.Number+count, func(*Item) bool { return true })
}

// take removes the items of a lane numbered from from up to, and without, to,
// for as long as want says so. It is the only way out of a mailbox.
func (c *Change) take(b *box, lane *Lane, from, to uint64, want func(*Item) bool) (taken []*Item) {
	from, end := max(from, lane.Head), min(to, lane.Next)
	if from >= end {
		return nil
	}
	atHead := from == lane.Head
	if atHead {
		end = lane.Next // to find the new head
	}
	for key, value := range c.txn.Range(itemKey(b.id, Position{lane.Priority, from}), itemKey(b.id, Position{lane.Priority, end})) {
		number, item := positionOf(key).Number, decodeItem(value)
		if number >= to || !want(item) {
			if atHead {
				lane.Head, lane.HeadStoredAt = number, item.StoredAt
			}
			break
		}
		c.txn.Delete(key)
		if b.Policy.GetKeyed() {
			c.txn.Delete(indexKey(b.id, item.Key))
		}
		for _, part := range item.Parts {
			c.txn.Release(part)
		}
		c.account(b, lane, -1, -item.Size())
		taken = append(taken, item)
	}
	if lane.Count == 0 {
		lane.Head, lane.HeadStoredAt = lane.Next, 0
	}
	return taken
}

func (c *Change) account(b *box, lane *Lane, count, bytes int64) {
	if b.Bytes == 0 {
		c.set.filled[b.id], b.WaitingSince = b.State, c.now
	}
	lane.Count += count
	if b.Bytes += bytes; b.Bytes == 0 {
		delete(c.set.filled, b.id)
	}
	if !b.Policy.GetKeyed() {
		c.set.summary.Count += count
		c.set.summary.Bytes += bytes
	}
	if b.awaited() {
		c.score(lane.Priority).Waiting += count
	}
}
