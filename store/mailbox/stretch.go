package mailbox

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/belfry-mq/belfry/store"
)

// stretch is the first so many items of a convoy, as those of a lane up to the number last.
type stretch struct {
	convoy      ID
	count, last uint64
}

// stretchMark begins the value of a run that is a stretch. No other begins with a number so high, since
// the items of one entry have numbers in a row: an incarnation begins before them.
const stretchMark = runItems

// stretch returns that of the convoy which the lane is in. It is empty if there is none.
func (x *Lane) stretch() stretch { return stretch{x.Convoy, uint64(x.Conveyed), x.Next - 1} }

func (s stretch) encode() []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{stretchMark}, s.convoy), s.count)
}

// stretchOf reports whether a run is one.
func stretchOf(run uint64, value []byte) (stretch, bool) {
	if value[0] != stretchMark {
		return stretch{}, false
	}
	return stretch{binary.BigEndian.Uint64(value[1:]), binary.BigEndian.Uint64(value[9:]), run}, true
}

func (s stretch) first() uint64 { return s.last + 1 - s.count }

// slots yields its items from a number up to, and without, next.
func (s stretch) slots(view store.View, start, next uint64) iter.Seq[slot] {
	start, next, before := max(start, s.first()), min(next, s.last+1), s.first()-1
	return func(yield func(slot) bool) {
		if start >= next {
			return
		}
		for shared := range storedSlots(view, s.convoy, Position{0, start - before}, next-before) {
			if !yield(slot{number: before + shared.number, run: s.last, convoy: s.convoy, item: shared.item}) {
				return
			}
		}
	}
}

// unshare gives a lane runs of its own for the stretches that have numbers from at up to, and without, to.
func (c *Change) unshare(b *box, at Position, to uint64) {
	for run, value := range runsFrom(c.txn.View, b.id, at) {
		if s, ok := stretchOf(run, value); ok && s.first() < to {
			c.writeSlots(b.id, at.Priority, slices.Collect(s.slots(c.txn.View, b.lane(at.Priority).Head, run+1)), runItems)
			c.release(s.convoy)
		}
		if run+1 >= to {
			return
		}
	}
}
