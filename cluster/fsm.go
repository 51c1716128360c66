package cluster

import (
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/store"
)

// fsm fits a Machine and its replica to Raft.
type fsm struct {
	replica *store.Replica
	machine Machine
	grown   chan struct{} // signals a log that is due for compaction
	shared  atomic.Uint64 // as in the last Proposal
}

var _ raft.ConfigurationStore = (*fsm)(nil)

// wrongTerm is the result of a command that was committed in another term than
// it was made in.
type wrongTerm struct{}

func (f *fsm) Apply(log *raft.Log) (result any) {
	entry, err := store.DecodeEntry(log.Data)
	store.Must(err)
	proposal := new(Proposal)
	store.Must(proto.Unmarshal(entry.Command, proposal))
	if proposal.Format > store.Format {
		store.Must(fmt.Errorf("log entry %d was %w", log.Index, store.ErrNewerFormat))
	}
	f.replica.Apply(log.Index, log.Term, func(txn *store.Txn) {
		if result = (wrongTerm{}); proposal.Term == log.Term {
			result = f.machine.Apply(txn, proposal.Command)
		}
	})
	f.shared.Store(proposal.Shared)
	if f.replica.LogBytes() >= stepBytes {
		select {
		case f.grown <- struct{}{}:
		default:
		}
	}
	return result
}

func (f *fsm) StoreConfiguration(index uint64, members raft.Configuration) {
	var log raft.Log
	store.Must(f.replica.GetLog(index, &log))
	f.replica.Apply(index, log.Term, func(txn *store.Txn) { txn.SetConfiguration(members) })
}

// Snapshot has nothing to copy: see the store's own account of snapshots.
func (f *fsm) Snapshot() (raft.FSMSnapshot, error) { return inPlace{}, nil }

func (f *fsm) Restore(io.ReadCloser) error {
	if err := f.replica.Install(); err != nil {
		return err
	}
	f.machine.Load()
	return nil
}

type inPlace struct{}

func (inPlace) Persist(raft.SnapshotSink) error { return nil }
func (inPlace) Release()                        {}
