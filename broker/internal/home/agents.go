package home

import (
	"cmp"
	"context"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/routing/filter"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// AgentPrefix begins the name of the PullPoint that an agent's topic fills. The rest of the topic follows.
const AgentPrefix = "agent:"

// OfProcess has the homes of a process's door and of its coordinator. Both are empty if it is not deployed.
type OfProcess struct{ Door, Coordinator string }

// addAgent has a message go to the agent of its topic, if that is at this home. The agent's PullPoint is made for its first.
func (h *Home) addAgent(message *shard.Message, topic []wsn.Name) error {
	if exchange.Addressee(topic) != h.config.Name {
		return nil
	}
	var steps []string
	for _, step := range topic[2:] {
		steps = append(steps, step.Local)
	}
	id, err := h.ownPullPoint(AgentPrefix+strings.Join(steps, "/"), false, 0) // whatever the limit, since it is owed
	if p := h.findPullPoint(id); p != nil {
		message.Mailboxes = append(message.Mailboxes, p.mailbox)
	}
	return err
}

// Post publishes an agent's messages, in one commit with what a command, which may be nil, settles and writes.
// It checks no right and no rate. The caller counts for their keys.
func (h *Home) Post(ctx context.Context, messages []wsn.Message, with *shard.Command) error {
	notifications, rules := convert(messages, func(m wsn.Message) soap.Notification { return soap.Notification{Message: m} }), h.config.Rules()
	p := newPublication(notifications)
	for i := range notifications {
		n := &notifications[i]
		steps, _ := n.Topic.Steps() // which have been checked
		m := &filter.Message{Topic: steps, Payload: n.Payload}
		var err error
		if access.IsSystem(steps) {
			err = h.addressOwn(ctx, p, n, m, rules)
		} else {
			err = h.address(ctx, p, n, m, h.label(AsBroker, "", n, m, rules), rules)
		}
		if err != nil {
			p.close()
			return err
		}
	}
	p.Settle, p.Records, p.Timers = with.GetSettle(), with.GetRecords(), with.GetTimers()
	_, err := h.store(AsBroker, soap.Session{}, p)
	return err
}

func (h *Home) addressOwn(ctx context.Context, p *publication, n *soap.Notification, m *filter.Message, rules *settings.Rules) error {
	message := h.match(m, rules)
	if err := cmp.Or(h.Exchange.Reach(exchange.Addressee(m.Topic)), h.addAgent(message, m.Topic)); err != nil {
		return err
	}
	// Its payload has no say in its class, so that all on one topic keep their order.
	message.Priority = h.label(AsBroker, "", n, &filter.Message{Topic: m.Topic, Payload: wsn.Element{XML: []byte("<step/>")}}, rules)
	message.Mailboxes = h.Exchange.AppendLinks(message.Mailboxes, nil, m.Topic)
	p.add(ctx, n, h.newBody(n), message)
	return nil
}
