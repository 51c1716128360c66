package salvage

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// wreck is a replica of a replaced incarnation.
type wreck struct {
	group       *manager.Group
	index, term uint64 // of its last entry
	reader      shard.Reader
	tally       Tally
	// now is the overlay that has gone on without it.
	now topology.Overlay
}

func (w *wreck) givenUp() bool { return w.now.Shard(w.group.Name).Name == "" }

func openWreck(folder *store.Store, g *manager.Group, id string, now topology.Overlay) (*wreck, error) {
	replica, err := folder.Replica(cluster.StoredAs(id))
	if err != nil {
		return nil, err
	}
	defer replica.Close() // which leaves it readable
	old := shard.New(shard.Config{Replica: replica})
	w := &wreck{group: g, reader: old.Reader(), now: now}
	w.index, w.term = replica.LastEntry()
	return w, cluster.Replay(replica, old.Machine())
}

func (w *wreck) sendResources(ctx context.Context, url string) error {
	resources := home.Resources(w.reader)
	for _, id := range slices.Sorted(maps.Keys(resources)) {
		if w.givenUp() {
			w.tally.Stranded += w.reader.Mailboxes.State(id).Count()
		} else if err := w.sendMailbox(ctx, url, w.group.Name, id, &Find_Resource{resources[id]}); err != nil {
			return err
		}
	}
	return nil
}

func (w *wreck) sendLinks(ctx context.Context, url string) error {
	for _, row := range slices.Collect(exchange.Rows(w.reader)) {
		var err error
		switch {
		case !w.givenUp():
			err = w.sendMailbox(ctx, url, w.group.Name, row.Mailbox, &Find_Link{row.Name})
		case w.group.Kind == manager.Kind_KIND_GATEWAY && w.now.Shard(row.Name).Kind == "gateway":
			err = w.sendMailbox(ctx, url, row.Name, row.Mailbox, &Find_Sender{w.group.Name})
		default:
			w.tally.Stranded += w.reader.Mailboxes.State(row.Mailbox).Count()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A Find has up to so many messages and bytes, or else one message.
const findMessages, findBytes = 1000, 1 << 20

// sendMailbox sends one Find at least, since the successor may lack the resource itself.
func (w *wreck) sendMailbox(ctx context.Context, url, to string, id mailbox.ID, of isFind_Of) error {
	find, mailboxes := &Find{Incarnation: w.group.Incarnation, Mailbox: id, Of: of}, w.reader.Mailboxes
	for cursor := (mailbox.Cursor{}); ; {
		items := mailboxes.List(id, mailbox.Query{From: cursor, MaxCount: findMessages, MaxBytes: findBytes})
		if len(items) == 0 && len(cursor) > 0 {
			return nil
		}
		cursor.Pass(items)
		for item, body := range mailboxes.Bodies(id, items) {
			find.Items = append(find.Items, &Item{Priority: item.Priority, Number: item.Position.Number, PublishedAt: item.PublishedAt, Body: home.Labelled(bytes.Clone(body), item.Label)})
		}
		var tally Tally
		if err := rest.Call(ctx, http.MethodPost, url+"/api/v1/shards/"+to+"/salvage", store.Encode(find), &tally); err != nil {
			return err
		}
		w.tally.add(&tally)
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
