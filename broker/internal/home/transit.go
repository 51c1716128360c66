package home

import (
	"fmt"
	"maps"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/routing/filter"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
)

// A batch fits one log entry of the home that takes it, unless it is one large message.
const (
	batchMessages = 1000
	batchBytes    = 448 << 10
	// copiesAtOnce is how many copies a home makes of a batch before it commits them.
	copiesAtOnce = 100_000
)

// Cursors has, for each priority, the number of the last message that a home has taken from a link.
type Cursors = map[mailbox.Priority]uint64

// Next returns the batch that follows cursors, or else a channel that is closed when there may be one.
func (p *Peer) Next(cursors Cursors) (*Batch, <-chan struct{}) {
	waiting, from, mailboxes := p.waiting.next(), mailbox.Cursor{}, p.home.shard.Mailboxes
	for priority, last := range cursors {
		from[priority] = last + 1
	}
	items := mailboxes.List(p.mailbox, mailbox.Query{From: from, MaxCount: batchMessages, MaxBytes: batchBytes})
	if len(items) == 0 {
		return nil, waiting
	}
	b, bodies := &Batch{Priority: items[0].Priority, After: cursors[items[0].Priority]}, make([]byte, 0, sizeOf(items))
	for _, item := range items {
		if item.Priority != b.Priority {
			break
		}
		if more, ok := mailboxes.AppendBody(bodies, p.mailbox, item); ok {
			b.Numbers, b.Bodies, bodies = append(b.Numbers, item.Position.Number), append(b.Bodies, more[len(bodies):]), more
		}
		b.Through = item.Position.Number
	}
	return b, nil
}

// Free begins to remove the messages that the peer has taken.
func (p *Peer) Free(cursors Cursors) *shard.Pending {
	c := new(shard.Command)
	for priority, last := range cursors {
		c.Settle = append(c.Settle, &shard.Settle{Mailbox: p.mailbox, Priority: priority, First: 1, Count: last})
	}
	return p.home.shard.Submit(c)
}

// Cursors returns how far this home has taken the peer's messages.
func (p *Peer) Cursors() Cursors {
	p.hearing.Lock()
	defer p.hearing.Unlock()
	return maps.Clone(p.row.Cursors)
}

// Take stores a batch from the peer for this home's own subscriptions, together
// with the cursor, so that each message is taken once however often it comes.
// It returns how many were new.
func (p *Peer) Take(b *Batch) (taken int, err error) {
	h := p.home
	p.hearing.Lock()
	defer p.hearing.Unlock()
	cursor, size := p.row.Cursors[b.Priority], 0
	if b.After > cursor || len(b.Numbers) != len(b.Bodies) {
		return 0, fmt.Errorf("a batch begins after message %d, and the last to come was %d", b.After, cursor)
	}
	for _, body := range b.Bodies {
		size += len(body)
	}
	done, err := h.config.Room(int64(size))
	if err != nil {
		return 0, err
	}
	defer done()

	c, copies, rules := new(shard.Command), 0, h.config.Rules()
	for i, number := range b.Numbers {
		if number <= cursor {
			continue
		}
		body := new(Body)
		store.Must(proto.Unmarshal(b.Bodies[i], body))
		steps, _ := wsn.Topic(body.Topic).Steps() // as they were where it was published
		message := h.match(&filter.Message{Topic: steps, Payload: body.Payload.element()}, rules)
		if message.Priority = b.Priority; body.Once != nil {
			message.Once = &shard.Once{Key: body.Once, Number: 1}
		}
		if count := len(message.Mailboxes) + len(message.Unfit); count > 0 {
			message.Body, copies, c.Publish = b.Bodies[i], copies+count, append(c.Publish, message)
		}
		if taken++; copies > copiesAtOnce {
			if err := p.advance(c, b.Priority, number); err != nil {
				return 0, err
			}
			c, copies = new(shard.Command), 0
		}
	}
	return taken, p.advance(c, b.Priority, max(cursor, b.Through))
}

func (p *Peer) advance(c *shard.Command, priority mailbox.Priority, through uint64) error {
	if err := p.Context.Err(); err != nil {
		return err
	}
	return p.commit(c, func(row *Row) {
		if row.Cursors == nil {
			row.Cursors = Cursors{}
		}
		row.Cursors[priority] = through
	})
}
