package store

import (
	"bytes"
	"errors"
	"io"
	"math"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"
)

// The state is durable, so it is its own snapshot and the backlog is never
// copied: taking a snapshot only syncs, and opening one streams the state as it
// is at that moment, under that moment's index.

var _ raft.SnapshotStore = (*Replica)(nil)

// The ids of the only two snapshots that there can be.
const (
	currentSnapshot = "current"
	stagedSnapshot  = "staged"
)

// List returns the state as the one snapshot, unless it is empty.
func (r *Replica) List() ([]*raft.SnapshotMeta, error) {
	r.state.Lock()
	defer r.state.Unlock()
	if r.state.progress.Index == 0 {
		return nil, nil
	}
	return []*raft.SnapshotMeta{r.state.progress.meta(currentSnapshot)}, nil
}

func (x *Progress) meta(id string) *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: id, Index: x.Index, Term: x.Term,
		Configuration: raft.DecodeConfiguration(x.Configuration), ConfigurationIndex: x.ConfigurationIndex,
	}
}

// Open streams the state to another replica. For a snapshot that was just
// received it returns no bytes: those are in place, waiting for Install.
func (r *Replica) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	if id == currentSnapshot {
		return r.send()
	}
	r.state.Lock()
	defer r.state.Unlock()
	if r.state.staged == nil {
		return nil, nil, errNothingStaged
	}
	return r.state.staged.meta(id), io.NopCloser(new(bytes.Buffer)), nil
}

var errNothingStaged = errors.New("no snapshot has been received")

// Create begins a snapshot: another replica's if bytes are written to the
// sink, and this one's if none are.
func (r *Replica) Create(_ raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	return &sink{replica: r, progress: &Progress{
		Index: index, Term: term, Configuration: raft.EncodeConfiguration(members), ConfigurationIndex: membersIndex,
	}}, nil
}

type sink struct {
	replica  *Replica
	progress *Progress
	receiver *receiver // nil until the first write
}

func (s *sink) ID() string {
	if s.receiver != nil {
		return stagedSnapshot
	}
	return currentSnapshot
}

func (s *sink) Write(p []byte) (int, error) {
	if s.replica.store.full() {
		return 0, errFull
	}
	if s.receiver == nil {
		s.receiver = s.replica.receive(s.progress)
	}
	s.replica.store.received.Add(int64(len(p)))
	return s.receiver.Write(p)
}

func (s *sink) Cancel() error {
	if s.receiver == nil {
		return nil
	}
	return s.receiver.cancel()
}

func (s *sink) Close() error {
	if s.receiver != nil {
		return s.receiver.finish()
	}
	// Raft's index may be past the state's, by entries that change no state.
	// The log is about to be cut there, so the state must say that it has them.
	s.replica.Apply(s.progress.Index, s.progress.Term, func(*Txn) {})
	return s.replica.db.LogData(nil, pebble.Sync)
}

// Install replaces the state and the log with the snapshot that was received,
// in one atomic write.
func (r *Replica) Install() error {
	r.state.Lock()
	defer r.state.Unlock()
	staged, old := r.state.staged, r.keys()
	if staged == nil {
		return errNothingStaged
	}
	batch := r.db.NewBatch()
	defer batch.Close()
	Must(batch.Set(r.prefix.progress(), Encode(staged), nil))
	Must(batch.DeleteRange(old, PrefixEnd(old), nil))
	if err := batch.Commit(pebble.Sync); err != nil {
		return err
	}
	r.adopt(staged)
	r.recent.drop(0, math.MaxUint64)
	r.state.staged = nil
	r.logBytes.Store(0)
	r.log.Lock()
	defer r.log.Unlock()
	r.log.first = r.log.next
	return nil
}
