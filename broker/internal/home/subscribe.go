package home

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/routing/filter"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// maxRecordBytes bounds a resource's record, and so the reference parameters that
// go with each delivery.
const maxRecordBytes = 64 << 10

// Subscribe makes a subscription, or renews the one of the same name. A
// duration counts from now.
func (h *Home) Subscribe(ctx context.Context, caller Caller, request *soap.Subscribe, now time.Time) (*Subscription, error) {
	s, err := h.draft(ctx, caller, request, now)
	if err != nil {
		return nil, err
	}
	defer h.turns.Take(s.Id)()
	var old *Subscription
	if s.Name != "" { // any other id is new
		old = h.readSubscription(s.Id)
	}
	if old != nil && request.Subtopics == nil { // whatever the default has become
		s.Terms.Subtopics = old.Terms.Subtopics
	}
	switch {
	case old == nil:
	case !h.renewable(old):
		if err := h.endSubscription(old); err != nil {
			return nil, err
		}
	case !proto.Equal(old.Terms, s.Terms) || !slices.EqualFunc(old.Consumer.Parameters, s.Consumer.Parameters, sameXML):
		return nil, wsn.SubscribeCreationFailed.Faultf(
			"the subscription named %q exists with another consumer, filter or policy (its topics are %.200q): "+
				"ask for the same, end it first, or choose another name", s.Name, old.Terms.Topics)
	default:
		s.Mailbox, s.CreatedAt, s.Paused, s.Intake, s.Replay = old.Mailbox, old.CreatedAt, old.Paused, old.Intake, old.Replay.then(s.Replay)
		if s.LifetimesMs == nil {
			s.LifetimesMs = old.LifetimesMs
		}
		return s, h.saveSubscription(s)
	}
	if limit := h.config.Rules().MaxSubscriptions; !claim(&h.subscriptionCount, limit) {
		return nil, full(wsn.SubscribeCreationFailed, limit, "subscriptions")
	}
	s.Mailbox, s.Replay = h.shard.NewMailbox(), (*Replay)(nil).then(s.Replay)
	return s, h.saveSubscription(s)
}

func sameXML(a, b *Element) bool { return bytes.Equal(a.Xml, b.Xml) }

func full(kind wsn.FaultKind, limit int64, what string) error {
	fault := kind.Faultf("the broker has reached its limit of %d %s", limit, what)
	fault.Code = wsn.Receiver
	return fault
}

// draft checks a request, and returns its record without a mailbox.
func (h *Home) draft(ctx context.Context, caller Caller, request *soap.Subscribe, now time.Time) (*Subscription, error) {
	endsAt, err := endOf(request.Termination, now, wsn.UnacceptableInitialTerminationTime)
	if err != nil {
		return nil, err
	}
	if request.UseRaw && request.CloudEvents {
		return nil, unsupported(soap.CloudEvents, "a consumer takes either raw messages or CloudEvents")
	}
	if request.Reliable != "" && request.CloudEvents {
		return nil, unsupported(soap.ReliablePolicy, "reliable messaging needs SOAP, and not CloudEvents")
	} else if request.ReorderWindow > maxWindow {
		return nil, wsn.SubscribeCreationFailed.Faultf("the reorder window is longer than the limit of %v", maxWindow)
	}
	id := h.newID(ctx, "subscription", request.Name)
	s := &Subscription{
		Id: id, Owner: string(access.OwnerOf(ctx)), Name: request.Name, CreatedAt: now.UnixMilli(), EndsAt: endsAt,
		Manner: caller.manner(), Consumer: StoreEndpoint(&request.Consumer),
		Label: &Label{Address: caller.Base + SubscriptionPath + id}, Terms: termsOf(request, h.config.Rules().IncludeSubtopics),
	}
	if caller.ONVIF {
		s.Label.Address, s.Terms.Onvif, s.Terms.Source, s.Sync = caller.Base+EventsPath+id, true, caller.Source, h.newSync()
		s.Terms.Polled = caller.polls
	}
	if request.Style != (topics.Style{}) || len(request.Topics) > 0 {
		s.Label.Style = storeStyle(request.Style)
	}
	if s.LifetimesMs, err = h.storeLifetimes(request.Lifetimes, wsn.SubscribeCreationFailed); err != nil {
		return nil, err
	}
	if proto.Size(s) > maxRecordBytes {
		return nil, wsn.SubscribeCreationFailed.Faultf(
			"the consumer reference and the filter are larger than the limit of %d bytes", maxRecordBytes)
	}
	if err = cmp.Or(h.maySubscribe(ctx, s), h.checkFilter(s.Terms), h.aim(ctx, s)); err == nil {
		s.Replay, err = h.replayFrom(ctx, s, request.Start)
	}
	return s, err
}

func (h *Home) checkFilter(terms *Terms) error {
	rules := h.config.Rules()
	for _, e := range terms.selection() {
		if err := rules.Catalog.CheckExpression(e); err != nil && !access.NamesSystem(e) {
			return err
		}
	}
	compiled, err := filter.Compile(terms.queries(), terms.Subtopics)
	if err != nil {
		return wsn.SubscribeCreationFailed.Faultf("%v", err)
	}
	return compiled.Check(h.world(rules))
}

// aim decides whether a subscription pushes, or fills one of our PullPoints.
func (h *Home) aim(ctx context.Context, s *Subscription) error {
	id, ours := PullPointAt(s.Consumer.Address, h.broker())
	if !ours {
		s.Terms.Target = &Terms_Address{s.Consumer.Address}
		if err := h.config.Allows(ctx, s.Consumer.Address); err != nil {
			return wsn.SubscribeCreationFailed.Faultf("the consumer's address cannot be used: %.400v", err)
		}
		return nil
	}
	p, err := h.pullPoint(ctx, id)
	if err != nil {
		return wsn.SubscribeCreationFailed.Faultf("the consumer is the PullPoint %.100q, which has ended or never was", id)
	}
	switch {
	case s.Terms.Raw:
		return unsupported(soap.UseRaw, "a PullPoint cannot take raw messages")
	case s.Terms.CloudEvents:
		return unsupported(soap.CloudEvents, "a PullPoint cannot take CloudEvents")
	case s.Terms.Reliable != "":
		return unsupported(soap.ReliablePolicy, "a PullPoint has leases, and needs no reliable messaging")
	case s.LifetimesMs != nil:
		return unsupported(soap.MessageLifetime, "the messages wait in the PullPoint: put the MessageLifetime in CreatePullPoint")
	}
	s.Terms.Target, s.ForwardTo = &Terms_PullPoint{id}, p.mailbox
	return nil
}

func unsupported(policy wsn.Name, reason string) error {
	fault := wsn.UnsupportedPolicyRequest.Faultf("%s", reason)
	fault.Names = []wsn.Name{policy}
	return fault
}
