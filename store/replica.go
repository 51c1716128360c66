package store

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"google.golang.org/protobuf/proto"
)

// Replica is this node's copy of one Raft group. To Raft it is the log store,
// the stable store and the snapshot store; to a state machine it is a sorted
// map, changed through a Txn and read through a View.
type Replica struct {
	store  *Store
	db     *pebble.DB
	prefix replicaPrefix
	gen    atomic.Pointer[generation]
	stop   context.CancelFunc

	// state is held by a Txn and while the log is cut, since a part is freed by
	// whichever of the two lets go of it last. It is taken before log.
	state struct {
		sync.Mutex
		progress *Progress
		staged   *Progress // of a snapshot that is received and not yet installed
		garbage  garbage
	}

	// The log holds the entries from first up to, and without, next.
	log struct {
		sync.Mutex
		first, next uint64
	}
	recent   recent
	logBytes atomic.Int64 // what the log takes
	appended atomic.Int64 // what was ever added to it since opening
}

// Replica opens the replica of that name, which is empty if it is new.
func (s *Store) Replica(name string) (*Replica, error) {
	r := &Replica{store: s, db: s.db, prefix: prefixOf(name)}
	if err := r.load(); err != nil {
		return nil, fmt.Errorf("open the replica %s: %w", name, err)
	}
	ctx, stop := context.WithCancel(s.ctx)
	r.stop = stop
	s.running.Go(func() { r.reclaim(ctx) })
	return r, nil
}

// Close ends the replica's background work. So does closing the store.
func (r *Replica) Close() { r.stop() }

// Replicas returns the names of those that have anything stored.
func (s *Store) Replicas() (names []string) {
	for from, more := []byte("r"), true; more; {
		more = false
		Must(scan(s.db, from, []byte("s"), func(key, _ []byte) bool {
			name, _, _ := strings.Cut(string(key[1:]), "\x00")
			names, from, more = append(names, name), PrefixEnd(prefixOf(name)), true
			return false
		}))
	}
	return names
}

// Drop deletes a replica that is not open, and gives back its space.
func (s *Store) Drop(name string) {
	from := prefixOf(name)
	Must(s.db.DeleteRange(from, PrefixEnd(from), pebble.Sync))
	s.running.Go(func() { _ = s.db.Compact(s.ctx, from, PrefixEnd(from), false) }) // or later writes bring it about
}

func (r *Replica) load() error {
	progress, err := r.readProgress(r.db)
	if err != nil {
		return err
	}
	r.adopt(progress)
	// A crash may have left half a snapshot behind.
	if err := r.erase(r.prefix.generation(progress.Generation + 1)); err != nil {
		return err
	}
	if err := r.measureLog(); err != nil {
		return err
	}
	return r.guessGarbage()
}

func (r *Replica) readProgress(from pebble.Reader) (*Progress, error) {
	value, err := get(from, r.prefix.progress())
	if err != nil {
		return nil, err
	}
	progress := new(Progress)
	return progress, proto.Unmarshal(value, progress)
}

func (r *Replica) adopt(progress *Progress) {
	gen := r.prefix.generation(progress.Generation)
	r.gen.Store(&gen)
	r.state.progress = progress
}

func (r *Replica) keys() generation { return *r.gen.Load() }

// erase deletes a generation. It looks first, as a range tombstone slows reads.
func (r *Replica) erase(gen generation) error {
	used := false
	err := scan(r.db, gen, PrefixEnd(gen), func(_, _ []byte) bool { used = true; return false })
	if err != nil || !used {
		return err
	}
	return r.db.DeleteRange(gen, PrefixEnd(gen), pebble.NoSync)
}

// Applied returns the index of the last log entry that the state includes.
func (r *Replica) Applied() uint64 {
	r.state.Lock()
	defer r.state.Unlock()
	return r.state.progress.Index
}

// HeldBytes returns the size of the bodies that the state holds.
func (r *Replica) HeldBytes() int64 {
	r.state.Lock()
	defer r.state.Unlock()
	return r.state.progress.HeldBytes
}

// scan visits the keys from from up to, and without, to, while visit says so.
// The bytes that visit gets are its only for the call.
func scan(r pebble.Reader, from, to []byte, visit func(key, value []byte) bool) error {
	iter, err := r.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return err
	}
	for ok := iter.First(); ok; ok = iter.Next() {
		value, err := iter.ValueAndErr()
		if err != nil || !visit(iter.Key(), value) {
			break
		}
	}
	return iter.Close()
}

// Encode marshals a record for the store or the log.
func Encode(m proto.Message) []byte { return Append(nil, m) }

// Append is Encode at the end of dst.
func Append(dst []byte, m proto.Message) []byte {
	data, err := proto.MarshalOptions{}.MarshalAppend(dst, m)
	Must(err)
	return data
}
