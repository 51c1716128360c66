package mailbox

import (
	"bytes"
	"fmt"
	"iter"
	"math"

	"github.com/belfry-mq/belfry/store"
)

// Waiting is an item, which nobody may change, with its position.
type Waiting struct {
	Position
	*Item
}

// SizeOf returns what items count against a quota.
func SizeOf(items []Waiting) (size int64) {
	for _, item := range items {
		size += item.Size()
	}
	return size
}

// Cursor holds, for each lane, the first number that a reader has not passed.
type Cursor map[Priority]uint64

// After returns a cursor that has passed at, and all that is listed before it.
func After(at Position) Cursor {
	c := Cursor{at.Priority: at.Number + 1}
	for p := range at.Priority {
		c[p] = math.MaxUint64
	}
	return c
}

// Only returns the Until of a Query for one lane.
func Only(priority Priority) Cursor { return Cursor{priority: math.MaxUint64} }

// Pass moves the cursor beyond items.
func (c Cursor) Pass(items []Waiting) {
	for _, w := range items {
		c[w.Priority] = max(c[w.Priority], w.Position.Number+1)
	}
}

// Rewind moves the cursor back, so that it has not passed at.
func (c Cursor) Rewind(at Position) { c[at.Priority] = min(c[at.Priority], at.Number) }

// Query selects items from a mailbox.
type Query struct {
	From Cursor
	// Until, if set, leaves out what it has not passed.
	Until Cursor
	// Skip, if set, names items to pass over.
	Skip func(Position) bool
	// MaxBytes does not hold back the first item.
	MaxCount int
	MaxBytes int64
}

// Full reports whether a list of count items has no room for one that would bring it to size.
func (q Query) Full(count int, size int64) bool {
	return count == q.MaxCount || count > 0 && size > q.MaxBytes
}

// List returns waiting items, the most urgent lane first and in order within
// each. It removes nothing.
func (s *Set) List(id ID, q Query) []Waiting { return q.List(s.Lanes(id, q)) }

// List is that of a Set, for what Lanes has returned.
func (q Query) List(lanes []iter.Seq[Waiting]) (items []Waiting) {
	size := int64(0)
	for _, lane := range lanes {
		for item := range lane {
			if size += item.Size(); q.Full(len(items), size) {
				return items
			}
			items = append(items, item)
		}
	}
	return items
}

// Lanes returns all that a query selects, lane by lane, whatever its maximums.
// Starting at the head spares the reader the tombstones of what has left.
func (s *Set) Lanes(id ID, q Query) (lanes []iter.Seq[Waiting]) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	b := s.filled[id]
	if b == nil || b.Dropped {
		return nil
	}
	for _, lane := range b.Lanes {
		from, to := max(lane.Head, q.From[lane.Priority]), lane.Next
		if q.Until != nil {
			to = min(to, q.Until[lane.Priority])
		}
		if from < to {
			lanes = append(lanes, waiting(lane.Priority, b.slots(s.replica.View, Position{lane.Priority, from}, to), q.Skip))
		}
	}
	return lanes
}

func waiting(priority Priority, slots iter.Seq[slot], skip func(Position) bool) iter.Seq[Waiting] {
	return func(yield func(Waiting) bool) {
		for s := range slots {
			if at := (Position{priority, s.number}); (skip == nil || !skip(at)) && !yield(Waiting{at, s.item}) {
				return
			}
		}
	}
}

// Bodies reads those of a mailbox's items. Close it when done.
type Bodies struct {
	*store.Bodies
	view store.View
	id   ID
}

// BodiesOf returns a reader.
func (s *Set) BodiesOf(id ID) Bodies {
	view := s.replica.View()
	return Bodies{view.Bodies(), view, id}
}

// Read returns the body of an item that was listed, which is borrowed until the next
// call. It reports false if the item has left the mailbox since, and taken its body along.
func (b Bodies) Read(w Waiting) ([]byte, bool) {
	body, ok := b.Bodies.Read(w.Parts)
	if !ok {
		b.mustLack(w.Position)
	}
	return body, ok
}

// Bodies yields those of items that a reader finds, with what it returns.
func (s *Set) Bodies(id ID, items []Waiting) iter.Seq2[Waiting, []byte] {
	return func(yield func(Waiting, []byte) bool) {
		bodies := s.BodiesOf(id)
		defer bodies.Close()
		for _, w := range items {
			if body, ok := bodies.Read(w); ok && !yield(w, body) {
				return
			}
		}
	}
}

// mustLack asks the same view and not memory, since a snapshot may have replaced the state meanwhile.
func (b Bodies) mustLack(at Position) {
	box := readBox(b.view, b.id)
	if box == nil || box.lane(at.Priority).GetHead() > at.Number {
		return
	}
	for range storedSlots(b.view, b.id, at, at.Number+1) {
		store.Must(fmt.Errorf("item %v of mailbox %d has no body", at, b.id))
	}
}

// Latest returns the body that a keyed mailbox has under key, if any.
func (s *Set) Latest(id ID, key []byte) ([]byte, bool) {
	for view := s.replica.View(); ; {
		at := view.Get(indexKey(id, key))
		if at == nil {
			return nil, false
		}
		if item := keyedItem(view, id, positionOf(at)); item != nil {
			for _, body := range s.Bodies(id, []Waiting{{positionOf(at), item}}) {
				return bytes.Clone(body), true
			}
		}
		// It was replaced while we read.
	}
}
