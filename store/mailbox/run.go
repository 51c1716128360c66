package mailbox

import (
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/store"
)

// The items that one entry adds to a lane are stored together, in runs, since a key for each would be
// most of a delivery's cost. A run is under the number that was its last when it was written. Its value
// has for each item two varints, how far its number is below that one and its length, and then the Item.
//
// A run is deleted when the head of the lane has passed it, and until then may have items that are gone.
// Only a removal behind the head writes it anew. A run may instead be a stretch of a convoy.

// runItems bounds a run. In a keyed mailbox, whose items leave in any order, each is a run of its own.
const runItems = 64

// slot is an item in a lane.
type slot struct {
	number uint64
	// run is 0 until the item has been written.
	run uint64
	// convoy is 0 unless the run is a stretch.
	convoy ID
	item   *Item
}

func appendToRun(value []byte, below uint64, item []byte) []byte {
	return protowire.AppendBytes(protowire.AppendVarint(value, below), item)
}

// inRun yields the numbers and the encoded items of a run.
func inRun(run uint64, value []byte) iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		for len(value) > 0 {
			below, n := protowire.ConsumeVarint(value)
			store.Must(protowire.ParseError(n))
			item, m := protowire.ConsumeBytes(value[n:])
			store.Must(protowire.ParseError(m))
			if value = value[n+m:]; !yield(run-below, item) {
				return
			}
		}
	}
}

// runsFrom yields the runs of a lane that may have numbers from at on.
func runsFrom(view store.View, id ID, at Position) iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		for key, value := range view.Range(runKey(id, at), runKey(id, Position{at.Priority + 1, 0})) {
			if !yield(positionOf(key).Number, value) {
				return
			}
		}
	}
}

// storedSlots yields the written items of a lane from at up to, and without, next.
func storedSlots(view store.View, id ID, at Position, next uint64) iter.Seq[slot] {
	return func(yield func(slot) bool) {
		for run, value := range runsFrom(view, id, at) {
			found := false
			for s := range runSlots(view, run, value, at.Number, next) {
				if found = true; !yield(s) {
					return
				}
			}
			if s, ok := stretchOf(run, value); ok && !found && s.first() < next {
				// The convoy has gone since this search began, and the lane may have its own runs in its place.
				storedSlots(view, id, Position{at.Priority, max(at.Number, s.first())}, next)(yield)
				return
			} else if run+1 >= next {
				return
			}
		}
	}
}

// runSlots yields the items of a run from a number up to, and without, next.
func runSlots(view store.View, run uint64, value []byte, from, next uint64) iter.Seq[slot] {
	if s, ok := stretchOf(run, value); ok {
		return s.slots(view, from, next)
	}
	return func(yield func(slot) bool) {
		for number, item := range inRun(run, value) {
			if number >= next || number >= from && !yield(slot{number: number, run: run, item: decodeItem(item)}) {
				return
			}
		}
	}
}

// keyedItem reads one of a keyed mailbox, or returns nil.
func keyedItem(view store.View, id ID, at Position) *Item {
	for _, item := range inRun(at.Number, view.Get(runKey(id, at))) {
		return decodeItem(item)
	}
	return nil
}

func decodeItem(value []byte) *Item {
	item := new(Item)
	store.Must(proto.Unmarshal(value, item))
	return item
}

// writeRuns writes the items at the end of a tail that have not been.
func (c *Change) writeRuns(b *box, priority Priority, tail []slot) {
	first, size := len(tail), runItems
	for first > 0 && tail[first-1].run == 0 {
		first--
	}
	if b.Policy.GetKeyed() {
		size = 1
	}
	c.writeSlots(b.id, priority, tail[first:], size)
}

// writeSlots writes them in runs of a size.
func (c *Change) writeSlots(id ID, priority Priority, all []slot, size int) {
	for slots := range slices.Chunk(all, size) {
		run, value := slots[len(slots)-1].number, c.scratch[:0]
		for i := range slots {
			slots[i].run, value = run, appendToRun(value, run-slots[i].number, c.encode(slots[i].item))
		}
		c.txn.Set(runKey(id, Position{priority, run}), value)
		c.scratch = value
	}
}

// encode does so once for all the mailboxes that share an item.
func (c *Change) encode(item *Item) []byte {
	encoded, ok := c.encoded[item]
	if !ok {
		start := len(c.encodings)
		c.encodings = store.Append(c.encodings, item)
		encoded = c.encodings[start:]
		c.encoded[item] = encoded
	}
	return encoded
}
