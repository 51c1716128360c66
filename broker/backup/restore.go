package backup

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"io"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/store"
)

// Target is where a backup is to be restored.
type Target struct {
	// Dir is a data folder that is empty, or not there.
	Dir string
	// Settings take the place of the backup's, before any message is dropped by those.
	Settings map[string]string
}

// Check says what is wrong with a target, without reading the backup.
func (t Target) Check() error {
	if _, err := settings.Parse(t.Settings); err != nil {
		return err
	}
	return store.CheckEmpty(vfs.Default, t.Dir)
}

// keepFree is what a restore leaves of the disk, since Pebble cannot go on after a failed write.
const keepFree = 128 << 20

// Restore makes the target the data folder of the one node of an overlay, which has the
// name, the homes and the gateways of the backup's. After an error the folder is empty.
func (t Target) Restore(ctx context.Context, from io.Reader, tell func(Progress)) (summary Summary, err error) {
	r, err := newReader(ctx, from, tell)
	if err != nil {
		return summary, err
	}
	state := r.header.State.After(&manager.Command{Settings: t.Settings})
	values, err := settings.Parse(settings.Effective(state.Settings))
	if err != nil {
		return summary, fmt.Errorf("the backup's settings are wrong: %w", err)
	}
	own := &overlay.Own{Seed: newSeed()}
	own.State = state.Restored(own.Node(), values.Policy)
	err = store.Restore(vfs.Default, t.Dir, func(s *store.Store) error {
		s.Full = func() bool { free, _, err := s.Volume(); return err == nil && free < keepFree }
		ahead := forecast{values: values, now: time.Now()}
		if err := r.fill(s, own.State.Roster, ahead.add); err != nil {
			return err
		}
		if summary, err = r.end(); err != nil {
			return err
		}
		_, disk, _ := s.Volume() // or there is no warning
		summary.Warnings = ahead.warnings(disk)
		return found(s, own, values.Policy)
	})
	return summary, err
}

// fill gives each shard's founder its state, and then shows it to filled.
func (r *reader) fill(s *store.Store, roster *manager.Roster, filled func(*store.Replica)) error {
	for i, g := range r.header.groups() {
		replica, err := s.Replica(cluster.StoredAs(roster.Group(g.Name).Founder))
		if err != nil {
			return err
		}
		about := r.header.Shards[i]
		if err := replica.Fill(about.Index, about.Term, func(to io.Writer) error { return r.copyShard(to, g.Name) }); err != nil {
			return err
		}
		filled(replica)
	}
	return nil
}

// found gives the overlay a new authority, so that no former node can pass for a member.
// The shards are founded when the node starts, as any heir's are.
func found(s *store.Store, own *overlay.Own, policy manager.Policy) error {
	authority, err := peer.NewAuthority(own.State.Roster.Overlay, newSeed())
	if err != nil {
		return err
	}
	key := ed25519.NewKeyFromSeed(own.Seed).Public().(ed25519.PublicKey)
	if own.Credentials, err = authority.Sign(key, policy.CertificateLifetime); err != nil {
		return err
	}
	id := own.State.Roster.Manager().Founder
	replica, err := s.Replica(cluster.StoredAs(id))
	if err != nil {
		return err
	}
	defer replica.Close()
	first := &manager.Command{Restore: own.State, Authority: authority, Priorities: own.State.Priorities}
	if err := cluster.Found(replica, id, store.Encode(first)); err != nil {
		return err
	}
	s.WriteOwn(own)
	return nil
}

func newSeed() []byte {
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // it never fails
	return seed
}
