package home

import (
	"context"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/routing/filter"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// Deposit is a feature's message for one mailbox. It keeps its ID, if it has one.
type Deposit struct {
	wsn.Message
	// It goes to a PullPoint of this home, or else by courier to an address.
	PullPoint, Address string
	// Published has it go to the subscribers of its topic too.
	Published bool
}

// Deposit stores a message, in one commit with what a command, which may be nil, settles and writes.
// It checks no right and no rate. The caller counts for its key and its priority.
func (h *Home) Deposit(ctx context.Context, d Deposit, with *shard.Command) error {
	var to mailbox.ID
	if d.PullPoint == "" {
		id, done, err := h.courier(d.Topic, d.Address)
		defer done()
		if to = id; err != nil {
			return err
		}
	} else if p := h.findPullPoint(d.PullPoint); p != nil && !h.ended(p.endsAt.Load()) {
		to = p.mailbox
	} else {
		return unknown("PullPoint", d.PullPoint)
	}
	n, rules := &soap.Notification{Message: d.Message}, h.config.Rules()
	steps, _ := n.Topic.Steps() // the broker's own are sound
	m, message, body := &filter.Message{Topic: steps, Payload: n.Payload}, new(shard.Message), h.newBody(n)
	if d.Published {
		message = h.match(m, rules)
		message.Mailboxes = h.Exchange.AppendLinks(message.Mailboxes, nil, steps)
	}
	if id, ok := soap.ParseUUID(d.ID); ok {
		body.Id = id[:]
	}
	message.Mailboxes, message.Priority = append(message.Mailboxes, to), h.label(ctx, "", n, m, rules)
	p := newPublication([]soap.Notification{*n})
	p.add(ctx, n, body, message)
	p.Settle, p.Records = with.GetSettle(), with.GetRecords()
	_, err := h.store(AsBroker, soap.Session{}, p)
	return err
}

// Read returns the message of an item, unless that has left the mailbox.
func (h *Home) Read(id mailbox.ID, item mailbox.Waiting) (letter Letter, ok bool) {
	for _, letter = range h.read(id, []mailbox.Waiting{item}, nil) {
		return letter, true
	}
	return letter, false
}

// Holds reports whether a PullPoint still has the message at a position.
func (h *Home) Holds(pullPoint string, at mailbox.Position) bool {
	p := h.findPullPoint(pullPoint)
	only := mailbox.Query{From: mailbox.Cursor{at.Priority: at.Number}, Until: mailbox.Cursor{at.Priority: at.Number + 1}, MaxCount: 1}
	return p != nil && len(h.shard.Mailboxes.List(p.mailbox, only)) > 0
}

// Recall takes back the message with an id, or with none all, and returns the ids of those that nobody has pulled.
func (h *Home) Recall(pullPoint, id string) (recalled []string, err error) {
	p := h.findPullPoint(pullPoint)
	if p == nil {
		return nil, nil
	}
	p.pulling.Lock()
	defer p.pulling.Unlock()
	if p.leases == nil {
		p.leases = h.loadLeases(p.id)
	}
	c := new(shard.Command)
	for letter := range h.Search(h.term, p.mailbox) {
		if id == "" || letter.ID == id {
			if p.leases.holder[letter.Position] == "" {
				c.Acknowledge(p.mailbox, letter.Position)
				recalled = append(recalled, letter.ID)
			}
			if id != "" {
				break
			}
		}
	}
	if len(recalled) > 0 {
		err = h.shard.Do(c)
	}
	if err != nil {
		return nil, err
	}
	return recalled, nil
}
