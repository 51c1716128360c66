package home

import (
	"slices"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// Audience is who gets a message of the broker's own.
type Audience bool

// The audiences.
const (
	Everybody Audience = true
	// OwnSubscribers is for what every home finds out by itself.
	OwnSubscribers Audience = false
)

// Announce is Publish for messages on the system topics. It writes some records in the same
// commit, so that the next leader knows what has been said. None becomes a topic's current message.
func (h *Home) Announce(to Audience, messages []soap.Notification, records []*shard.Record) error {
	ctx, p, rules := AsBroker, newPublication(messages), h.config.Rules()
	for i := range messages {
		n := &messages[i]
		m, err := filterable(n)
		if err == nil {
			err = h.admit(ctx, "", n, m, rules)
		}
		if err != nil {
			p.close()
			return err
		}
		message := h.match(m, rules)
		if message.Priority = h.label(ctx, "", n, m, rules); to == Everybody {
			message.Mailboxes = h.Exchange.AppendLinks(message.Mailboxes, nil, m.Topic)
		}
		p.add(ctx, n, h.newBody(n), message)
	}
	p.Records = records
	_, err := h.store(ctx, soap.Session{}, p)
	return err
}

// Listens reports whether one of this home's subscriptions selects a system topic.
func (h *Home) Listens(topic wsn.Topic) bool {
	steps, _ := topic.Steps() // the broker's own are sound
	return slices.ContainsFunc(h.selecting(steps), func(r *route) bool { return r.system })
}
