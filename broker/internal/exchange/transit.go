package exchange

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
)

// copiesAtOnce is how many copies a shard makes of a batch before it commits them.
const copiesAtOnce = 100_000

// Taken returns how far this shard has taken one lane of the peer's messages. Nobody may change that.
func (p *Peer) Taken(lane sched.Lane) *Progress {
	p.hearing.Lock()
	defer p.hearing.Unlock()
	return p.row.Taken[lane]
}

// ErrNoRoom marks a batch that may be taken later.
var ErrNoRoom = errors.New("there is no room for a batch")

// Take stores a batch from the peer for those who want its messages here, together
// with the cursor, so that each message is taken once however often it comes.
// It returns how many were new.
func (p *Peer) Take(b *Batch) (taken int, err error) {
	p.hearing.Lock()
	defer p.hearing.Unlock()
	cursor := p.row.Taken[b.Priority].GetCursor()
	if b.After > cursor || len(b.Numbers) != len(b.Bodies) || b.Priority >= sched.Lanes {
		return 0, fmt.Errorf("a batch begins after message %d, and the last to come was %d", b.After, cursor)
	}
	done, err := p.exchange.Room(int64(b.bodyBytes()), Accepted)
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
		if row.Taken == nil {
			row.Taken = map[sched.Lane]*Progress{}
		}
		row.Taken[priority] = &Progress{Cursor: through, Count: row.Taken[priority].GetCount() + int64(count)}
	})
}
