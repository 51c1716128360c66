package home

import (
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// AcksID returns the id in the address to which a subscription's consumer may send acknowledgements.
func (o *Outbox) AcksID() string { return o.home.newID(AsBroker, "acknowledgements", o.Id) }

// AcksAddress returns that address.
func (o *Outbox) AcksAddress() string {
	return strings.TrimSuffix(o.Label.Address, SubscriptionPath+o.Id) + AcksPath + o.AcksID()
}

// OpenBatch commits Sending, with some letters as its batch.
func (o *Outbox) OpenBatch(letters []Letter) error {
	o.Sending.Batch = mailbox.Cursor{}
	for i := range letters {
		at := letters[i].Position
		o.Sending.Batch[at.Priority] = max(o.Sending.Batch[at.Priority], at.Number+1)
	}
	return o.commitSending()
}

// Abandon commits that the sequence is over, and with it the batch.
func (o *Outbox) Abandon() error {
	o.Sending.Id, o.Sending.Batch = "", nil
	return o.commitSending()
}

func (o *Outbox) commitSending() error {
	defer o.home.turns.Take(o.Id)()
	if o.home.route(o.Id) != o.route {
		return unknown("subscription", o.Id)
	}
	c := new(shard.Command)
	o.saveSending(c)
	return o.home.shard.Do(c)
}

// saveSending needs the subscription's turn, so that the record cannot outlive it.
func (o *Outbox) saveSending(c *shard.Command) {
	switch {
	case o.Sending == nil:
	case proto.Size(o.Sending) == 0:
		c.Delete(sendingPrefix + o.Id)
	default:
		c.Put(sendingPrefix+o.Id, o.Sending)
	}
}
