// Package salvage hands what a replaced incarnation of a shard still holds to its
// successor. One half reads the data folder of a node that is locked out, and the other
// runs at the successor's leader. It is the server's own, and no part of the offered API.
package salvage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store/mailbox"
)

const service = "salvage"

// successor is a shard during one term. Its home is nil in a gateway.
type successor struct {
	*exchange.Exchange
	leader *shard.Leader
	home   *home.Home
}

// Offer has a shard's leader take Finds, until stop is called.
func Offer(node *overlay.Node, leader *shard.Leader, e *exchange.Exchange, h *home.Home) (stop func()) {
	return node.Offer(e.Name, service, peer.Answering(successor{e, leader, h}.take))
}

// Submit gives a Find to a shard's leader. To do so again adds nothing.
func Submit(ctx context.Context, node *overlay.Node, name string, find *Find) (*Tally, error) {
	tally := new(Tally)
	return tally, node.Call(ctx, name, service, find, tally)
}

func (s successor) take(_ context.Context, _ *peer.Stream, find *Find) (*Tally, error) {
	if err := find.check(); err != nil {
		return nil, peer.Refusef("that is not what a replica holds: %v", err)
	}
	if sender := find.GetSender(); sender != "" && s.Roster().Gone(sender) {
		return s.store(find, new(Tally), func(item *Item) []mailbox.ID { return s.FromAbroad(item.Body) })
	}
	if find.Incarnation >= cluster.Incarnation(s.leader.Term()) || find.GetSender() != "" {
		return nil, peer.Refusef("the shard that held it has not been replaced")
	}
	tally := new(Tally)
	to, err := s.mailboxFor(find, tally)
	if err != nil {
		return nil, err
	}
	if to == 0 || to != find.Mailbox && s.leader.Mailboxes.Summary().HasHad(find.Mailbox) { // or has another of the same name
		tally.Unwanted = int64(len(find.Items))
		return tally, nil
	}
	inherited, found := s.leader.Mailboxes.State(find.Mailbox), len(find.Items)
	find.Items = slices.DeleteFunc(find.Items, func(item *Item) bool {
		return inherited != nil && inherited.HasHad(mailbox.Position{Priority: item.Priority, Number: item.Number})
	})
	tally.Known = int64(found - len(find.Items))
	return s.store(find, tally, func(*Item) []mailbox.ID { return []mailbox.ID{to} })
}

// store puts each message in its mailboxes, unless it has been salvaged before.
func (s successor) store(find *Find, tally *Tally, mailboxesOf func(*Item) []mailbox.ID) (*Tally, error) {
	c, size := new(shard.Command), 0
	for _, item := range find.Items {
		key := fmt.Append(nil, "\x00salvage ", find.GetSender(), " ", find.Mailbox, item.Priority, mailbox.IncarnationOf(item.Number))
		message := &shard.Message{
			Body: item.Body, Priority: item.Priority, PublishedAt: item.PublishedAt, Mailboxes: mailboxesOf(item), Once: &shard.Once{Key: key, Number: item.Number},
		}
		c.Publish, size = append(c.Publish, message), size+len(item.Body)
	}
	done, err := s.Room(int64(size), exchange.Accepted)
	if err != nil {
		return nil, err
	}
	defer done()
	result, err := s.leader.Submit(c).Wait()
	tally.Salvaged, tally.Known = int64(len(find.Items)-result.Repeats), tally.Known+int64(result.Repeats)
	return tally, err
}

// check refuses what would stop a node once it was stored, as damage to its own data does.
func (x *Find) check() error {
	for _, item := range x.Items {
		if item.Priority >= sched.Lanes {
			return errors.New("a priority is out of range")
		}
		if err := home.CheckBody(item.Body); err != nil {
			return err
		}
	}
	if x.GetLink() != "" || x.GetSender() != "" {
		return nil
	}
	return x.GetResource().Check()
}

// mailboxFor returns 0 if nobody is left to want the messages.
func (s successor) mailboxFor(find *Find, tally *Tally) (mailbox.ID, error) {
	if resource := find.GetResource(); resource != nil && s.home != nil {
		id, made, err := s.home.Restore(resource)
		if made {
			tally.Resources++
		}
		return id, err
	}
	if s.Roster().Gone(find.GetLink()) {
		return 0, nil
	}
	p, err := s.Peer(find.GetLink())
	if err != nil {
		return 0, err
	}
	return p.Mailbox, nil
}
