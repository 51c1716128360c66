package salvage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/store"
)

// Folders salvages from the data folders of nodes that have stopped, through the node whose
// root is at a URL. It tells done of each shard that has been replaced or given up, and deletes nothing.
func Folders(ctx context.Context, dirs []string, url string, done func(*manager.Group, *Tally)) (err error) {
	now, err := topology.Fetch(ctx, url)
	if err != nil {
		return err
	}
	var wrecks []*wreck
	for _, dir := range dirs {
		folder, openErr := store.OpenExisting(vfs.Default, dir, slog.New(slog.DiscardHandler))
		if openErr != nil {
			return openErr
		}
		defer func() { err = errors.Join(err, folder.Close()) }()
		found, err := wrecksIn(folder, now)
		if err != nil {
			return fmt.Errorf("the data folder %s %w", dir, err)
		}
		wrecks = append(wrecks, found...)
	}
	// Of each incarnation, the furthest replica will do. Another may have entries that were never committed.
	slices.SortStableFunc(wrecks, func(a, b *wreck) int {
		return cmp.Or(cmp.Compare(a.group.Name, b.group.Name), cmp.Compare(b.term, a.term), cmp.Compare(b.index, a.index))
	})
	wrecks = slices.CompactFunc(wrecks, func(a, b *wreck) bool {
		return a.group.Name == b.group.Name && a.group.Incarnation == b.group.Incarnation
	})
	// What waits in links goes last, when the subscriptions that it is for are back.
	for _, step := range []func(*wreck, context.Context, string) error{(*wreck).sendResources, (*wreck).sendLinks} {
		for _, w := range wrecks {
			if err := step(w, ctx, url); err != nil {
				return fmt.Errorf("salvage the %s: %w", w.group.Describe(), err)
			}
		}
	}
	for _, w := range wrecks {
		done(w.group, &w.tally)
	}
	return nil
}

// wrecksIn returns a folder's replicas of the shards that have been replaced or given up. Its errors go on from the folder's name.
func wrecksIn(folder *store.Store, now topology.Overlay) (wrecks []*wreck, err error) {
	own := new(overlay.Own)
	switch _, err := folder.ReadOwn(own); {
	case err != nil:
		return nil, fmt.Errorf("is unreadable: %w", err)
	case own.State.GetRoster().GetOverlay() != now.Name:
		return nil, fmt.Errorf("does not belong to the overlay %s", now.Name)
	case slices.ContainsFunc(now.Nodes(), func(n topology.Node) bool { return n.ID == own.Node() }):
		return nil, errors.New("is that of a member, and has not been replaced: start its node instead")
	}
	for _, g := range own.State.Roster.Groups[1:] {
		for _, id := range g.Hosted() {
			if is := now.Shard(g.Name); cluster.NodeOf(id) == own.Node() && (is.Name == "" || is.Incarnation > g.Incarnation) {
				w, err := openWreck(folder, g, id, now)
				if err != nil {
					return nil, fmt.Errorf("is unreadable: %w", err)
				}
				wrecks = append(wrecks, w)
			}
		}
	}
	return wrecks, nil
}
