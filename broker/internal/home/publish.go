package home

import (
	"context"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/routing/filter"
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

// Publish stores messages for the subscriptions that want them: all or none. It
// returns how many it dropped as repeats. It goes on if ctx ends. The id is that
// of the registration that they were sent to, if they were.
func (h *Home) Publish(ctx context.Context, registration string, session soap.Session, messages []soap.Notification) (repeats int, err error) {
	p, rules := newPublication(messages), h.config.Rules()
	for i := range messages {
		n := &messages[i]
		if n.Via != "" && slices.Contains(strings.Fields(n.Via), h.broker()) { // it has come round
			repeats++
			continue
		}
		m, err := h.admit(ctx, registration, n, rules)
		if err != nil {
			return 0, err
		}
		if h.address(ctx, p, n, m, h.label(ctx, registration, n, m, rules), rules); p.copies > maxCopies && len(messages) > 1 {
			return 0, wsn.Faultf("the messages would make more than the limit of %d copies: send fewer at a time", maxCopies)
		}
	}
	more, err := h.store(ctx, session, p)
	if err == nil {
		h.heardFrom(ctx, registration, messages)
	}
	return repeats + more, err
}

// admit returns a message ready for filters, or a fault if it may not be published.
func (h *Home) admit(ctx context.Context, registration string, n *soap.Notification, rules *settings.Rules) (*filter.Message, error) {
	if len(n.Topic) > maxTopicBytes {
		return nil, wsn.InvalidTopicExpression.Faultf("a topic and its namespaces are longer than the limit of %d bytes", maxTopicBytes)
	}
	steps, err := n.Topic.Steps()
	if err != nil {
		return nil, wsn.InvalidTopicExpression.Faultf("%v", err)
	}
	m := &filter.Message{Topic: steps, Payload: n.Payload}
	if caller := access.Of(ctx); !caller.MayPublish(steps) {
		return nil, denied(caller, "publish", n.Topic)
	} else if caller == access.System {
		return m, nil
	}
	if registration != "" || rules.RequiresRegistration {
		if err := h.checkRegistered(ctx, registration, n, steps, rules.Catalog); err != nil {
			return nil, err
		}
	}
	return m, rules.Catalog.CheckMessage(steps, n.Payload, m.Tree)
}

// address adds a message to p, with the mailboxes of the subscriptions and the peers that want it.
func (h *Home) address(ctx context.Context, p *publication, n *soap.Notification, m *filter.Message, lane sched.Lane, rules *settings.Rules) {
	message, body := h.match(m, rules), h.newBody(n)
	message.Priority, message.Mailboxes = lane, h.Exchange.AppendLinks(message.Mailboxes, nil, m.Topic)
	if p.copies += len(message.Mailboxes) + len(message.Unfit); n.Topic != "" {
		message.Mailboxes = append(message.Mailboxes, h.deed.CurrentMessages)
	}
	// From another Belfry a message keeps its id, and comes once by however many ways.
	if id, ok := soap.ParseUUID(n.ID); ok && n.Via != "" {
		body.Id, body.Once = id[:], scoped(ctx, "id", string(id[:]))
	}
	body.Via = n.Via
	p.add(ctx, n, body, message)
}

// PublishTo is Publish for messages that go to one PullPoint, whatever their topics.
func (h *Home) PublishTo(ctx context.Context, id string, session soap.Session, messages []soap.Notification) (repeats int, err error) {
	p, err := h.pullPoint(ctx, id)
	if err != nil {
		return 0, err
	}
	c, rules := newPublication(messages), h.config.Rules()
	for i := range messages {
		n := &messages[i]
		body := h.newBody(n)
		body.Subscription = StoreEndpoint(n.Subscription)
		steps, _ := n.Topic.Steps() // or it is on no topic that a rule can name
		if owner := h.account(p.owner); !owner.MayRead(steps) {
			return 0, denied(owner, "read", n.Topic)
		}
		message := &shard.Message{Mailboxes: []mailbox.ID{p.mailbox}, Priority: h.label(ctx, "", n, &filter.Message{Topic: steps, Payload: n.Payload}, rules)}
		if c.add(ctx, n, body, message); message.Once != nil { // the same key may go to several PullPoints
			message.Once.Key = append(message.Once.Key, "\x00"+id...)
		}
	}
	return h.store(ctx, session, c)
}

// publication is a command in the making, and the memory of its bodies.
type publication struct {
	shard.Command
	bodies *buffers.Buffer
	copies int
}

func newPublication(messages []soap.Notification) *publication {
	const aroundPayload = 256
	size := 0
	for i := range messages {
		size += aroundPayload + len(messages[i].Payload.XML) + len(messages[i].Payload.Namespaces)
	}
	return &publication{bodies: buffers.Get(size)}
}

func (p *publication) add(ctx context.Context, n *soap.Notification, body *Body, message *shard.Message) {
	message.PublishedAt, message.Key = body.publishedMs(), []byte(n.Topic)
	if n.Key != "" {
		body.Once = scoped(ctx, "key", n.Key)
	}
	if body.Once != nil {
		message.Once = &shard.Once{Key: body.Once, Number: 1}
	}
	if len(message.Mailboxes)+len(message.Unfit) > 0 {
		start := len(p.bodies.B)
		p.bodies.B = store.Append(p.bodies.B, body)
		message.Body = p.bodies.B[start:]
	}
	p.Publish = append(p.Publish, message)
}

func (h *Home) store(ctx context.Context, session soap.Session, c *publication) (repeats int, err error) {
	defer c.bodies.Free()
	if err := h.paces.charge(access.Of(ctx), len(c.Publish)); err != nil {
		return 0, err
	}
	done, err := h.makeRoom(ctx, c.Lane(), int64(len(c.bodies.B)))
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
