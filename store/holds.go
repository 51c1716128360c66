package store

import (
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"google.golang.org/protobuf/proto"
)

// A part lives while its entry is in the log or the state holds it. Holds are
// counted for each part, so a stalled mailbox pins only its own bodies, and
// stored for each entry, so a run of messages costs one write.

// Hold keeps part until it is released as often. The part must have come with
// this entry, or be held when this Txn began.
func (t *Txn) Hold(part *Part) { t.HoldTimes(part, 1) }

// HoldTimes is Hold, at least once.
func (t *Txn) HoldTimes(part *Part, times int) {
	count := t.count(part)
	if *count += uint32(times); *count == uint32(times) {
		t.replica.state.progress.HeldBytes += int64(part.Size)
	}
}

// Release undoes one Hold.
func (t *Txn) Release(part *Part) {
	count := t.count(part)
	if *count == 0 {
		Must(fmt.Errorf("part %d of entry %d is released and not held", part.Ordinal, part.Index))
	}
	if *count--; *count == 0 {
		t.replica.state.progress.HeldBytes -= int64(part.Size)
		number, _ := bundleOf(part.Ordinal)
		t.released[bundleID{part.Index, number}] += part.Size
	}
}

// HeldBytes returns the size of all held parts, each counted once.
func (t *Txn) HeldBytes() int64 { return t.replica.state.progress.HeldBytes }

func (t *Txn) count(part *Part) *uint32 {
	holds := t.holds[part.Index]
	if holds == nil {
		holds = new(Holds)
		if part.Index != t.Index {
			holds = readHolds(t.replica.db, t.gen, part.Index)
		}
		t.holds[part.Index] = holds
	}
	for int(part.Ordinal) >= len(holds.Counts) {
		holds.Counts = append(holds.Counts, 0)
	}
	return &holds.Counts[part.Ordinal]
}

// writeHolds stores the counts, and frees the parts that nothing names now.
func (t *Txn) writeHolds() {
	for index, holds := range t.holds {
		key := t.gen.indexed(spaceHolds, index)
		if slices.Max(holds.Counts) == 0 {
			Must(t.batch.Delete(key, nil))
		} else {
			Must(t.batch.Set(key, Encode(holds), nil))
		}
	}
	first, _ := t.replica.bounds()
	for id, bytes := range t.released {
		if inLog := first != 0 && id.index >= first; !inLog {
			t.replica.free(t.batch, id, t.holds[id.index], bytes)
		}
	}
}

type bundleID struct {
	index  uint64
	number uint32
}

// free lets go of so many bytes in a bundle that the log does not name. If parts of it are
// still held, it is written anew once a quarter is waste. The caller holds r.state.
func (r *Replica) free(batch *pebble.Batch, id bundleID, holds *Holds, bytes uint32) {
	key := r.keys().bundle(id.index, id.number)
	if holds.heldIn(id.number) == 0 {
		Must(batch.DeleteSized(key, bytes, nil))
		r.state.garbage.add(id.index, id.index, int64(bytes))
		return
	}
	reader := r.View().Bodies()
	defer reader.Close()
	whole := reader.open(id.index, id.number)
	held := whole.held(id.number, holds)
	if waste := len(whole) - bundleSize(held); 4*waste >= len(whole)-4*len(held) {
		setBundle(batch, key, held)
		r.state.garbage.add(id.index, id.index, int64(len(whole)))
	}
}

func readHolds(from pebble.Reader, gen generation, index uint64) *Holds {
	value, err := get(from, gen.indexed(spaceHolds, index))
	Must(err)
	holds := new(Holds)
	Must(proto.Unmarshal(value, holds))
	return holds
}

func (x *Holds) held(ordinal uint32) bool {
	return int(ordinal) < len(x.Counts) && x.Counts[ordinal] > 0
}

// heldIn counts the held parts of a bundle.
func (x *Holds) heldIn(number uint32) (count uint32) {
	for ordinal := number * bundleParts; ordinal < (number+1)*bundleParts; ordinal++ {
		if x.held(ordinal) {
			count++
		}
	}
	return count
}
