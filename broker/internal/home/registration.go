package home

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/routing/catalog"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// OnDemand subscribes at the publishers that publish on demand.
type OnDemand interface {
	// Serve must be quick. The channel is closed when the registration ends.
	Serve(r *Registration, ended <-chan struct{})
}

// registration is the part of a registration that stays in memory.
type registration struct {
	id, owner, publisher string
	topics               []topics.Expression
	demand               bool
	endsAt               atomic.Int64
	ended                chan struct{}
	// heardAt is when its publisher last sent something to this home in this term, or 0.
	heardAt atomic.Int64
}

func (r *registration) allows(topic []wsn.Name, c *catalog.Catalog) bool {
	return len(r.topics) == 0 || slices.ContainsFunc(r.topics, func(e topics.Expression) bool { return c.Expand(e).Matches(topic) })
}

// Register makes a registration.
func (h *Home) Register(ctx context.Context, caller Caller, request *soap.RegisterPublisher) (*Registration, error) {
	now, rules := h.Now(), h.config.Rules()
	endsAt, err := endOf(request.Termination, now, wsn.UnacceptableInitialTerminationTime)
	if err := cmp.Or(err, h.checkDemand(ctx, request)); err != nil {
		return nil, err
	}
	for _, e := range request.Topics {
		if err := rules.Catalog.CheckExpression(e); err != nil {
			return nil, err
		}
	}
	id := h.newID(ctx, "registration", "")
	r := &Registration{
		Id: id, Owner: string(access.OwnerOf(ctx)), Address: caller.Base + RegistrationPath + id, CreatedAt: now.UnixMilli(), EndsAt: endsAt,
		Publisher: StoreEndpoint(request.Publisher), Demand: request.Demand, Manner: caller.manner(),
		Topics: convert(request.Topics, topics.Expression.String), Styles: convert(request.Styles, storeStyle),
	}
	if proto.Size(r) > maxRecordBytes {
		return nil, wsn.PublisherRegistrationRejected.Faultf("the publisher's reference and topics are larger than the limit of %d bytes", maxRecordBytes)
	}
	if err := h.mayRegister(ctx, r); err != nil {
		return nil, err
	}
	if !claim(&h.registrationCount, rules.MaxRegistrations) {
		return nil, full(wsn.PublisherRegistrationFailed, rules.MaxRegistrations, "registrations")
	}
	defer h.turns.Take(id)()
	if err := h.shard.Do(writeRecord(registrationPrefix+id, r, r.EndsAt)); err != nil {
		return nil, err
	}
	h.addRegistration(r)
	return r, nil
}

func (h *Home) checkDemand(ctx context.Context, request *soap.RegisterPublisher) error {
	switch {
	case !request.Demand:
		return nil
	case request.Publisher == nil:
		return wsn.PublisherRegistrationFailed.Faultf("Demand needs a PublisherReference, at which to subscribe")
	case len(request.Topics) == 0:
		return wsn.InvalidTopicExpression.Faultf("Demand needs a Topic, for which to subscribe")
	}
	if err := h.config.Allows(ctx, request.Publisher.Address); err != nil {
		return wsn.PublisherRegistrationFailed.Faultf("the publisher's address cannot be used: %.400v", err)
	}
	return nil
}

// Registration returns one of the caller's registrations.
func (h *Home) Registration(ctx context.Context, id string) (*Registration, error) {
	r := new(Registration)
	if !h.shard.Record(registrationPrefix+id, r) || h.ended(r.EndsAt) || !access.Owns(ctx, r.Owner) {
		return nil, unknown("registration", id)
	}
	return r, nil
}

// RenewRegistration is Renew for a registration.
func (h *Home) RenewRegistration(ctx context.Context, id string, t soap.Termination, now time.Time) (time.Time, error) {
	defer h.turns.Take(id)()
	r, err := h.Registration(ctx, id)
	if err == nil {
		r.EndsAt, err = endOf(t, now, wsn.UnacceptableTerminationTime)
	}
	if err == nil {
		err = h.shard.Do(writeRecord(registrationPrefix+id, r, r.EndsAt))
	}
	if err != nil {
		return time.Time{}, err
	}
	h.Exchange.Bulletin.Set(registrationKind+" "+id, store.Encode(r), true)
	h.mu.RLock()
	defer h.mu.RUnlock()
	h.registrations[id].endsAt.Store(r.EndsAt)
	return shard.Time(r.EndsAt), nil
}

// DestroyRegistration ends a registration.
func (h *Home) DestroyRegistration(ctx context.Context, id string) error {
	defer h.turns.Take(id)()
	if _, err := h.Registration(ctx, id); err != nil {
		return err
	}
	return h.endRegistration(id)
}

func (h *Home) addRegistration(record *Registration) {
	r := h.allow(record)
	h.mu.Lock()
	h.registrations[record.Id] = r
	h.mu.Unlock()
	h.Exchange.Bulletin.Set(registrationKind+" "+record.Id, store.Encode(record), true)
	if record.Demand {
		h.onDemand.Serve(record, r.ended)
	}
}

// addForeignRegistration lets a publisher that has registered at another home
// publish here, and tells that home of our demand for its topics.
func (h *Home) addForeignRegistration(record *Registration) (undo func()) {
	r := h.allow(record)
	var followed []*Demand
	for _, e := range r.topics {
		if record.Demand {
			followed = append(followed, h.followDemand(e, true))
		}
	}
	return func() {
		h.disallow(r)
		for _, d := range followed {
			d.Close()
		}
	}
}

func (h *Home) allow(record *Registration) *registration {
	r := &registration{
		id: record.Id, owner: record.Owner, demand: record.Demand, publisher: record.Publisher.GetAddress(),
		topics: convert(record.Topics, storedExpression), ended: make(chan struct{}),
	}
	r.endsAt.Store(record.EndsAt)
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.publisher != "" {
		for _, old := range h.publishers[r.publisher] {
			if old.id == r.id { // another home has renewed it
				r.heardAt.Store(old.heardAt.Load())
			}
		}
	}
	h.publishers[r.publisher] = append(slices.Clip(h.publishers[r.publisher]), r)
	return r
}

func (h *Home) disallow(r *registration) {
	close(r.ended)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.publishers[r.publisher] = slices.DeleteFunc(slices.Clone(h.publishers[r.publisher]), func(other *registration) bool { return other == r })
	if len(h.publishers[r.publisher]) == 0 {
		delete(h.publishers, r.publisher)
	}
}

func (h *Home) endRegistration(id string) error {
	if err := h.shard.Do(eraseRecord(registrationPrefix + id)); err != nil {
		return err
	}
	h.Exchange.Bulletin.Set(registrationKind+" "+id, nil, false)
	h.mu.Lock()
	r := h.registrations[id]
	delete(h.registrations, id)
	h.mu.Unlock()
	if r != nil {
		h.registrationCount.Add(-1)
		h.disallow(r)
	}
	return nil
}

func (h *Home) reapRegistration(id string) error {
	defer h.turns.Take(id)()
	if r := new(Registration); h.shard.Record(registrationPrefix+id, r) && h.ended(r.EndsAt) {
		return h.endRegistration(id)
	}
	return nil
}

// checkRegistered returns a fault unless a message is within the registration id
// or, if that is empty, within one whose publisher is the message's producer.
func (h *Home) checkRegistered(ctx context.Context, id string, n *soap.Notification, topic []wsn.Name, c *catalog.Catalog) error {
	var candidates []*registration
	h.mu.RLock()
	if r := h.registrations[id]; r != nil {
		candidates = []*registration{r}
	} else if id == "" && n.Producer != nil && n.Producer.Address != "" {
		candidates = h.publishers[n.Producer.Address]
	}
	h.mu.RUnlock()

	registered := false
	for _, r := range candidates {
		if access.Owns(ctx, r.owner) && !h.ended(r.endsAt.Load()) {
			// We asked for what comes on demand, and the publisher may read a topic more widely.
			if registered = true; r.demand && id != "" || r.allows(topic, c) {
				return nil
			}
		}
	}
	switch {
	case registered:
		return wsn.TopicNotSupported.Faultf("the publisher has not registered the topic %.200q", n.Topic)
	case id != "":
		return unknown("registration", id)
	}
	return wsn.PublisherRegistrationRejected.Faultf("this broker requires registration: send RegisterPublisher, " +
		"and then Notify to the ConsumerReference in its reply, or with the registered publisher as ProducerReference")
}
