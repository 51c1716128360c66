package home

import (
	"slices"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/losses"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/routing/filter"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
)

// selecting returns the routes whose topic expressions select a topic.
func (h *Home) selecting(topic []wsn.Name) []*route {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.cTable.Match(nil, topic)
}

// concerned appends those of them that a message may be something to.
func (h *Home) concerned(routes []*route, m *filter.Message, accounts *access.Directory) []*route {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if indexes := h.cTable.worthReading(m.Topic); indexes != nil {
		h.mu.RUnlock() // since a large payload would hold up commits
		for _, index := range indexes {
			index.Read(m)
		}
		h.mu.RLock()
	}
	return h.cTable.concerned(routes, m, accounts)
}

// match returns a message for the mailboxes of this home's subscriptions that want m.
func (h *Home) match(m *filter.Message, rules *settings.Rules) *shard.Message {
	return h.matchArchived(m, rules, nil)
}

// matchArchived is match for one that a replay may have brought already. Its body may be nil.
func (h *Home) matchArchived(m *filter.Message, rules *settings.Rules, body *Body) *shard.Message {
	now, world, version := h.shard.Now().UnixMilli(), h.world(rules), h.cTable.version.Load()
	if known := h.knownAudience(m.Topic, rules, now); known != nil {
		return &shard.Message{Mailboxes: slices.Clip(known)}
	}
	routes := h.concerned(make([]*route, 0, 8), m, rules.Accounts)
	message := &shard.Message{Mailboxes: make([]mailbox.ID, 0, len(routes)+1)}
	for _, r := range routes {
		if over(r.endsAt.Load(), now) || !r.system && access.IsSystem(m.Topic) {
			continue
		}
		if rules.Accounts != nil && !rules.Accounts.Account(r.owner).MayRead(m.Topic) {
			h.withhold(r)
			continue
		}
		to := r.mailbox
		if d := r.detour.Load(); d != nil && d.replay.Covers(body) {
			continue
		} else if d != nil {
			to = d.intake
		}
		if passes, err := r.filter.Passes(m, world); passes {
			message.Mailboxes = append(message.Mailboxes, to)
		} else if err != nil { // neither to deliver nor to drop would be right
			message.Unfit, message.Reason = append(message.Unfit, r.mailbox), "the filter could not be applied: "+err.Error()
			h.Exchange.Losses.Add(r.describe(), losses.Loss{Unfit: 1})
		}
	}
	if len(routes) >= leastAudience && len(message.Mailboxes) == len(routes) {
		h.remember(&audience{topic: m.Topic, mailboxes: message.Mailboxes, rules: rules, version: version}, routes)
	}
	return message
}
