package exchange

import (
	"errors"
	"fmt"
	"maps"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
)

// A batch fits one log entry of the shard that takes it, unless it is one large message.
const (
	batchMessages = 1000
	batchBytes    = 448 << 10
	// copiesAtOnce is how many copies a shard makes of a batch before it commits them.
	copiesAtOnce = 100_000
)

// Next returns the batch that follows what the peer has taken, or else a channel that is closed when there may be one.
func (p *Peer) Next(taken *Progress) (*Batch, <-chan struct{}) {
	waiting, cursors, from, mailboxes := p.waiting.Next(), taken.GetCursors(), mailbox.Cursor{}, p.exchange.shard.Mailboxes
	for priority, last := range cursors {
		from[priority] = last + 1
	}
	items := mailboxes.List(p.Mailbox, mailbox.Query{From: from, MaxCount: batchMessages, MaxBytes: batchBytes})
	if len(items) == 0 {
		return nil, waiting
	}
	b, bodies := &Batch{Priority: items[0].Priority, After: cursors[items[0].Priority]}, make([]byte, 0, mailbox.SizeOf(items))
	for _, item := range items {
		if item.Priority != b.Priority {
			break
		}
		if more, ok := mailboxes.AppendBody(bodies, p.Mailbox, item); ok {
			b.Numbers, b.Bodies, bodies = append(b.Numbers, item.Position.Number), append(b.Bodies, more[len(bodies):]), more
		}
		b.Through = item.Position.Number
	}
	return b, nil
}

// Account returns what has been freed because the peer has taken it.
func (p *Peer) Account() *Account {
	account := new(Account)
	p.exchange.shard.Record(accountPrefix+p.Name, account)
	return account
}

// Free begins to remove the messages that the peer has taken. The Free before must have ended.
// If the peer has taken fewer than it once had, its backup has taken over without them.
func (p *Peer) Free(taken *Progress) *shard.Pending {
	c, account := new(shard.Command), p.Account()
	if gap := account.Taken - taken.GetCount(); gap > 0 {
		p.exchange.Log.Warn("a shard has gone on from a backup, which lacks messages that it had taken", "link_to", p.Name, "messages", gap)
		account.Gap += gap
	}
	if account.Taken = taken.GetCount(); proto.Size(account) > 0 {
		c.Put(accountPrefix+p.Name, account)
	}
	for priority, last := range taken.GetCursors() {
		c.Settle = append(c.Settle, &shard.Settle{Mailbox: p.Mailbox, Priority: priority, First: 1, Count: last})
	}
	return p.exchange.shard.SubmitIdly(c)
}

// Taken returns how far this shard has taken the peer's messages. Nobody may change that.
func (p *Peer) Taken() *Progress {
	p.hearing.Lock()
	defer p.hearing.Unlock()
	return p.row.Taken
}

// ErrNoRoom marks a batch that may be taken later.
var ErrNoRoom = errors.New("there is no room for a batch")

// Take stores a batch from the peer for those who want its messages here, together
// with the cursor, so that each message is taken once however often it comes.
// It returns how many were new.
func (p *Peer) Take(b *Batch) (taken int, err error) {
	p.hearing.Lock()
	defer p.hearing.Unlock()
	cursor, size := p.row.Taken.GetCursors()[b.Priority], 0
	if b.After > cursor || len(b.Numbers) != len(b.Bodies) {
		return 0, fmt.Errorf("a batch begins after message %d, and the last to come was %d", b.After, cursor)
	}
	for _, body := range b.Bodies {
		size += len(body)
	}
	done, err := p.exchange.Room(int64(size))
	if err != nil {
		return 0, fmt.Errorf("%w: %w", ErrNoRoom, err)
	}
	defer done()

	c, copies, counted := new(shard.Command), 0, 0
	for i, number := range b.Numbers {
		if number <= cursor {
			continue
		}
		message := p.match(b.Bodies[i])
		if count := len(message.Mailboxes) + len(message.Unfit); count > 0 {
			message.Priority, message.Body, copies, c.Publish = b.Priority, b.Bodies[i], copies+count, append(c.Publish, message)
		}
		if taken++; copies > copiesAtOnce {
			if err := p.advance(c, b.Priority, number, taken-counted); err != nil {
				return 0, err
			}
			c, copies, counted = new(shard.Command), 0, taken
		}
	}
	return taken, p.advance(c, b.Priority, max(cursor, b.Through), taken-counted)
}

// match returns a message for the mailboxes that a body from the peer is for.
func (p *Peer) match(body []byte) *shard.Message {
	if clients := p.exchange.clients; clients != nil {
		return clients.Match(body)
	}
	return &shard.Message{Mailboxes: p.exchange.AppendLinks(nil, p, topicOf(body))}
}

// FromAbroad returns the mailboxes of a gateway that a body is for, which has come from another cluster by no link.
func (e *Exchange) FromAbroad(body []byte) []mailbox.ID {
	return e.AppendLinks(nil, &Peer{Abroad: true}, topicOf(body))
}

func topicOf(body []byte) []wsn.Name {
	address := new(Address)
	store.Must(proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(body, address))
	steps, _ := wsn.Topic(address.Topic).Steps() // as they were where it was published
	return steps
}

func (p *Peer) advance(c *shard.Command, priority mailbox.Priority, through uint64, count int) error {
	if err := p.Context.Err(); err != nil {
		return err
	}
	return p.commit(c, func(row *Row) {
		taken := &Progress{Cursors: map[mailbox.Priority]uint64{}, Count: row.Taken.GetCount() + int64(count)}
		maps.Copy(taken.Cursors, row.Taken.GetCursors())
		taken.Cursors[priority], row.Taken = through, taken
	})
}
