package mailbox

import (
	"fmt"
	"iter"
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/store"
)

// Waiting is an item with its position.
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
	for _, lane := range s.open(id).GetLanes() {
		from, to := max(lane.Head, q.From[lane.Priority]), lane.Next
		if q.Until != nil {
			to = min(to, q.Until[lane.Priority])
		}
		if from < to {
			lanes = append(lanes, s.items(itemKey(id, Position{lane.Priority, from}), itemKey(id, Position{lane.Priority, to}), q.Skip))
		}
	}
	return lanes
}

func (s *Set) items(from, to []byte, skip func(Position) bool) iter.Seq[Waiting] {
	return func(yield func(Waiting) bool) {
		for key, value := range s.replica.View().Range(from, to) {
			if at := positionOf(key); (skip == nil || !skip(at)) && !yield(Waiting{at, decodeItem(value)}) {
				return
			}
		}
	}
}

// AppendBody appends the body of an item that was listed. It reports false if the
// item has left the mailbox since, and taken its body along.
func (s *Set) AppendBody(dst []byte, id ID, w Waiting) ([]byte, bool) {
	view := s.replica.View()
	body, ok := view.AppendBody(dst, w.Parts)
	if !ok && view.Get(itemKey(id, w.Position)) != nil {
		store.Must(fmt.Errorf("item %v of mailbox %d has no body", w.Position, id))
	}
	return body, ok
}

// Latest returns the body that a keyed mailbox has under key, if any.
func (s *Set) Latest(id ID, key []byte) ([]byte, bool) {
	view := s.replica.View()
	for {
		at := view.Get(indexKey(id, key))
		if at == nil {
			return nil, false
		}
		w := Waiting{positionOf(at), new(Item)}
		if view.Read(itemKey(id, w.Position), w.Item) {
			if body, ok := s.AppendBody(nil, id, w); ok {
				return body, true
			}
		}
		// It was replaced while we read.
	}
}

func decodeItem(value []byte) *Item {
	item := new(Item)
	store.Must(proto.Unmarshal(value, item))
	return item
}
