package home

import (
	"context"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// Subscription returns one of the caller's subscriptions.
func (h *Home) Subscription(ctx context.Context, id string) (*Subscription, error) {
	return h.subscriptionIf(ctx, id, h.alive)
}

func (h *Home) subscriptionIf(ctx context.Context, id string, counts func(*Subscription) bool) (*Subscription, error) {
	s := h.readSubscription(id)
	if s == nil || !counts(s) || !access.Owns(ctx, s.Owner) {
		return nil, unknown("subscription", id)
	}
	return s, nil
}

// Renew sets when a subscription ends, and returns that time: zero for never. A
// duration counts from now.
func (h *Home) Renew(ctx context.Context, id string, t soap.Termination, now time.Time) (time.Time, error) {
	defer h.turns.Take(id)()
	s, err := h.subscriptionIf(ctx, id, h.renewable)
	if err != nil {
		return time.Time{}, err
	}
	if s.EndsAt, err = endOf(t, now, wsn.UnacceptableTerminationTime); err != nil {
		return time.Time{}, err
	}
	return shard.Time(s.EndsAt), h.saveSubscription(s)
}

// SetPaused pauses or resumes a subscription. A paused one keeps its messages.
func (h *Home) SetPaused(ctx context.Context, id string, paused bool) error {
	defer h.turns.Take(id)()
	s, err := h.Subscription(ctx, id)
	if err != nil || s.Paused == paused {
		return err
	}
	s.Paused = paused
	return h.saveSubscription(s)
}

// Unsubscribe ends a subscription, and discards what it has not delivered.
func (h *Home) Unsubscribe(ctx context.Context, id string) error {
	defer h.turns.Take(id)()
	s, err := h.subscriptionIf(ctx, id, h.renewable)
	if err != nil {
		return err
	}
	return h.endSubscription(s)
}

func (h *Home) readSubscription(id string) *Subscription {
	if s := new(Subscription); h.shard.Record(subscriptionPrefix+id, s) {
		return s
	}
	return nil
}

// alive is false for a subscription that only waits to be reaped.
func (h *Home) alive(s *Subscription) bool { return !h.ended(s.EndsAt) && !h.orphaned(s) }

// renewable is also true for one that has expired, while its grace lasts.
func (h *Home) renewable(s *Subscription) bool { return !h.ended(h.lastChance(s)) && !h.orphaned(s) }

func (h *Home) lastChance(s *Subscription) int64 {
	if s.GetEndsAt() == 0 {
		return 0
	}
	return s.EndsAt + h.config.Rules().RenewGrace.Milliseconds()
}

func (h *Home) subscriptionSetup(s *Subscription) []*shard.Setup {
	setup := []*shard.Setup{{
		Mailbox: s.Mailbox, Policy: h.policyOf(s.Owner, s.LifetimesMs),
		Tenant: &mailbox.Tenant{Owner: s.Owner, Kind: "subscription", Id: s.Id, Name: s.Name},
	}}
	if s.ForwardTo != 0 && !s.Paused {
		setup[0].Policy = &mailbox.Policy{ForwardTo: s.ForwardTo, Label: store.Encode(s.Label)}
	}
	if s.Intake != 0 && s.held() {
		setup = append(setup, &shard.Setup{Mailbox: s.Intake, Policy: h.policyOf(s.Owner, s.LifetimesMs), Tenant: setup[0].Tenant})
	} else if s.Intake != 0 {
		setup = append(setup, &shard.Setup{Mailbox: s.Intake, Policy: &mailbox.Policy{ForwardTo: s.Mailbox}, Tenant: setup[0].Tenant})
	}
	return setup
}

// saveSubscription commits a new or changed record. The caller has its turn.
func (h *Home) saveSubscription(s *Subscription) error {
	if s.Intake == 0 && (s.held() || s.Terms.Onvif) { // so that no message is ever matched past it
		s.Intake = h.shard.NewMailbox()
	}
	c, setup := writeRecord(subscriptionPrefix+s.Id, s, s.EndsAt), h.subscriptionSetup(s)
	if c.Create, c.Configure = setup, setup; s.Terms.Courier {
		c.SetTimer(subscriptionPrefix+s.Id, h.Now().Add(courierLingers))
	}
	if err := h.shard.Do(c); err != nil {
		return err
	}
	if r := h.follow(s); s.Paused {
		h.pushers.Forget(s.Id)
	} else if h.Mailbox(s.Mailbox).Count() > 0 {
		r.filled(h)
	}
	if h.orphaned(s) { // its PullPoint went meanwhile
		return h.endSubscription(s)
	}
	return nil
}

func (h *Home) endSubscription(s *Subscription) error {
	c := eraseRecord(subscriptionPrefix + s.Id)
	c.Drop = []mailbox.ID{s.Mailbox, s.Intake}
	h.logDiscarded(s.Mailbox)
	h.logDiscarded(s.Intake)
	sending := new(Sending)
	if s.Terms.Reliable != "" && h.shard.Record(sendingPrefix+s.Id, sending) {
		c.Delete(sendingPrefix + s.Id)
		defer h.pushers.Part(s, sending)
	}
	if err := h.shard.Do(c); err != nil {
		return err
	}
	h.removeRoute(s)
	h.subscriptionCount.Add(-1)
	h.pushers.Forget(s.Id)
	return nil
}

// reapSubscription ends a subscription whose timer is due, or else corrects the timer.
func (h *Home) reapSubscription(id string) error {
	defer h.turns.Take(id)()
	s := h.readSubscription(id)
	if s != nil && (!h.renewable(s) || h.idleCourier(s)) {
		return h.endSubscription(s)
	}
	due := s.GetEndsAt()
	if s.GetTerms().GetCourier() {
		due = h.Now().Add(courierLingers).UnixMilli()
	} else if h.ended(due) {
		h.follow(s)
		due = h.lastChance(s)
	}
	c := new(shard.Command)
	c.SetTimer(subscriptionPrefix+id, shard.Time(due))
	return h.shard.Do(c)
}
