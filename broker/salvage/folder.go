package salvage

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// Folder salvages from the data folder of a node that has stopped, through the node whose
// root is at a URL. It tells done of each shard that has been replaced, and deletes nothing.
func Folder(ctx context.Context, dir, url string, done func(*manager.Group, *Tally)) (err error) {
	folder, err := store.OpenExisting(vfs.Default, dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, folder.Close()) }()
	own := new(overlay.Own)
	if _, err := folder.ReadOwn(own); err != nil || own.State == nil {
		return errors.Join(fmt.Errorf("the data folder %s has never belonged to an overlay", dir), err)
	}
	now, err := topology.Fetch(ctx, url)
	if err != nil {
		return err
	}
	roster := own.State.Roster
	if now.Name != roster.Overlay {
		return fmt.Errorf("the data folder %s belongs to the overlay %s, and %s to %s", dir, roster.Overlay, url, now.Name)
	}
	if slices.ContainsFunc(now.Nodes(), func(n topology.Node) bool { return n.ID == own.Node() }) {
		return fmt.Errorf("the data folder %s is that of a member, and has not been replaced: start its node instead", dir)
	}
	for _, g := range roster.Groups[1:] {
		for _, id := range g.Hosted() {
			if cluster.NodeOf(id) != own.Node() || now.Shard(g.Name).Incarnation <= g.Incarnation {
				continue
			}
			s := &sender{url: url + "/api/v1/shards/" + g.Name + "/salvage", incarnation: g.Incarnation}
			if err := s.sendReplica(ctx, folder, id); err != nil {
				return fmt.Errorf("salvage the %s: %w", g.Describe(), err)
			}
			done(g, &s.tally)
		}
	}
	return nil
}

// sender salvages from one replica.
type sender struct {
	url         string
	incarnation uint32
	tally       Tally
}

func (s *sender) sendReplica(ctx context.Context, folder *store.Store, id string) error {
	replica, err := folder.Replica(cluster.StoredAs(id))
	if err != nil {
		return err
	}
	defer replica.Close()
	old := shard.New(shard.Config{Replica: replica})
	if err := cluster.Replay(replica, old.Machine()); err != nil {
		return err
	}
	finds := map[mailbox.ID]*Find{}
	for id, resource := range home.Resources(old.Reader()) {
		finds[id] = &Find{Of: &Find_Resource{resource}}
	}
	for row := range exchange.Rows(old.Reader()) {
		finds[row.Mailbox] = &Find{Of: &Find_Link{row.Name}}
	}
	for _, id := range slices.Sorted(maps.Keys(finds)) {
		finds[id].Mailbox, finds[id].Incarnation = id, s.incarnation
		if err := s.sendMailbox(ctx, old.Reader().Mailboxes, finds[id]); err != nil {
			return err
		}
	}
	return nil
}

// A Find has up to so many messages and bytes, or else one message.
const findMessages, findBytes = 1000, 1 << 20

// sendMailbox sends one Find at least, since the successor may lack the resource itself.
func (s *sender) sendMailbox(ctx context.Context, mailboxes *mailbox.Set, find *Find) error {
	for cursor := (mailbox.Cursor{}); ; {
		items := mailboxes.List(find.Mailbox, mailbox.Query{From: cursor, MaxCount: findMessages, MaxBytes: findBytes})
		if len(items) == 0 && len(cursor) > 0 {
			return nil
		}
		cursor.Pass(items)
		for _, item := range items {
			body, _ := mailboxes.AppendBody(nil, find.Mailbox, item) // nothing leaves a replica that does not run
			find.Items = append(find.Items, &Item{Priority: item.Priority, Number: item.Position.Number, Body: home.Labelled(body, item.Label)})
		}
		var tally Tally
		if err := rest.Call(ctx, http.MethodPost, s.url, store.Encode(find), &tally); err != nil {
			return err
		}
		s.tally.add(&tally)
		if find.Items = nil; len(items) == 0 {
			return nil
		}
	}
}

func (x *Tally) add(more *Tally) {
	x.Resources += more.Resources
	x.Salvaged += more.Salvaged
	x.Known += more.Known
	x.Unwanted += more.Unwanted
}
