package store

import (
	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"
)

// Txn is the change that one log entry makes to the state. It reads its own
// writes, and nobody else does until it ends.
type Txn struct {
	View
	// Index and Term are those of the log entry.
	Index, Term uint64

	replica  *Replica
	batch    *pebble.Batch
	holds    map[uint64]*Holds   // by log index; written at the end
	released map[bundleID]uint32 // bytes
	after    []func()
}

// Apply runs change for the log entry at index, atomically. It does nothing if
// the state already includes that entry.
func (r *Replica) Apply(index, term uint64, change func(*Txn)) {
	for _, f := range r.apply(index, term, change) {
		f()
	}
}

func (r *Replica) apply(index, term uint64, change func(*Txn)) (after []func()) {
	r.state.Lock()
	defer r.state.Unlock()
	progress := r.state.progress
	if index <= progress.Index {
		return nil
	}
	batch := r.db.NewIndexedBatch()
	defer batch.Close()
	txn := &Txn{View: View{batch, r.keys()}, Index: index, Term: term, replica: r, batch: batch, holds: map[uint64]*Holds{}, released: map[bundleID]uint32{}}
	change(txn)
	txn.writeHolds()
	progress.Index, progress.Term = index, term
	Must(batch.Set(r.prefix.progress(), Encode(progress), nil))
	Must(batch.Commit(pebble.NoSync))
	return txn.after
}

// Set gives key a value.
func (t *Txn) Set(key, value []byte) { Must(t.batch.Set(t.gen.state(key), value, nil)) }

// Write gives key the encoding of m as its value, which is the same on every replica.
func (t *Txn) Write(key []byte, m proto.Message) {
	value, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	Must(err)
	t.Set(key, value)
}

// Delete removes key.
func (t *Txn) Delete(key []byte) { Must(t.batch.Delete(t.gen.state(key), nil)) }

// SetConfiguration records that this entry changes the group's members.
func (t *Txn) SetConfiguration(c raft.Configuration) {
	progress := t.replica.state.progress
	progress.Configuration, progress.ConfigurationIndex = raft.EncodeConfiguration(c), t.Index
}

// After has f called once the change can be read.
func (t *Txn) After(f func()) { t.after = append(t.after, f) }
