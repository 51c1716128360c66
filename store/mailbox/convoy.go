package mailbox

import (
	"cmp"
	"maps"
	"slices"
)

// A thousand dead consumers on a busy topic would cost each entry two thousand writes. So stalled lanes
// that get the same messages join a convoy, which stores those once, as if it were a mailbox. Their states
// follow it in memory, and on disk when they leave, each with one run that names its stretch of the convoy.
//
// A lane leaves before any other item comes or goes. Only then is its reader told of the new items.
const (
	// Lanes form a convoy if there are so many, of which none has had an item settled for so long.
	leastConvoy, stalledAfterMs = 8, 1000
	// A lane stays no longer than this, since its meter does not run meanwhile.
	convoyMs = 2000
	// It joins no more often than this, in case messages keep coming that are not for all.
	rejoinAfterMs = 250

	convoyBit ID = 1 << 62
)

// convoy is one that has members.
type convoy struct {
	id ID
	*Convoy
	priority Priority
	// joined is in the order of the IDs, and has size members, and those that have left.
	joined []*box
	size   int
	// unwritten has the items of the Change under way.
	unwritten []slot
}

// members yields them with their lanes.
func (v *convoy) members(yield func(*box, *Lane) bool) {
	for _, b := range v.joined {
		if lane := b.lane(v.priority); lane.Convoy == v.id && !yield(b, lane) {
			return
		}
	}
}

// catchUp has a member count all that the convoy has.
func (v *convoy) catchUp(b *box, lane *Lane) {
	more := v.Count - lane.Conveyed
	lane.Next, lane.Count, lane.Arrived = lane.Next+uint64(more), lane.Count+more, lane.Arrived+more
	b.Bytes += v.Bytes - lane.ConveyedBytes
	lane.Conveyed, lane.ConveyedBytes = v.Count, v.Bytes
}

// rejoinConvoys is for a mailbox that has been loaded. They must come in the order of their IDs.
func (s *Set) rejoinConvoys(b *box) {
	for _, lane := range b.Lanes {
		if lane.Convoy == 0 {
			continue
		}
		v := s.convoys[lane.Convoy]
		if v == nil {
			v = &convoy{id: lane.Convoy, Convoy: new(Convoy), priority: lane.Priority}
			s.replica.View().Read(convoyKey(v.id), v.Convoy)
			s.convoys[v.id] = v
		}
		v.joined, v.size = append(v.joined, b), v.size+1
		v.catchUp(b, lane)
	}
}

// itinerary is the way to some mailboxes: by the convoys that are wholly among them, and one by one to the rest.
// It holds until a lane joins or leaves, or a policy changes.
type itinerary struct {
	priority  Priority
	ids, rest []ID
	convoys   []*convoy
	// entry is the last that has looked for stalled lanes among the rest.
	entry uint64
}

// convey gives an item to the convoys among some mailboxes, and returns the others.
func (c *Change) convey(priority Priority, item *Item, ids []ID) (rest []ID) {
	way := c.set.way
	if way == nil || way.priority != priority || !slices.Equal(way.ids, ids) {
		way = &itinerary{priority: priority, ids: ids, rest: ids}
	}
	c.set.way = way
	if way.entry != c.txn.Index {
		c.plan(way)
	}
	for _, v := range way.convoys {
		if len(v.unwritten) == 0 {
			c.conveying = append(c.conveying, v)
		}
		v.Count, v.Bytes = v.Count+1, v.Bytes+item.Size()
		v.unwritten = append(v.unwritten, slot{number: uint64(v.Count), item: item})
		for _, part := range item.Parts {
			c.txn.HoldTimes(part, v.size)
		}
		copies, summary := int64(v.size), c.set.summary
		summary.Count, summary.Bytes = summary.Count+copies, summary.Bytes+copies*item.Size()
		c.score(priority).Waiting += copies
		c.effort += v.size
	}
	return way.rest
}

// plan looks for convoys among the rest. It comes to the same as for a new itinerary, which another replica may have.
func (c *Change) plan(way *itinerary) {
	ids, priority, present := way.rest, way.priority, map[ID]int{}
	way.rest, way.entry = nil, c.txn.Index
	lanes, stalled := make([]*Lane, len(ids)), []*box(nil)
	for i, id := range ids {
		if b := c.set.filled[id]; b != nil && c.takesShared(b) {
			if lanes[i] = b.lane(priority); lanes[i].GetConvoy() != 0 {
				present[lanes[i].Convoy]++
			} else if c.stalled(b, lanes[i]) {
				stalled = append(stalled, b)
			}
		}
	}
	if len(stalled) >= leastConvoy {
		present[c.form(priority, stalled)] = len(stalled)
	}
	for i, id := range ids {
		if v := c.set.convoys[lanes[i].GetConvoy()]; v == nil || present[v.id] < v.size {
			way.rest = append(way.rest, id)
		} else if !slices.Contains(way.convoys, v) {
			way.convoys = append(way.convoys, v)
		}
	}
	slices.SortFunc(way.convoys, func(a, b *convoy) int { return cmp.Compare(a.id, b.id) })
}

// takesShared reports whether a mailbox keeps what it gets as it is, for a reader that can wait to be told.
func (c *Change) takesShared(b *box) bool {
	return !b.Dropped && b.awaited() && !b.Policy.GetTransit() && b.Policy.GetForwardTo() == 0
}

// stalled wants all of a mailbox's items to be from earlier entries, or a reader could find the convoy's before them.
func (c *Change) stalled(b *box, lane *Lane) bool {
	return lane.GetCount() > 0 && b.filled == 0 && len(lane.Ends) == len(c.set.summary.LastIds) &&
		c.now-b.WaitingSince >= stalledAfterMs && c.now-lane.JoinedAt >= rejoinAfterMs
}

func (c *Change) form(priority Priority, members []*box) ID {
	c.set.summary.Convoys++
	v := &convoy{id: convoyBit | c.set.summary.Convoys, Convoy: &Convoy{Users: int64(len(members))}, priority: priority, joined: members, size: len(members)}
	slices.SortFunc(members, func(a, b *box) int { return cmp.Compare(a.id, b.id) })
	for _, b := range members {
		lane := c.touchBox(b).lane(priority)
		lane.Convoy, lane.JoinedAt = v.id, c.now
		c.set.trimTail(b.tail(priority), lane.Next)
	}
	c.set.convoys[v.id] = v
	return v.id
}

// overstays reports whether a lane should leave its convoy by now.
func (x *Lane) overstays(now int64) bool {
	return x.Convoy != 0 && (now-x.JoinedAt >= convoyMs || now < x.JoinedAt)
}

// leave takes a lane out of its convoy, if it is in one. Its mailbox has been touched.
func (c *Change) leave(b *box, lane *Lane) {
	v := c.set.convoys[lane.Convoy]
	if v == nil {
		return
	}
	c.writeConvoy(v)
	v.catchUp(b, lane)
	c.txn.Set(runKey(b.id, Position{lane.Priority, lane.Next - 1}), lane.stretch().encode())
	lane.Convoy, lane.Conveyed, lane.ConveyedBytes = 0, 0, 0
	b.filled, b.gapped, c.set.way = b.filled|1<<lane.Priority, true, nil
	if v.size--; v.size == 0 {
		delete(c.set.convoys, v.id)
	}
}

// leaveAll ends every convoy.
func (c *Change) leaveAll() {
	for _, id := range slices.Sorted(maps.Keys(c.set.convoys)) {
		for b, lane := range c.set.convoys[id].members {
			c.leave(c.touchBox(b), lane)
		}
	}
}

func (c *Change) writeConvoy(v *convoy) {
	if len(v.unwritten) > 0 {
		c.writeSlots(v.id, 0, v.unwritten, runItems)
		c.txn.Write(convoyKey(v.id), v.Convoy)
		v.unwritten = nil
	}
}

// endConveying brings the members up to date, once for all the messages of an entry.
func (c *Change) endConveying() {
	for _, v := range c.conveying {
		c.writeConvoy(v)
		for b, lane := range v.members {
			v.catchUp(b, lane)
			if c.set.overQuota(b.State) {
				c.touchBox(b)
			}
		}
	}
}

// release is for a run that no longer names a convoy. The last takes its items along.
func (c *Change) release(id ID) {
	record := new(Convoy)
	if v := c.set.convoys[id]; v != nil {
		c.writeConvoy(v)
		record = v.Convoy
	} else {
		c.txn.Read(convoyKey(id), record)
	}
	if record.Users--; record.Users > 0 {
		c.txn.Write(convoyKey(id), record)
		return
	}
	for run := range runsFrom(c.txn.View, id, Position{}) {
		c.txn.Delete(runKey(id, Position{0, run}))
	}
	c.txn.Delete(convoyKey(id))
}
