package home

import (
	"cmp"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/routing/policy"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
)

// The kinds of notice in a home's bulletin, beside its patterns.
const (
	// registrationKind has an id, and the Registration as its value.
	registrationKind = "registration"
	// listenerKind has a route's broker, a space, and a topic of another home's
	// publisher on demand, for which that route listens.
	listenerKind = "listener"
)

// clients is the home as its exchange sees it. It keeps those methods out of Home's own.
type clients struct{ *Home }

func (c clients) Match(stored []byte) *shard.Message {
	body, rules := DecodeBody(stored), c.config.Rules()
	m := body.filtered()
	c.shard.Witness(body.PublishedAt)
	message := c.matchArchived(m, rules, body)
	_ = c.addAgent(message, m.Topic) // or the term is over, and the commit of this fails too
	if treatmentOf(m, rules).Delivery == policy.Latest {
		message.Supersedes, message.Key = true, []byte(body.Topic)
	}
	if message.PublishedAt = body.publishedMs(); body.Once != nil {
		message.Once = &shard.Once{Key: body.Once, Number: 1}
	}
	return message
}

func (c clients) Count(topic []wsn.Name) int { return len(c.selecting(topic)) }

func (c clients) Mailboxes(topic []wsn.Name) (all []mailbox.ID) {
	for _, r := range c.selecting(topic) {
		id := r.mailbox
		if !r.pushing.Load() {
			id = cmp.Or(c.Mailbox(id).GetPolicy().GetForwardTo(), id)
		}
		all = append(all, id)
	}
	return all
}

func (c clients) Announce() {
	c.rerouting.Lock()
	defer c.rerouting.Unlock()
	if c.announcing {
		return
	}
	c.announcing = true
	for _, r := range c.routes.all {
		c.announce(r, c.filed(r))
	}
}

// Heed ignores a kind that only a later release knows, as the feature must.
func (c clients) Heed(notice *exchange.Notice) (undo func()) {
	switch kind, subject, _ := strings.Cut(notice.Key, " "); kind {
	case registrationKind:
		record := new(Registration)
		store.Must(proto.Unmarshal(notice.Value, record))
		return c.addForeignRegistration(record)
	case listenerKind:
		broker, topic, _ := strings.Cut(subject, " ")
		return c.addForeignListener(topic, broker)
	}
	for _, f := range c.config.Features {
		if undo = f.Heed(notice); undo != nil {
			return undo
		}
	}
	return func() {}
}
