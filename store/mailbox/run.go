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
// Only a removal behind the head writes it anew.

// runItems bounds a run. In a keyed mailbox, whose items leave in any order, each is a run of its own.
const runItems = 64

// slot is an item in a lane.
type slot struct {
	number uint64
	// run is 0 until the item has been written.
	run  uint64
	item *Item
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

// runsFrom yields the runs of a lane that may have numbers from at up to, and without, next.
func runsFrom(view store.View, id ID, at Position, next uint64) iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		for key, value := range view.Range(runKey(id, at), runKey(id, Position{at.Priority, next + runItems})) {
			if !yield(positionOf(key).Number, value) {
				return
			}
		}
	}
}

// storedSlots yields the written items with those numbers.
func storedSlots(view store.View, id ID, at Position, next uint64) iter.Seq[slot] {
	return func(yield func(slot) bool) {
		for run, value := range runsFrom(view, id, at, next) {
			for number, item := range inRun(run, value) {
				if number >= next || number >= at.Number && !yield(slot{number, run, decodeItem(item)}) {
					return
				}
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
	for slots := range slices.Chunk(tail[first:], size) {
		run, value := slots[len(slots)-1].number, c.scratch[:0]
		for i := range slots {
			slots[i].run, value = run, appendToRun(value, run-slots[i].number, c.encode(slots[i].item))
		}
		c.txn.Set(runKey(b.id, Position{priority, run}), value)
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
