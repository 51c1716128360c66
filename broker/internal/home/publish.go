package home

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/routing/filter"
	"github.com/belfry-mq/belfry/routing/policy"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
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
	return h.publish(ctx, Request{Registration: registration, Messages: messages}, session, nil)
}

// Request is the messages of a Notify, which was sent to a registration, to a PullPoint, or to neither.
type Request struct {
	Registration, PullPoint string
	Messages                []soap.Notification
	// Source is the one that they have come from, if they have.
	Source string
}

// Sequel is what a feature adds to a publication.
type Sequel struct {
	// Lane is that of all its messages. If it is nil, it becomes that of the first.
	Lane *sched.Lane
	// Command returns the records and timers for the same commit, once the lane is known. If it is nil, the messages are only checked.
	Command func() *shard.Command
	// CheckedFor is the owner for whom the messages have been checked before, if they have.
	CheckedFor *string
}

func (s *Sequel) lane(labelled sched.Lane) sched.Lane {
	if s == nil {
		return labelled
	}
	s.Lane = cmp.Or(s.Lane, &labelled)
	return *s.Lane
}

// PublishWith is Publish for a feature. It is never hasty.
func (h *Home) PublishWith(ctx context.Context, r Request, sequel *Sequel) (repeats int, err error) {
	if sequel.CheckedFor != nil {
		ctx = access.WithOwner(ctx, access.Owner(*sequel.CheckedFor))
	}
	return h.publish(ctx, r, soap.Session{}, sequel)
}

// Keep commits a feature's records, if there is room for them as for messages in a lane.
func (h *Home) Keep(ctx context.Context, lane sched.Lane, c *shard.Command) error {
	done, err := h.makeRoom(ctx, lane, int64(proto.Size(c)))
	if err != nil {
		return err
	}
	defer done()
	return h.shard.Do(c)
}

func (s *Sequel) checked() bool { return s != nil && s.CheckedFor != nil }

// PublishTo is Publish for messages that go to one PullPoint, whatever their topics.
func (h *Home) PublishTo(ctx context.Context, id string, session soap.Session, messages []soap.Notification) (repeats int, err error) {
	return h.publish(ctx, Request{PullPoint: id, Messages: messages}, session, nil)
}

func (h *Home) publish(ctx context.Context, r Request, session soap.Session, sequel *Sequel) (repeats int, err error) {
	if len(r.Messages) > 0 && isFragment(r.Messages[0].Payload) && r.PullPoint == "" && !sequel.checked() {
		if m, err := filterable(&r.Messages[0]); err != nil || !access.Of(ctx).MayPublish(m.Topic) {
			return 0, cmp.Or(err, denied(access.Of(ctx), "publish", r.Messages[0].Topic))
		} else if err := h.paceFragment(ctx, r.Messages[0].Topic); err != nil {
			return 0, err
		}
	}
	p := newPublication(r.Messages)
	if r.PullPoint != "" {
		err = h.addressAllTo(ctx, p, r, sequel)
	} else {
		repeats, err = h.addressAll(ctx, p, r, sequel)
	}
	if err != nil || sequel != nil && sequel.Command == nil {
		p.close()
		return 0, err
	} else if sequel != nil {
		with := sequel.Command()
		p.Records, p.Timers, p.hasty = with.Records, with.Timers, false
	}
	more, err := h.store(ctx, session, p)
	if err == nil && r.PullPoint == "" {
		h.heardFrom(ctx, r.Registration, r.Messages)
	}
	return repeats + more, err
}

func (h *Home) addressAll(ctx context.Context, p *publication, r Request, sequel *Sequel) (repeats int, err error) {
	rules := h.config.Rules()
	p.hasty = len(r.Messages) > 0
	for i := range r.Messages {
		n := &r.Messages[i]
		if n.Via != "" && slices.Contains(strings.Fields(n.Via), h.broker()) { // it has come round
			repeats++
			continue
		}
		m, err := filterable(n)
		if err == nil && !sequel.checked() {
			err = h.admit(ctx, r.Registration, n, m, rules)
		}
		var filing *shard.Filing
		if err == nil {
			filing, err = h.filing(p, r.Source, n)
		}
		if err == nil {
			err = h.address(ctx, p, n, m, sequel.lane(h.label(ctx, r.Registration, n, m, rules)), rules)
		}
		if err != nil {
			return 0, err
		} else if p.copies > maxCopies && len(r.Messages) > 1 && !sequel.checked() {
			return 0, wsn.Faultf("the messages would make more than the limit of %d copies: send fewer at a time", maxCopies)
		}
		p.Publish[len(p.Publish)-1].Filing = filing
	}
	return repeats, nil
}

// filterable returns a message ready for filters, or a fault if its topic is none.
func filterable(n *soap.Notification) (*filter.Message, error) {
	if len(n.Topic) > maxTopicBytes {
		return nil, wsn.InvalidTopicExpression.Faultf("a topic and its namespaces are longer than the limit of %d bytes", maxTopicBytes)
	}
	steps, err := n.Topic.Steps()
	if err != nil {
		return nil, wsn.InvalidTopicExpression.Faultf("%v", err)
	}
	return &filter.Message{Topic: steps, Payload: n.Payload, Properties: n.Properties}, nil
}

// admit returns a fault if a message may not be published.
func (h *Home) admit(ctx context.Context, registration string, n *soap.Notification, m *filter.Message, rules *settings.Rules) error {
	if caller := access.Of(ctx); !caller.MayPublish(m.Topic) {
		return denied(caller, "publish", n.Topic)
	} else if caller == access.System {
		return nil
	}
	if registration != "" || rules.RequiresRegistration && access.Of(ctx) != access.Sources {
		if err := h.checkRegistered(ctx, registration, n, m.Topic, rules.Catalog); err != nil {
			return err
		}
	}
	return rules.Catalog.CheckMessage(m.Topic, n.Payload, m.Tree)
}

// address adds a message to p, with the mailboxes of the subscriptions and the peers that want it.
func (h *Home) address(ctx context.Context, p *publication, n *soap.Notification, m *filter.Message, lane sched.Lane, rules *settings.Rules) (err error) {
	treatment := treatmentOf(m, rules)
	m.Properties = treatment.Map(n.Properties, m.Tree)
	n.Properties, p.hasty = m.Properties, p.hasty && treatment.Hasty()
	body := h.newBody(n)
	if treatment.Archive != nil {
		if body.Shelf, err = h.shelve(p, treatment.Archive, lane); err != nil {
			return err
		}
	}
	message := h.match(m, rules)
	message.Priority, message.Mailboxes, message.Supersedes = lane, h.Exchange.AppendLinks(message.Mailboxes, nil, m.Topic), treatment.Delivery == policy.Latest
	if p.copies += len(message.Mailboxes) + len(message.Unfit); n.Topic != "" {
		message.Mailboxes = append(message.Mailboxes, h.deed.CurrentMessages)
	}
	if body.Shelf != nil {
		message.Mailboxes = append(message.Mailboxes, body.Shelf.Mailbox)
	}
	// From another Belfry a message keeps its id, and comes once by however many ways.
	if id, ok := soap.ParseUUID(n.ID); ok && n.Via != "" {
		body.Id, body.Once = id[:], scoped(ctx, "id", string(id[:]))
		p.keepID()
	}
	body.Via = n.Via
	p.add(ctx, n, body, message)
	return nil
}

func (h *Home) addressAllTo(ctx context.Context, c *publication, r Request, sequel *Sequel) error {
	p, err := h.pullPoint(ctx, r.PullPoint)
	if err != nil {
		return err
	}
	for i := range r.Messages {
		n := &r.Messages[i]
		body := h.newBody(n)
		body.Subscription = StoreEndpoint(n.Subscription)
		steps, _ := n.Topic.Steps() // or it is on no topic that a rule can name
		if owner := h.account(p.owner); !owner.MayRead(steps) && !sequel.checked() {
			return denied(owner, "read", n.Topic)
		}
		message := &shard.Message{Mailboxes: []mailbox.ID{p.mailbox}, Priority: sequel.lane(h.label(ctx, "", n, &filter.Message{Topic: steps, Payload: n.Payload}, h.config.Rules()))}
		if c.add(ctx, n, body, message); message.Once != nil { // the same key may go to several PullPoints
			message.Once.Key = append(message.Once.Key, "\x00"+r.PullPoint...)
		}
	}
	return nil
}
