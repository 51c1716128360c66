package home

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
)

// leases says which messages of a PullPoint are with which receiver. Leases are
// stored, so that a restart does not hand a message that one receiver is
// working on to another.
type leases struct {
	pullPoint string
	held      map[string]*lease // by receiver
	holder    map[mailbox.Position]string
	// Every message before the frontier is leased or gone. Searching from there
	// keeps one slow receiver from making the others wade through tombstones.
	frontier mailbox.Cursor
	changed  map[string]bool // receivers whose records are out of date
	// shares is for all receivers together, and begins anew with each term.
	shares sched.Scheduler

	teller teller
	// quietAt is how many messages the whole shard had lost when there was last nothing to tell.
	quietAt int64

	// stream is closed to end the Stream that reads the PullPoint, if one does.
	stream chan struct{}
}

type lease struct {
	until     int64
	positions []mailbox.Position // some may have been settled since
	// news is what came with them, and counts as heard once one is settled.
	news tidings
}

// leaseGrace is how long leases last into a new term, since nobody could extend
// them while the broker was away.
const leaseGrace = 30 * time.Second

func leaseKey(pullPoint, receiver string) string { return leasePrefix + pullPoint + "/" + receiver }

func (h *Home) loadLeases(pullPoint string) *leases {
	l := &leases{
		pullPoint: pullPoint, held: map[string]*lease{}, holder: map[mailbox.Position]string{},
		frontier: mailbox.Cursor{}, changed: map[string]bool{}, teller: teller{home: h, key: pullPointPrefix + pullPoint},
	}
	for receiver, value := range h.shard.Records(leaseKey(pullPoint, ""), "") {
		record := new(Lease)
		store.Must(proto.Unmarshal(value, record))
		positions := make([]mailbox.Position, len(record.Numbers))
		for i := range positions {
			positions[i] = mailbox.Position{Priority: record.Priorities[i], Number: record.Numbers[i]}
		}
		l.grant(receiver, &lease{max(record.Until, h.began.Add(leaseGrace).UnixMilli()), positions, record.News})
	}
	clear(l.changed)
	return l
}

// grant leases messages to a receiver that holds none.
func (l *leases) grant(receiver string, granted *lease) {
	l.held[receiver], l.changed[receiver] = granted, true
	for _, at := range granted.positions {
		l.holder[at] = receiver
	}
}

func (l *leases) extend(receiver string, until int64) {
	if held := l.held[receiver]; held != nil {
		held.until, l.changed[receiver] = until, true
	}
}

// settle forgets the messages that are leaving the PullPoint's mailbox.
func (l *leases) settle(id mailbox.ID, positions map[mailbox.Position]bool) {
	var leased []mailbox.Position
	for at := range positions {
		if receiver, ok := l.holder[at]; ok {
			delete(l.holder, at)
			l.teller.heard(l.held[receiver].news)
			l.held[receiver].news, l.changed[receiver], leased = nil, true, append(leased, at)
		}
	}
	if len(leased) > 0 {
		l.teller.arrived(id, leased)
	}
}

// untold returns the losses that the next reply is to tell of. One receiver is told at a time.
func (l *leases) untold(h *Home, p *pullPoint) (news tidings, loss wsn.Loss) {
	everybodys := lostIn(h.shard.Mailboxes.Summary().Tally)
	if everybodys == l.quietAt { // which spares a look at what may be thousands of feeders
		return nil, loss
	}
	for _, held := range l.held {
		if len(held.news) > 0 {
			return nil, loss
		}
	}
	if news, loss = l.teller.untold(h.mailboxesOf(p)...); news == nil {
		l.quietAt = everybodys
	}
	return news, loss
}

// release takes back what a receiver has not settled, and reports whether there was any.
func (l *leases) release(receiver string) (released bool) {
	held := l.held[receiver]
	if held == nil {
		return false
	}
	for _, at := range held.positions {
		if l.holder[at] == receiver {
			delete(l.holder, at)
			l.frontier.Rewind(at)
			released = true
		}
	}
	delete(l.held, receiver)
	l.changed[receiver] = true
	return released
}

// expire releases the leases that have run out.
func (l *leases) expire(now int64) {
	for receiver, held := range l.held {
		if held.until <= now {
			l.release(receiver)
		}
	}
}

// nextExpiry returns when the next lease runs out, or latest if that is sooner.
func (l *leases) nextExpiry(latest int64) int64 {
	for _, held := range l.held {
		latest = min(latest, held.until)
	}
	return latest
}

// save has c bring the records up to date.
func (l *leases) save(c *shard.Command) {
	for receiver := range l.changed {
		record := new(Lease)
		if held := l.held[receiver]; held != nil {
			held.positions = slices.DeleteFunc(held.positions, func(at mailbox.Position) bool { return l.holder[at] != receiver })
			record.Until, record.News = held.until, held.news
			for _, at := range held.positions {
				record.Priorities, record.Numbers = append(record.Priorities, at.Priority), append(record.Numbers, at.Number)
			}
		}
		if len(record.Numbers) > 0 {
			c.Put(leaseKey(l.pullPoint, receiver), record)
		} else {
			delete(l.held, receiver)
			c.Delete(leaseKey(l.pullPoint, receiver))
		}
	}
	clear(l.changed)
	l.teller.save(c)
}
