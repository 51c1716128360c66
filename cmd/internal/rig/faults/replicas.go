package faults

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/belfry-mq/belfry/cmd/internal/rig/faulty"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// state sums up a replica.
type state struct {
	node, replica string
	// shard lists the members, which tells one shard from another.
	shard  string
	index  uint64
	digest [sha256.Size]byte
}

// quietAfter is about when followers have applied the last commit.
const quietAfter = 500 * time.Millisecond

var errBehind = errors.New("a replica is behind the others")

// compareReplicas stops the overlay, and checks that all replicas of each shard hold
// the same bytes. It returns how many there are.
func (o *overlay) compareReplicas(ctx context.Context) (int, error) {
	for try := 1; ; try++ {
		if err := retry.Wait(ctx, time.Duration(try)*quietAfter); err != nil {
			return 0, err
		}
		states, resume, err := o.freeze()
		if err == nil {
			err = agree(states)
		}
		if err == nil {
			return len(states), nil
		}
		if !errors.Is(err, errBehind) || try == 5 {
			return 0, err
		}
		if err := errors.Join(resume(), o.settle(ctx)); err != nil {
			return 0, err
		}
	}
}

// freeze cuts the network before it stops the nodes, so that they commit no farewells.
func (o *overlay) freeze() (states []state, resume undo, err error) {
	all := o.all()
	rejoin, cutErr := atOnce(all, func(m *member) (undo, error) {
		return m.afflict(func(c *faulty.Conditions) { c.Mute, c.Deaf, c.Reset = addresses(all), addresses(all), true })
	})
	time.Sleep(faulty.InForceWithin)
	restart, err := atOnce(all, func(m *member) (undo, error) { return m.stop(syscall.SIGTERM) })
	err = errors.Join(cutErr, err)
	for _, m := range all {
		more, readErr := readStates(m)
		states, err = append(states, more...), errors.Join(err, readErr)
	}
	return states, func() error { return errors.Join(rejoin(), restart()) }, err
}

func readStates(m *member) (states []state, err error) {
	s, err := store.Open(vfs.Default, m.Data, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	defer s.Close()
	for _, name := range s.Replicas() {
		st, err := readState(s, name)
		if err != nil {
			return nil, fmt.Errorf("read the replica %s at %s: %w", name, m.Name, err)
		}
		st.node = m.Name
		states = append(states, st)
	}
	return states, nil
}

// readState digests the snapshot that the replica would send: its state and its bodies.
func readState(s *store.Store, name string) (state, error) {
	replica, err := s.Replica(name)
	if err != nil {
		return state{}, err
	}
	defer replica.Close()
	snapshots, err := replica.List()
	if err != nil || len(snapshots) == 0 {
		return state{replica: name}, err
	}
	meta, snapshot, err := replica.Open(snapshots[0].ID)
	if err != nil {
		return state{}, err
	}
	defer snapshot.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, snapshot)
	return state{replica: name, shard: fmt.Sprint(meta.Configuration.Servers), index: meta.Index, digest: [sha256.Size]byte(hash.Sum(nil))}, err
}

// agree allows indexes to differ where the bytes do not, as some entries change nothing.
func agree(states []state) (err error) {
	for _, a := range states {
		peers := 0
		for _, b := range states {
			switch {
			case a.shard != b.shard || a == b:
				continue
			case a.digest != b.digest && a.index == b.index:
				return fmt.Errorf("the replicas %s at %s and %s at %s differ, both after entry %d", a.replica, a.node, b.replica, b.node, a.index)
			case a.digest != b.digest && a.index < b.index:
				err = fmt.Errorf("%w: %s at %s has applied entry %d, and %s entry %d", errBehind, a.replica, a.node, a.index, b.node, b.index)
			}
			peers++
		}
		if peers == 0 || a.index == 0 {
			err = fmt.Errorf("%w: %s at %s has members that no other has: %s", errBehind, a.replica, a.node, a.shard)
		}
	}
	return err
}
