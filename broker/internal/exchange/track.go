package exchange

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/internal/signal"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// BatchBytes lets a batch fit one log entry of the shard that takes it, unless it is one large message.
const BatchBytes, batchMessages = 448 << 10, 1000

// Small reports whether a batch could have been twice as large.
func (x *Batch) Small() bool { return len(x.Bodies) < batchMessages/2 && x.bodyBytes() < BatchBytes/2 }

func (x *Batch) bodyBytes() (size int) {
	for _, body := range x.Bodies {
		size += len(body)
	}
	return size
}

// Track is the sending end of one lane of a link. Each has a stream of its own, so
// that none waits for the receipt of another.
type Track struct {
	*Peer
	Lane    sched.Lane
	waiting signal.Signal
}

func (p *Peer) layTracks() {
	for lane := range sched.Lane(sched.Lanes) {
		p.tracks[lane].Peer, p.tracks[lane].Lane = p, lane
	}
}

// Expect has some lanes ready before their first message, which would otherwise wait for a connection.
func (e *Exchange) Expect(lanes sched.Set) {
	if e.expected.Or(uint32(lanes))&uint32(lanes) != uint32(lanes) {
		e.peersChanged.Raise()
	}
}

// Tracks returns those that need a stream. Within a term they only become more.
func (p *Peer) Tracks() (tracks []*Track) {
	p.used.Or(uint32(p.exchange.shard.Mailboxes.Waiting(p.Mailbox))) // from before the term
	for lane := range sched.Set(p.used.Load() | p.exchange.expected.Load()).All() {
		tracks = append(tracks, &p.tracks[lane])
	}
	return tracks
}

func (p *Peer) filled(lanes sched.Set) {
	for lane := range lanes.All() {
		p.tracks[lane].waiting.Raise()
	}
	if p.used.Or(uint32(lanes))&uint32(lanes) != uint32(lanes) {
		p.exchange.peersChanged.Raise()
	}
}

// Next returns the batch that follows a number, or else a channel that is closed when there may be one.
func (t *Track) Next(after uint64) (*Batch, <-chan struct{}) {
	waiting, mailboxes := t.waiting.Next(), t.exchange.shard.Mailboxes
	q := mailbox.Query{From: mailbox.Cursor{t.Lane: after + 1}, Until: mailbox.Only(t.Lane), MaxCount: batchMessages, MaxBytes: BatchBytes}
	items := mailboxes.List(t.Mailbox, q)
	size := mailbox.SizeOf(items)
	if q.From.Pass(items); len(mailboxes.Lanes(t.Mailbox, q)) == 0 {
		t.Rest()
	} else if turn := t.turns.take(t.Lane, size, t.exchange.shard.Weights()); turn != nil {
		return nil, turn
	}
	if len(items) == 0 {
		return nil, waiting
	}
	b, bodies := &Batch{Priority: t.Lane, After: after, Through: items[len(items)-1].Position.Number}, make([]byte, 0, size)
	for item, body := range mailboxes.Bodies(t.Mailbox, items) {
		bodies = append(bodies, body...)
		b.Numbers, b.Bodies = append(b.Numbers, item.Position.Number), append(b.Bodies, bodies[len(bodies)-len(body):])
	}
	if t.Context.Err() != nil { // a snapshot may have taken the bodies away, which would pass for their expiry
		return nil, waiting
	}
	return b, nil
}

// Rest says that the track is not about to send, so that the others do not wait for it.
func (t *Track) Rest() { t.turns.leave(t.Lane) }

func (t *Track) accountKey() string { return fmt.Sprint(accountPrefix, t.Name, "/", t.Lane) }

func (t *Track) account() *Account {
	account := new(Account)
	t.exchange.shard.Record(t.accountKey(), account)
	return account
}

// Gap returns how many messages the peer had taken, and its backups lacked when they took over.
func (p *Peer) Gap() (gap int64) {
	for account := range shard.Records[Account](p.exchange.shard.Reader, accountPrefix+p.Name+"/", "") {
		gap += account.Gap
	}
	return gap
}

// Settled reports whether Free would have nothing to do.
func (t *Track) Settled(taken *Progress) bool {
	return !sched.Set(t.exchange.shard.Mailboxes.Waiting(t.Mailbox)).Has(t.Lane) && t.account().Taken == taken.GetCount()
}

// Free begins to remove the messages that the peer has taken. The Free before must have ended.
// If the peer has taken fewer than it once had, its backup has taken over without them.
func (t *Track) Free(taken *Progress) *shard.Pending {
	c, account := new(shard.Command), t.account()
	if gap := account.Taken - taken.GetCount(); gap > 0 {
		t.exchange.Log.Warn("a shard has gone on from a backup, which lacks messages that it had taken", "link_to", t.Name, "messages", gap)
		account.Gap += gap
	}
	if account.Taken = taken.GetCount(); proto.Size(account) > 0 {
		c.Put(t.accountKey(), account)
	}
	c.Settle = []*shard.Settle{{Mailbox: t.Mailbox, Priority: t.Lane, First: 1, Count: taken.GetCursor()}}
	return t.exchange.shard.SubmitIdly(c)
}
