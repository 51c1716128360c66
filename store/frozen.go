package store

import (
	"errors"
	"io"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"
)

// Frozen is a replica's state as it was at one moment. Until it is closed, the
// disk keeps what has been deleted since, and the store does not close.
type Frozen struct {
	store    *Store
	view     *pebble.Snapshot
	gen      generation
	progress *Progress
}

// Freeze copies nothing, and holds up nobody.
func (r *Replica) Freeze() (*Frozen, error) {
	view := r.db.NewSnapshot()
	progress, err := r.readProgress(view)
	if err != nil {
		return nil, errors.Join(err, view.Close())
	}
	r.store.running.Add(1)
	return &Frozen{r.store, view, r.prefix.generation(progress.Generation), progress}, nil
}

// LastEntry returns the last one that the state includes.
func (f *Frozen) LastEntry() (index, term uint64) { return f.progress.Index, f.progress.Term }

// WriteTo writes the state as a snapshot travels.
func (f *Frozen) WriteTo(w io.Writer) (int64, error) {
	return writeChunks(w, f.view, f.gen, f.progress)
}

// Close must be called once.
func (f *Frozen) Close() error {
	defer f.store.running.Done()
	return f.view.Close()
}

// Fill gives a replica that does not run the state of a Frozen, which write is to copy. It is no member of any group then.
func (r *Replica) Fill(index, term uint64, write func(io.Writer) error) error {
	sink, err := r.Create(raft.SnapshotVersionMax, index, term, raft.Configuration{}, 0, nil)
	if err != nil {
		return err
	}
	if err := write(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	if err := sink.Close(); err != nil {
		return err
	}
	return r.Install()
}
