package home

import (
	"context"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/buffers"
	"github.com/belfry-mq/belfry/wsn/soap"
)

const (
	// maxCopies bounds the messages of a request times the mailboxes that they
	// reach, since all are written in one step. One message may reach any number.
	maxCopies = 1_000_000
	// maxTopicBytes bounds a topic with its namespaces written out.
	maxTopicBytes = 16 << 10
)

// Publish stores messages for the subscriptions that want them: all or none.
// It returns how many it dropped as repeats. It goes on if ctx ends.
func (h *Home) Publish(ctx context.Context, session soap.Session, messages []soap.Notification) (repeats int, err error) {
	c := newPublication(messages)
	copies, now := 0, h.shard.Now().UnixMilli()
	for i := range messages {
		n := &messages[i]
		mailboxes, err := h.match(n, now)
		if err != nil {
			return 0, err
		}
		if copies += len(mailboxes); copies > maxCopies && len(messages) > 1 {
			return 0, wsn.Faultf("the messages would make more than the limit of %d copies: send fewer at a time", maxCopies)
		}
		if n.Topic != "" {
			mailboxes = append(mailboxes, h.deed.CurrentMessages)
		}
		c.add(ctx, n, h.newBody(n), mailboxes)
	}
	return h.store(ctx, session, c)
}

// PublishTo is Publish for messages that go to one PullPoint, whatever their topics.
func (h *Home) PublishTo(ctx context.Context, id string, session soap.Session, messages []soap.Notification) (repeats int, err error) {
	p, err := h.pullPoint(ctx, id)
	if err != nil {
		return 0, err
	}
	c := newPublication(messages)
	for i := range messages {
		n := &messages[i]
		body := h.newBody(n)
		body.Subscription = storeEndpoint(n.Subscription)
		message := c.add(ctx, n, body, []mailbox.ID{p.mailbox})
		if message.Once != nil { // the same key may go to several PullPoints
			message.Once.Key = append(message.Once.Key, "\x00"+id...)
		}
	}
	return h.store(ctx, session, c)
}

// publication is a command in the making, and the memory of its bodies.
type publication struct {
	shard.Command
	bodies *buffers.Buffer
}

func newPublication(messages []soap.Notification) *publication {
	const aroundPayload = 256
	size := 0
	for i := range messages {
		size += aroundPayload + len(messages[i].Payload.XML) + len(messages[i].Payload.Namespaces)
	}
	return &publication{bodies: buffers.Get(size)}
}

func (p *publication) add(ctx context.Context, n *soap.Notification, body *Body, mailboxes []mailbox.ID) *shard.Message {
	message := &shard.Message{Priority: mailbox.Normal, Mailboxes: mailboxes, Key: []byte(n.Topic)}
	if len(mailboxes) > 0 {
		start := len(p.bodies.B)
		p.bodies.B = store.Append(p.bodies.B, body)
		message.Body = p.bodies.B[start:]
	}
	if n.Key != "" {
		message.Once = &shard.Once{Key: scoped(ctx, "key", n.Key), Number: 1}
	}
	p.Publish = append(p.Publish, message)
	return message
}

func (h *Home) store(ctx context.Context, session soap.Session, c *publication) (repeats int, err error) {
	defer c.bodies.Free()
	done, err := h.config.Room(int64(len(c.bodies.B)))
	if err != nil {
		return 0, err
	}
	defer done()
	if session.ID != "" {
		c.Once = &shard.Once{Key: scoped(ctx, "session", session.ID), Number: session.Number}
	}
	result, err := h.shard.Submit(&c.Command).Wait()
	return result.Repeats, err
}

// match returns the mailboxes of the subscriptions that want a message.
func (h *Home) match(n *soap.Notification, now int64) ([]mailbox.ID, error) {
	if len(n.Topic) > maxTopicBytes {
		return nil, wsn.InvalidTopicExpression.Faultf("a topic and its namespaces are longer than the limit of %d bytes", maxTopicBytes)
	}
	steps, err := n.Topic.Steps()
	if err != nil {
		return nil, wsn.InvalidTopicExpression.Faultf("%v", err)
	}
	h.mu.RLock()
	routes := h.table.Match(make([]*route, 0, 8), steps)
	h.mu.RUnlock()

	mailboxes := make([]mailbox.ID, 0, len(routes)+1)
	for _, r := range routes {
		if !over(r.endsAt.Load(), now) {
			mailboxes = append(mailboxes, r.mailbox)
		}
	}
	return mailboxes, nil
}

// CurrentMessage returns the payload of the latest message on a topic.
func (h *Home) CurrentMessage(topic wsn.Topic) (wsn.Element, error) {
	data, ok := h.shard.Mailboxes.Latest(h.deed.CurrentMessages, []byte(topic))
	if !ok {
		return wsn.Element{}, wsn.NoCurrentMessageOnTopic.Faultf("nothing has been published on the topic %.200q", topic)
	}
	return decodeBody(data, nil).Payload, nil
}
