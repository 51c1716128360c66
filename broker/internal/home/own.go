package home

import (
	"context"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// A feature keeps its messages in PullPoints and subscriptions that the broker owns. So they
// have the quotas, dead letters and figures of any other, and operators the same commands for them.

// AsBroker is the context in which they are made and used.
var AsBroker = access.As(context.Background(), access.System)

// Own is one of those PullPoints.
type Own struct {
	ID, Name string
	Mailbox  mailbox.ID
	Archive  bool
}

// OwnPullPoint returns the id of the one that has a name, and makes it if need be.
func (h *Home) OwnPullPoint(name string, archive bool) (string, error) {
	return h.ownPullPoint(name, archive, h.config.Rules().MaxPullPoints)
}

func (h *Home) ownPullPoint(name string, archive bool, limit int64) (string, error) {
	id := h.newID(AsBroker, "pullpoint", name)
	defer h.turns.Take(id)()
	if h.findPullPoint(id) != nil {
		return id, nil
	}
	if !claim(&h.pullPointCount, limit) {
		return "", full(wsn.UnableToCreatePullPoint, limit, "PullPoints")
	}
	return id, h.savePullPoint(&PullPoint{
		Id: id, Owner: string(access.System.Name), Name: name, Mailbox: h.shard.NewMailbox(), CreatedAt: h.Now().UnixMilli(), Archive: archive,
	})
}

// OwnMailbox returns the state of the one that has a name, or nil.
func (h *Home) OwnMailbox(name string) *mailbox.State {
	if p := h.findPullPoint(h.newID(AsBroker, "pullpoint", name)); p != nil {
		return h.Mailbox(p.mailbox)
	}
	return nil
}

// OwnPullPoints returns them all, in no order.
func (h *Home) OwnPullPoints() (all []Own) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, p := range h.pullPoints {
		if p.own != nil {
			all = append(all, *p.own)
		}
	}
	return all
}

// A courier is a subscription that takes parcels to one address. It ends when it has long had none.
const courierLingers = time.Minute

// courier returns the mailbox of the one for a topic and an address, which lasts until done is called.
func (h *Home) courier(topic wsn.Topic, address string) (_ mailbox.ID, done func(), err error) {
	id := h.courierID(topic, address)
	done = h.turns.Take(id)
	if r := h.route(id); r != nil {
		return r.mailbox, done, nil
	}
	h.subscriptionCount.Add(1) // even beyond the limit, since its parcel is owed
	s := &Subscription{
		Id: id, Owner: string(access.System.Name), Mailbox: h.shard.NewMailbox(), CreatedAt: h.Now().UnixMilli(),
		Consumer: &Endpoint{Address: address}, Manner: Caller{Version: soap.V11}.manner(), Label: new(Label),
		Terms: &Terms{Target: &Terms_Address{address}, Topics: []string{string(topic)}, Raw: true, Courier: true},
	}
	return s.Mailbox, done, h.saveSubscription(s)
}

func (h *Home) courierID(topic wsn.Topic, address string) string {
	return h.newID(AsBroker, "courier", string(topic)+" "+address)
}

// RoomForCourier returns a fault if no parcel should be promised to an address.
func (h *Home) RoomForCourier(topic wsn.Topic, address string) error {
	if limit := h.config.Rules().MaxSubscriptions; limit > 0 && h.subscriptionCount.Load() >= limit && h.route(h.courierID(topic, address)) == nil {
		return full(wsn.SubscribeCreationFailed, limit, "subscriptions")
	}
	return nil
}

func (h *Home) idleCourier(s *Subscription) bool {
	state := h.Mailbox(s.Mailbox)
	return s.Terms.Courier && !s.Paused && state.Count()+h.Mailbox(state.GetDeadLetters()).Count() == 0
}

// NewID returns the id of a feature's resource, which the same name always gives the caller.
func (h *Home) NewID(ctx context.Context, kind, name string) string { return h.newID(ctx, kind, name) }

// Charge counts a request that stores no message against the caller's rate.
func (h *Home) Charge(ctx context.Context) error { return h.paces.charge(access.Of(ctx), 1) }
