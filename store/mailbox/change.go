package mailbox

import (
	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/store"
)

// Change is what one log entry does to the mailboxes. It is deterministic, and
// it skips a mailbox or an item that is not there.
type Change struct {
	set *Set
	txn *store.Txn
	now int64

	touched []*box
	// latest holds back the items for keyed mailboxes, since most are replaced
	// within the same entry.
	latest []heldBack
	byKey  map[string]int // the index in latest, by indexKey
	// effort is how many more items this entry may tidy away.
	effort int

	// conveying has the convoys that have got items.
	conveying []*convoy

	// For writing runs.
	encoded            map[*Item][]byte
	encodings, scratch []byte
}

type heldBack struct {
	box *box
	Message
	// erased says that the key is to have no item.
	erased bool
}

// Event tells what a Change did to one mailbox that its reader or an operator
// should know.
type Event struct {
	Mailbox          ID
	Filled           Priorities
	Expired, Evicted int64
}

// Change runs change at the time now, enforces the limits, and writes the
// result to txn.
func (s *Set) Change(txn *store.Txn, now int64, change func(*Change)) []Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgetIdle()
	c := &Change{set: s, txn: txn, now: now, byKey: map[string]int{}, effort: baseEffort, encoded: map[*Item][]byte{}}
	change(c)
	c.endConveying()
	for _, k := range c.latest {
		c.replace(k)
	}
	for i := 0; i < len(c.touched); i++ { // forwarding may touch more
		c.tidy(c.touched[i])
	}
	c.keepBudget()
	c.forgetReadings()
	return c.save()
}

func (c *Change) save() (events []Event) {
	for _, b := range c.touched {
		for _, lane := range b.Lanes {
			tail := b.tail(lane.Priority)
			c.writeRuns(b, lane.Priority, *tail)
			if lane.Count > longestTail || b.gapped { // or a reader could skip to the tail
				c.set.trimTail(tail, lane.Next)
			}
		}
		if b.Dropped && b.Count() == 0 {
			c.closeMeter(b)
			delete(c.set.boxes, b.id)
			c.txn.Delete(stateKey(b.id))
		} else {
			c.txn.Write(stateKey(b.id), b.State)
		}
		if !b.Policy.GetKeyed() && !b.Policy.GetArchive() && (b.filled != 0 || b.expired > 0 || b.evicted > 0) {
			events = append(events, Event{b.id, b.filled, b.expired, b.evicted})
		}
		b.changes = changes{}
	}
	c.set.boundTails()
	c.txn.Write(summaryKey, c.set.summary)
	return events
}

// find returns a mailbox, dropped or not, or nil. It stays in memory for a while.
func (c *Change) find(id ID) *box {
	b := c.set.boxes[id]
	if b == nil {
		if b = readBox(c.txn.View, id); b != nil {
			c.set.boxes[id] = b
		}
	}
	return b
}

// touch is find for changing.
func (c *Change) touch(id ID) *box { return c.touchBox(c.find(id)) }

func (c *Change) touchBox(b *box) *box {
	if b != nil && !b.touched {
		b.touched, c.touched = true, append(c.touched, b)
		c.runMeter(b)
	}
	return b
}

// target returns the mailbox that b forwards to, or nil.
func (c *Change) target(b *box) *box {
	if to := c.find(b.Policy.GetForwardTo()); to != nil && !to.Dropped {
		return to
	}
	return nil
}

func (c *Change) open(id ID) *box {
	if b := c.touch(id); b != nil && !b.Dropped {
		return b
	}
	return nil
}

// SetLimits replaces the limits.
func (c *Change) SetLimits(limits *Limits) { c.set.summary.Limits = limits }

// Create makes a mailbox, unless it exists.
func (c *Change) Create(id ID, policy *Policy) {
	if c.find(id) == nil {
		c.set.boxes[id] = &box{id: id, State: &State{Policy: policy}}
		c.set.summary.LastId = max(c.set.summary.LastId, id&^deadLetterBit)
		c.touch(id)
	}
}

// Configure replaces a mailbox's policy.
func (c *Change) Configure(id ID, policy *Policy) {
	if b := c.open(id); b != nil {
		b.Policy, c.set.way = policy, nil
	}
}

// Drop ends a mailbox and its dead letters. What waits is counted as discarded.
func (c *Change) Drop(id ID) {
	if b := c.open(id); b != nil {
		b.Dropped, c.set.way = true, nil
		c.Drop(b.DeadLetters)
	}
}

// Tidy lets a mailbox catch up with its policy, as every change to it does.
func (c *Change) Tidy(id ID) { c.touch(id) }

// Excuse has a mailbox's wait for its reader begin anew.
func (c *Change) Excuse(id ID) {
	if b := c.open(id); b != nil {
		b.WaitingSince = c.now
	}
}

// Message is what is appended to mailboxes.
type Message struct {
	Priority    Priority
	Parts       []*store.Part
	PublishedAt int64
	// Only a keyed mailbox heeds these.
	Key    []byte
	Number uint64
	// Supersedes has the mailboxes of consumers heed the key too.
	Supersedes bool
}

// Append adds a message to some mailboxes, of which none is named twice. It keeps ids.
func (c *Change) Append(m Message, ids ...ID) {
	newItem := func() *Item { return &Item{Parts: m.Parts, StoredAt: c.now, PublishedAt: m.PublishedAt} }
	shared := newItem()
	if len(ids) >= leastConvoy && !m.Supersedes {
		ids = c.convey(m.Priority, shared, ids)
	}
	for _, id := range ids {
		b := c.find(id)
		if b == nil || b.Dropped {
			continue
		}
		var key []byte
		if m.Supersedes && !b.Policy.GetTransit() && !b.Policy.GetArchive() {
			key = m.Key
		}
		switch to := c.target(b); {
		case b.Policy.GetKeyed():
			c.holdBack(heldBack{box: c.touchBox(b), Message: m})
		case to != nil && b.Count() == 0:
			item := newItem()
			item.Label, item.Key = b.Policy.Label, key
			c.push(c.touchBox(to), m.Priority, item)
		case key != nil:
			item := newItem()
			item.Key = key
			c.push(c.touchBox(b), m.Priority, item)
		default:
			c.push(c.touchBox(b), m.Priority, shared)
		}
		c.effort++
	}
}

// Erase removes what a keyed mailbox has under a key.
func (c *Change) Erase(id ID, key []byte) {
	if b := c.open(id); b != nil {
		c.holdBack(heldBack{box: b, Message: Message{Key: key}, erased: true})
	}
}

func (c *Change) holdBack(k heldBack) {
	c.scratch = appendIndexKey(c.scratch[:0], k.box.id, k.Key)
	if i, ok := c.byKey[string(c.scratch)]; ok {
		c.latest[i] = k
		return
	}
	c.byKey[string(c.scratch)] = len(c.latest)
	c.latest = append(c.latest, k)
}

func (c *Change) replace(k heldBack) {
	if old := c.txn.Get(indexKey(k.box.id, k.Key)); old != nil {
		c.takeSpan(k.box, positionOf(old), 1)
	}
	if !k.erased {
		c.push(k.box, k.Priority, &Item{Parts: k.Parts, StoredAt: c.now, PublishedAt: k.PublishedAt, Key: k.Key, Number: k.Number})
	}
}

// Number returns the number that a keyed mailbox has under key, or 0.
func (c *Change) Number(id ID, key []byte) uint64 {
	key = indexKey(id, key)
	if i, ok := c.byKey[string(key)]; ok {
		return c.latest[i].Number
	}
	if at := c.txn.Get(key); at != nil {
		return keyedItem(c.txn.View, id, positionOf(at)).GetNumber()
	}
	return 0
}

// Acknowledge removes the items of count numbers, from first on, as delivered.
func (c *Change) Acknowledge(id ID, first Position, count uint64) {
	b := c.open(id)
	if b == nil {
		return
	}
	b.WaitingSince = c.now
	if taken := c.takeSpan(b, first, count); !b.Policy.GetTransit() {
		c.countDelivered(b, first.Priority, taken)
	}
}

// Reject moves those items to the mailbox's dead letters instead.
func (c *Change) Reject(id ID, first Position, count uint64, reason string) {
	b := c.open(id)
	if b == nil {
		return
	}
	b.WaitingSince = c.now
	for _, item := range c.takeSpan(b, first, count) {
		c.bury(b, first.Priority, item, reason)
	}
}

// Transfer moves those items to the end of another mailbox instead.
func (c *Change) Transfer(id ID, first Position, count uint64, to ID) {
	if b, target := c.open(id), c.open(to); b != nil && target != nil {
		b.WaitingSince = c.now
		for _, item := range c.takeSpan(b, first, count) {
			c.push(target, first.Priority, item)
			c.effort++
		}
	}
}

// AppendDead adds a message straight to a mailbox's dead letters.
func (c *Change) AppendDead(id ID, m Message, reason string) {
	if b := c.open(id); b != nil {
		c.bury(b, m.Priority, &Item{Parts: m.Parts, PublishedAt: m.PublishedAt}, reason)
		c.effort++
	}
}

func (c *Change) bury(b *box, priority Priority, item *Item, reason string) {
	b.DeadLetters = b.id | deadLetterBit
	if c.find(b.DeadLetters) == nil {
		c.Create(b.DeadLetters, &Policy{Dead: true})
		c.Bill(b.DeadLetters, c.tenant(b))
	}
	item = proto.CloneOf(item)
	item.StoredAt, item.Reason, item.Key = c.now, reason, nil
	c.push(c.touch(b.DeadLetters), priority, item)
	c.countLost(b, priority, 1, func(t *Tally) *int64 { return &t.DeadLettered })
}
