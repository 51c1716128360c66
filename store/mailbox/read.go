package mailbox

import (
	"fmt"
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
	// Skip, if set, names items to pass over.
	Skip func(Position) bool
	// MaxBytes does not hold back the first item.
	MaxCount int
	MaxBytes int64
}

// List returns waiting items, the most urgent lane first and in order within
// each. It removes nothing.
func (s *Set) List(id ID, q Query) (items []Waiting) {
	view, size := s.replica.View(), int64(0)
	for _, span := range s.unread(id, q.From) {
		for key, value := range view.Range(itemKey(id, span[0]), itemKey(id, span[1])) {
			at := positionOf(key)
			if q.Skip != nil && q.Skip(at) {
				continue
			}
			item := decodeItem(value)
			if size += item.Size(); len(items) == q.MaxCount || len(items) > 0 && size > q.MaxBytes {
				return items
			}
			items = append(items, Waiting{at, item})
		}
	}
	return items
}

// unread returns the half-open range of each lane that lies ahead of cursor.
// Starting at the head spares the reader the tombstones of what has left.
func (s *Set) unread(id ID, cursor Cursor) (spans [][2]Position) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, lane := range s.open(id).GetLanes() {
		if from := max(lane.Head, cursor[lane.Priority]); from < lane.Next {
			spans = append(spans, [2]Position{{lane.Priority, from}, {lane.Priority, lane.Next}})
		}
	}
	return spans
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
