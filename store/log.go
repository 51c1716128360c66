package store

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"
)

var (
	_ raft.LogStore          = (*Replica)(nil)
	_ raft.MonotonicLogStore = (*Replica)(nil)
	_ raft.StableStore       = (*Replica)(nil)
)

// cutStep is how many entries leave the head of the log at a time. Applying
// waits for one step, not for the whole cut.
const cutStep = 64

// IsMonotonic tells Raft that the log cannot have gaps.
func (r *Replica) IsMonotonic() bool { return true }

// FirstIndex returns the index of the first entry, or 0 if there is none.
func (r *Replica) FirstIndex() (uint64, error) {
	first, _ := r.bounds()
	return first, nil
}

// LastIndex returns the index of the last entry, or 0 if there is none.
func (r *Replica) LastIndex() (uint64, error) {
	_, last := r.bounds()
	return last, nil
}

// LastEntry returns the last entry that the replica has, in its log or in its state.
func (r *Replica) LastEntry() (index, term uint64) {
	r.state.Lock() // so that nothing is cut meanwhile
	defer r.state.Unlock()
	_, last := r.bounds()
	if last == 0 {
		return r.state.progress.Index, r.state.progress.Term
	}
	value, err := get(r.db, r.keys().indexed(spaceLog, last))
	Must(err)
	return last, decodeRecord(value).Term
}

func (r *Replica) bounds() (first, last uint64) {
	r.log.Lock()
	defer r.log.Unlock()
	if r.log.first == r.log.next {
		return 0, 0
	}
	return r.log.first, r.log.next - 1
}

// LogBytes returns the size of the log, parts included.
func (r *Replica) LogBytes() int64 { return r.logBytes.Load() }

func (r *Replica) measureLog() error {
	gen := r.keys()
	return scan(r.db, gen.space(spaceLog, 0), gen.space(spaceLog+1, 0), func(key, value []byte) bool {
		r.extendLog(gen.index(key), gen.index(key), decodeRecord(value).size())
		return true
	})
}

func (r *Replica) extendLog(first, last uint64, size int64) {
	r.log.Lock()
	defer r.log.Unlock()
	if r.log.first == r.log.next {
		r.log.first = first
	}
	r.log.next = last + 1
	r.logBytes.Add(size)
	r.appended.Add(size)
}

// GetLog reads the entry at index, with its parts put back.
func (r *Replica) GetLog(index uint64, log *raft.Log) error {
	if r.recent.get(index, log) {
		return nil
	}
	gen, view := r.keys(), r.db.NewSnapshot()
	defer view.Close()
	value, err := get(view, gen.indexed(spaceLog, index))
	if err != nil {
		return err
	}
	if value == nil {
		return raft.ErrLogNotFound
	}
	record := decodeRecord(value)
	*log = raft.Log{Index: index, Term: record.Term, Type: raft.LogType(record.Type), Data: record.Data}
	if log.Type != raft.LogCommand {
		return nil
	}
	entry := Entry{Command: record.Data}
	for number := range uint32(len(record.BundleSizes)) {
		value, err := get(view, gen.bundle(index, number))
		if value == nil {
			return errors.Join(fmt.Errorf("log entry %d lacks its bundle %d", index, number), err)
		}
		for place := range bundle(value).count() {
			entry.Parts = append(entry.Parts, bundle(value).part(place))
		}
	}
	log.Data = entry.Encode().B
	return nil
}

// DeleteRange removes the entries from from through through, which are the
// log's head or its tail, and those of their parts that the state does not hold.
func (r *Replica) DeleteRange(from, through uint64) error {
	if first, _ := r.bounds(); from > first {
		return r.cut(from, through) // at once: a crash must leave no gap
	}
	for ; from <= through; from += cutStep {
		if err := r.cut(from, min(from+cutStep-1, through)); err != nil {
			return err
		}
	}
	return nil
}

func (r *Replica) cut(from, through uint64) error {
	r.state.Lock()
	defer r.state.Unlock()
	r.recent.drop(from, through)
	gen, batch, size := r.keys(), r.db.NewBatch(), int64(0)
	defer batch.Close()
	err := scan(r.db, gen.indexed(spaceLog, from), gen.indexed(spaceLog, through+1), func(key, value []byte) bool {
		index, record := gen.index(key), decodeRecord(value)
		if len(record.BundleSizes) > 0 {
			holds := readHolds(r.db, gen, index)
			for number, size := range record.BundleSizes {
				if number := uint32(number); holds.heldIn(number) < min(bundleParts, record.Parts-number*bundleParts) {
					r.free(batch, bundleID{index, number}, holds, size)
				}
			}
		}
		Must(batch.Delete(key, nil))
		size += record.size()
		return true
	})
	if err != nil || batch.Empty() {
		return err
	}
	if err := batch.Commit(pebble.NoSync); err != nil {
		return err
	}
	r.logBytes.Add(-size)
	r.log.Lock()
	defer r.log.Unlock()
	if from <= r.log.first {
		r.log.first = min(through+1, r.log.next)
	} else {
		r.log.next = from
	}
	return nil
}

func decodeRecord(value []byte) *LogRecord {
	record := new(LogRecord)
	Must(proto.Unmarshal(value, record))
	return record
}

func (x *LogRecord) size() int64 {
	const keyAndHeader = 32
	size := int64(keyAndHeader + len(x.Data))
	for _, bundle := range x.BundleSizes {
		size += int64(bundle)
	}
	return size
}

// Set stores one of Raft's own values, synced.
func (r *Replica) Set(key, value []byte) error {
	return r.db.Set(r.prefix.vote(key), value, pebble.Sync)
}

// Get returns one of Raft's own values, or nil.
func (r *Replica) Get(key []byte) ([]byte, error) { return get(r.db, r.prefix.vote(key)) }

// SetUint64 is Set for a number.
func (r *Replica) SetUint64(key []byte, value uint64) error {
	return r.Set(key, binary.BigEndian.AppendUint64(nil, value))
}

// GetUint64 is Get for a number, which is 0 if it was never set.
func (r *Replica) GetUint64(key []byte) (uint64, error) {
	value, err := r.Get(key)
	if value == nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}
