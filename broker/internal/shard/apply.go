package shard

import (
	"encoding/binary"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// The numbers of Once are kept in a keyed mailbox of the shard's own, which
// forgets a key after a time, or the oldest keys when it is full.
const (
	onceMailbox  mailbox.ID = 1
	onceLifetime            = 24 * time.Hour
	onceQuota               = 1 << 30
)

// Result is what a command did.
type Result struct {
	// Repeats counts the messages that were dropped as repeats.
	Repeats int
	// Reviewed counts the dead letters that were resent or purged.
	Reviewed int
}

// machine keeps the methods that only the group calls out of Shard's own.
type machine struct{ *Shard }

func (m machine) Load() {
	m.mailboxes.Load()
	m.term = 0
	if term := m.view().Get(termKey); term != nil {
		m.term = binary.BigEndian.Uint64(term)
	}
	m.loadStamp()
	m.expectTimer(0)
}

func (m machine) Apply(txn *store.Txn, data []byte) any {
	batch := new(Batch)
	store.Must(proto.Unmarshal(data, batch))
	batch.spellOut()
	results := make([]Result, len(batch.Commands))
	events := m.mailboxes.Change(txn, batch.Now, func(mailboxes *mailbox.Change) {
		if txn.Term != m.term {
			m.beginTerm(txn, mailboxes)
		}
		for i, command := range batch.Commands {
			results[i] = m.apply(txn, mailboxes, command)
		}
	})
	m.keepStamp(txn, batch.Stamp)
	txn.After(func() {
		if watcher := m.watcher.Load(); watcher != nil {
			(*watcher)(events)
		}
	})
	return results
}

var termKey = []byte("T")

// beginTerm runs before a new leader's first command.
func (m machine) beginTerm(txn *store.Txn, mailboxes *mailbox.Change) {
	m.term = txn.Term
	txn.Set(termKey, binary.BigEndian.AppendUint64(nil, txn.Term))
	mailboxes.Incarnate(cluster.Incarnation(txn.Term))
	mailboxes.Create(onceMailbox, &mailbox.Policy{Keyed: true, LifetimeMs: onceLifetime.Milliseconds(), QuotaBytes: onceQuota})
	abandonStaged(txn)
}

func (m machine) apply(txn *store.Txn, mailboxes *mailbox.Change, c *Command) (result Result) {
	defer restage(txn, c)
	if repeat(mailboxes, c.Once) {
		return Result{Repeats: len(c.Publish)}
	}
	if c.Limits != nil {
		mailboxes.SetLimits(c.Limits)
	}
	for _, setup := range c.Create {
		mailboxes.Create(setup.Mailbox, setup.Policy)
		mailboxes.Bill(setup.Mailbox, setup.Tenant)
	}
	for _, setup := range c.Configure {
		mailboxes.Configure(setup.Mailbox, setup.Policy)
	}
	for _, s := range c.Settle {
		s.apply(mailboxes)
	}
	for _, review := range c.Review {
		result.Reviewed += review.apply(mailboxes)
	}
	for _, id := range c.Excuse {
		mailboxes.Excuse(id)
	}
	for _, message := range c.Publish {
		if repeat(mailboxes, message.Once) {
			result.Repeats++
			continue
		}
		message.apply(txn, mailboxes)
	}
	for _, record := range c.Records {
		record.apply(txn)
	}
	for _, timer := range c.Timers {
		m.setTimer(txn, timer)
	}
	for _, id := range c.Drop {
		mailboxes.Drop(id)
	}
	for _, id := range c.Tidy {
		mailboxes.Tidy(id)
	}
	return result
}

// repeat reports whether once was seen before, and remembers it if not.
func repeat(mailboxes *mailbox.Change, once *Once) bool {
	if once == nil {
		return false
	}
	if once.Number <= mailboxes.Number(onceMailbox, once.Key) {
		return true
	}
	mailboxes.Append(mailbox.Message{Priority: sched.Default, Key: once.Key, Number: once.Number}, onceMailbox)
	return false
}

// locate gives the parts that came with this entry its index, which their
// proposer could not know.
func locate(txn *store.Txn, parts []*store.Part) {
	for _, part := range parts {
		if part.Index == 0 {
			part.Index = txn.Index
		}
	}
}

func (x *Message) apply(txn *store.Txn, mailboxes *mailbox.Change) {
	locate(txn, x.Parts)
	m := mailbox.Message{Priority: x.Priority, Parts: x.Parts, PublishedAt: x.PublishedAt, Key: x.Key, Supersedes: x.Supersedes}
	mailboxes.Append(m, x.Mailboxes...)
	for _, id := range x.Unfit {
		mailboxes.AppendDead(id, m, x.Reason)
	}
	if m.Key = x.Filing.GetKey(); x.Filing.GetErase() {
		mailboxes.Erase(x.Filing.Mailbox, m.Key)
	} else if x.Filing != nil {
		mailboxes.Append(m, x.Filing.Mailbox)
	}
}

func (x *Settle) apply(mailboxes *mailbox.Change) {
	first := mailbox.Position{Priority: x.Priority, Number: x.First}
	switch {
	case x.Rejected:
		mailboxes.Reject(x.Mailbox, first, x.Count, x.Reason)
	case x.To != 0:
		mailboxes.Transfer(x.Mailbox, first, x.Count, x.To)
	case x.Missed:
		mailboxes.Miss(x.Mailbox, x.Priority, x.Count)
	default:
		mailboxes.Acknowledge(x.Mailbox, first, x.Count)
	}
}

func (x *Review) apply(mailboxes *mailbox.Change) int {
	first := mailbox.Position{Priority: x.Priority, Number: x.First}
	if x.Resend {
		return mailboxes.Resend(x.Mailbox, first, x.Count)
	}
	return mailboxes.Purge(x.Mailbox, first, x.Count)
}

func (x *Record) apply(txn *store.Txn) {
	if key := []byte(recordPrefix + x.Key); len(x.Value) == 0 {
		txn.Delete(key)
	} else {
		txn.Set(key, x.Value)
	}
}
