package home

import (
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// Outbox is a push subscription as its one pusher sees it.
type Outbox struct {
	*Subscription
	// Sending is nil without reliable messaging. The pusher changes it, and it is stored when a batch is opened or removed.
	Sending *Sending

	home   *Home
	route  *route
	teller teller
	// news is what the letters that were last read tell of.
	news tidings
}

// Outbox returns that of a subscription, or nil if it is not to deliver now.
func (h *Home) Outbox(id string) *Outbox {
	o := &Outbox{Subscription: h.readSubscription(id), home: h, route: h.route(id), teller: teller{home: h, key: subscriptionPrefix + id}}
	if o.Subscription == nil || o.route == nil || o.route.mailbox != o.Mailbox || !o.Open() {
		return nil
	}
	if o.Terms.Reliable != "" {
		o.Sending = new(Sending)
		h.shard.Record(sendingPrefix+id, o.Sending)
	}
	return o
}

// Open reports whether the subscription is still to deliver.
func (o *Outbox) Open() bool { return o.route.pushing.Load() && !o.home.ended(o.route.endsAt.Load()) }

// List returns waiting messages without reading them, and their size.
func (o *Outbox) List(q mailbox.Query) ([]mailbox.Waiting, int64) {
	items := o.home.shard.Mailboxes.List(o.Mailbox, q)
	return items, mailbox.SizeOf(items)
}

// Choose is List by the shares of the lanes.
func (o *Outbox) Choose(q mailbox.Query, s *sched.Scheduler) ([]mailbox.Waiting, int64) {
	items := o.home.shard.Choose(o.Mailbox, q, s)
	return items, mailbox.SizeOf(items)
}

// Waiting returns the lanes of a mailbox that hold messages. It takes none of the home's locks.
func (h *Home) Waiting(id mailbox.ID) sched.Set { return sched.Set(h.shard.Mailboxes.Waiting(id)) }

// Weights returns those of the lanes.
func (h *Home) Weights() *sched.Weights { return h.shard.Weights() }

// Read returns those of items that are still there, ready to send. The first says what was lost.
func (o *Outbox) Read(items []mailbox.Waiting) []Letter {
	news, loss := o.teller.untold(o.Mailbox, o.Intake)
	letters := o.home.permitted(o.Owner, o.Mailbox, o.home.read(o.Mailbox, items, o.Label))
	for i := range letters {
		o.home.sign(&letters[i].Notification)
	}
	if o.news = news; len(letters) > 0 {
		letters[0].Lost = loss
	}
	return letters
}

// Acknowledge begins to remove the letters that were last read, as delivered. Unless it is
// pressing, that waits a moment for another commit to travel with.
func (o *Outbox) Acknowledge(letters []Letter, pressing bool) *shard.Pending {
	c, positions, classes := new(shard.Command), make([]mailbox.Position, len(letters)), o.home.Classes()
	for i := range letters {
		positions[i] = letters[i].Position
		pressing = pressing || classes.Of(positions[i].Priority).Deadline > 0 // which the commit's time is held against
		c.Acknowledge(o.Mailbox, positions[i])
	}
	o.teller.heard(o.news)
	if o.teller.arrived(o.Mailbox, positions); o.teller.changed || o.Sending != nil {
		defer o.home.turns.Take(o.Id)() // so that the record cannot outlive its subscription
		if o.home.route(o.Id) == o.route {
			o.teller.save(c)
			o.saveSending(c)
		}
	}
	if pressing || len(c.Records) > 0 {
		return o.home.shard.Submit(c)
	}
	return o.home.shard.SubmitIdly(c)
}

// Reject begins to move a letter to the dead letters.
func (o *Outbox) Reject(letter Letter, reason string) *shard.Pending {
	c := new(shard.Command)
	c.Reject(o.Mailbox, letter.Position, reason)
	return o.home.shard.Submit(c)
}
