package home

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"iter"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/onvif"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// A home keeps the latest event of each ONVIF property that is published at it. Each source has a
// keyed mailbox of its own, so that one with ever new properties evicts nobody else's.

const (
	statesPrefix = "states/"
	// noSource stands for all that publish by themselves.
	noSource                   = "*"
	sourceQuota, noSourceQuota = 4 << 20, 256 << 20
)

// PublishFrom is Publish for what a source has sent.
func (h *Home) PublishFrom(source string, messages []soap.Notification) (repeats int, err error) {
	return h.publish(asSource, Request{Source: source, Messages: messages}, soap.Session{}, nil)
}

var asSource = access.As(context.Background(), access.Sources)

// filing returns how a message changes the state, or nil.
func (h *Home) filing(p *publication, source string, n *soap.Notification) (f *shard.Filing, err error) {
	if n.Topic == "" || !onvif.MayBeProperty(n.Payload) {
		return f, nil
	}
	if e := onvif.EventOf(n.Payload); e != nil && e.Operation != "" {
		f = &shard.Filing{Key: e.Property(n.Topic), Erase: e.Operation == onvif.Deleted}
		if source == "" { // so this is all that tells two devices apart
			sum := sha256.Sum256(fmt.Append(f.Key, cmp.Or(n.Producer, new(wsn.Endpoint)).Address, " ", n.Properties[onvif.SourceProperty]))
			f.Key = sum[:16]
		}
		f.Mailbox, err = h.keepStates(cmp.Or(source, noSource))
		h.beginFilling(p)
	}
	return f, err
}

// StatesOf returns the mailbox that has a source's properties, or 0.
func (h *Home) StatesOf(source string) mailbox.ID {
	if id, known := h.states.Load(source); known {
		return id.(mailbox.ID)
	}
	record := new(States)
	h.shard.Record(statesPrefix+source, record)
	return record.Mailbox
}

// keepStates is StatesOf, and makes the mailbox if need be.
func (h *Home) keepStates(source string) (mailbox.ID, error) {
	if id, known := h.states.Load(source); known {
		return id.(mailbox.ID), nil
	}
	defer h.turns.Take(statesPrefix + source)()
	id := h.StatesOf(source)
	if id == 0 {
		id = h.shard.NewMailbox()
		policy := &mailbox.Policy{Keyed: true, LifetimeMs: -1, QuotaBytes: sourceQuota}
		if source == noSource {
			policy.QuotaBytes = noSourceQuota
		}
		c := &shard.Command{Create: []*shard.Setup{{Mailbox: id, Policy: policy}}}
		c.Put(statesPrefix+source, &States{Mailbox: id})
		if err := h.shard.Do(c); err != nil {
			return 0, err
		}
	}
	h.states.Store(source, id)
	return id, nil
}

// ForgetStates drops a source's properties, in one commit with a command.
func (h *Home) ForgetStates(source string, c *shard.Command) error {
	defer h.turns.Take(statesPrefix + source)()
	c.Drop = append(c.Drop, h.StatesOf(source))
	c.Delete(statesPrefix + source)
	h.states.Delete(source)
	return h.shard.Do(c)
}

// ReadStates passes some properties from a place on to a function, which borrows their bodies. It returns the next place, or nil.
func (h *Home) ReadStates(at *StateCursor, each func(mailbox.Priority, []byte)) *StateCursor {
	const pageCount, pageBytes = 512, 512 << 10
	at, q := proto.CloneOf(at), mailbox.Query{MaxCount: pageCount, MaxBytes: pageBytes}
	if at.Mailbox == 0 { // what has been routed without a new subscription must be in the state
		h.EndEra(func(_, _ uint64) {})
	}
	for source, id := range h.statesAfter(at) {
		if at.Mailbox != id || at.From == nil {
			at.Mailbox, at.From = id, mailbox.Cursor{}
		}
		q.From = at.From
		for items := h.shard.Mailboxes.List(id, q); len(items) > 0; items = h.shard.Mailboxes.List(id, q) {
			for item, body := range h.shard.Mailboxes.Bodies(id, items) {
				each(item.Priority, body)
			}
			q.From.Pass(items)
			if q.MaxCount, q.MaxBytes = q.MaxCount-len(items), q.MaxBytes-mailbox.SizeOf(items); q.MaxCount <= 0 || q.MaxBytes <= 0 {
				return at
			}
		}
		at.After = source
	}
	return nil
}

func (h *Home) statesAfter(at *StateCursor) iter.Seq2[string, mailbox.ID] {
	return func(yield func(string, mailbox.ID) bool) {
		if at.Only != "" {
			yield(at.Only, h.StatesOf(at.Only))
			return
		}
		for source := range h.shard.Records(statesPrefix, at.After) {
			if !yield(source, h.StatesOf(source)) {
				return
			}
		}
	}
}
