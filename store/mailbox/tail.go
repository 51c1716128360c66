package mailbox

import (
	"cmp"
	"iter"
	"slices"

	"github.com/belfry-mq/belfry/store"
)

// A tail has the newest items of a lane in memory too, with none left out. So a reader that
// keeps up, and its acknowledgements, need not search the disk. Readers share a tail's array:
// it only grows at the end, and shrinks at the start.
const (
	// A lane that holds more than this has no tail between entries.
	longestTail = 4096
	// When all tails together have more items, they begin anew.
	mostInTails = 32 << 10
)

// tail returns that of a lane, which it makes if need be.
func (b *box) tail(priority Priority) *[]slot {
	for len(b.tails) <= int(priority) {
		b.tails = append(b.tails, nil)
	}
	return &b.tails[priority]
}

// slots yields the items of a lane from a number up to, and without, next. The caller holds the
// set's lock, but need not while it ranges.
func (b *box) slots(view func() store.View, at Position, next uint64) iter.Seq[slot] {
	var tail []slot
	if int(at.Priority) < len(b.tails) {
		tail = b.tails[at.Priority]
	}
	// A lane that is in a convoy has no tail.
	id, storedTo, conveyed := b.id, next, b.lane(at.Priority).stretch()
	if len(tail) > 0 {
		storedTo = min(next, tail[0].number)
	} else if conveyed.count > 0 {
		storedTo = min(next, conveyed.first())
	}
	return func(yield func(slot) bool) {
		if at.Number < storedTo {
			for s := range storedSlots(view(), id, at, storedTo) {
				if !yield(s) {
					return
				}
			}
		}
		if conveyed.count > 0 {
			conveyed.slots(view(), at.Number, next)(yield)
			return
		}
		for _, s := range from(tail, at.Number) {
			if s.number >= next || !yield(s) {
				return
			}
		}
	}
}

// from returns the end of a tail that has no lower number, or nil.
func from(tail []slot, number uint64) []slot {
	i, _ := slices.BinarySearchFunc(tail, number, func(s slot, number uint64) int { return cmp.Compare(s.number, number) })
	if i == len(tail) {
		return nil
	}
	return tail[i:]
}

// trimTail forgets the items below a number, which have left or have been written.
func (s *Set) trimTail(tail *[]slot, number uint64) {
	rest := from(*tail, number)
	s.inTails, *tail = s.inTails-len(*tail)+len(rest), rest
}

func (s *Set) boundTails() {
	if s.inTails > mostInTails {
		for _, b := range s.filled {
			b.tails = nil
		}
		s.inTails = 0
	}
}
