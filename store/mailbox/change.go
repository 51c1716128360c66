package mailbox

import "github.com/belfry-mq/belfry/store"

// Change is what one log entry does to the mailboxes. It is deterministic, and
// it skips a mailbox or an item that is not there.
type Change struct {
	set *Set
	txn *store.Txn
	now int64

	touched []*box
	boxes   map[ID]*box
	// latest holds back the items for keyed mailboxes, since most are replaced
	// within the same entry.
	latest []keyedItem
	byKey  map[string]int // the index in latest, by indexKey
	// effort is how many more items this entry may tidy away.
	effort int
}

// box is a mailbox that a Change has touched.
type box struct {
	id ID
	*State
	filled           Priorities
	expired, evicted int64
}

type keyedItem struct {
	box      *box
	priority Priority
	item     *Item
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
	c := &Change{set: s, txn: txn, now: now, boxes: map[ID]*box{}, byKey: map[string]int{}, effort: baseEffort}
	change(c)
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
		if b.Dropped && b.Count() == 0 {
			c.closeMeter(b)
			delete(c.set.boxes, b.id)
			c.txn.Delete(stateKey(b.id))
		} else {
			c.txn.Write(stateKey(b.id), b.State)
		}
		if !b.Policy.GetKeyed() && (b.filled != 0 || b.expired > 0 || b.evicted > 0) {
			events = append(events, Event{b.id, b.filled, b.expired, b.evicted})
		}
	}
	c.txn.Write(summaryKey, c.set.summary)
	return events
}

// touch returns a mailbox for changing, dropped or not, or nil.
func (c *Change) touch(id ID) *box {
	b := c.boxes[id]
	if state := c.set.boxes[id]; b == nil && state != nil {
		b = &box{id: id, State: state}
		c.boxes[id], c.touched = b, append(c.touched, b)
		c.runMeter(b)
	}
	return b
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
	if c.set.boxes[id] == nil {
		c.set.boxes[id] = &State{Policy: policy}
		c.set.summary.LastId = max(c.set.summary.LastId, id&^deadLetterBit)
		c.touch(id)
	}
}

// Configure replaces a mailbox's policy.
func (c *Change) Configure(id ID, policy *Policy) {
	if b := c.open(id); b != nil {
		b.Policy = policy
	}
}

// Drop ends a mailbox and its dead letters. What waits is counted as discarded.
func (c *Change) Drop(id ID) {
	if b := c.open(id); b != nil {
		b.Dropped = true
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
}

// Append adds a message.
func (c *Change) Append(id ID, m Message) {
	state := c.set.open(id)
	if state == nil {
		return
	}
	priority, item := m.Priority, &Item{Parts: m.Parts, StoredAt: c.now, PublishedAt: m.PublishedAt}
	switch {
	case state.Policy.GetKeyed():
		item.Key, item.Number = m.Key, m.Number
		c.holdBack(keyedItem{c.touch(id), priority, item})
	case c.set.target(state) != nil && state.Count() == 0:
		item.Label = state.Policy.Label
		c.push(c.touch(state.Policy.ForwardTo), priority, item)
	default:
		c.push(c.touch(id), priority, item)
	}
	c.effort++
}

func (c *Change) holdBack(k keyedItem) {
	key := indexKey(k.box.id, k.item.Key)
	if i, ok := c.byKey[string(key)]; ok {
		c.latest[i] = k
		return
	}
	c.byKey[string(key)] = len(c.latest)
	c.latest = append(c.latest, k)
}

func (c *Change) replace(k keyedItem) {
	if old := c.txn.Get(indexKey(k.box.id, k.item.Key)); old != nil {
		c.takeSpan(k.box, positionOf(old), 1)
	}
	c.push(k.box, k.priority, k.item)
}

// Number returns the number that a keyed mailbox has under key, or 0.
func (c *Change) Number(id ID, key []byte) uint64 {
	key = indexKey(id, key)
	if i, ok := c.byKey[string(key)]; ok {
		return c.latest[i].item.Number
	}
	item := new(Item)
	if at := c.txn.Get(key); at != nil {
		c.txn.Read(itemKey(id, positionOf(at)), item)
	}
	return item.Number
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

// AppendDead adds a message straight to a mailbox's dead letters.
func (c *Change) AppendDead(id ID, m Message, reason string) {
	if b := c.open(id); b != nil {
		c.bury(b, m.Priority, &Item{Parts: m.Parts, PublishedAt: m.PublishedAt}, reason)
		c.effort++
	}
}

func (c *Change) bury(b *box, priority Priority, item *Item, reason string) {
	b.DeadLetters = b.id | deadLetterBit
	if c.set.boxes[b.DeadLetters] == nil {
		c.Create(b.DeadLetters, &Policy{Dead: true})
		c.Bill(b.DeadLetters, c.tenant(b))
	}
	item.StoredAt, item.Reason = c.now, reason
	c.push(c.touch(b.DeadLetters), priority, item)
	c.countLost(b, priority, 1, func(t *Tally) *int64 { return &t.DeadLettered })
}
