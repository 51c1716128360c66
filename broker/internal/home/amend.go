package home

import (
	"context"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
)

// Amend pauses or resumes a subscription, and gives it another consumer: each unless it is nil,
// and both or neither. What waits goes to the new consumer.
func (h *Home) Amend(ctx context.Context, id string, paused *bool, consumer *string) (*Subscription, error) {
	defer h.turns.Take(id)()
	s, err := h.Subscription(ctx, id)
	if err != nil {
		return nil, err
	}
	moved, wasPaused := consumer != nil && *consumer != s.Consumer.Address, s.Paused
	if moved {
		if err := h.readdress(ctx, s, *consumer); err != nil {
			return nil, err
		}
	}
	if paused != nil {
		s.Paused = *paused
	}
	if moved || wasPaused && !s.Paused { // the consumer is not to blame for the wait so far
		if err := h.shard.Do(&shard.Command{Excuse: []mailbox.ID{s.Mailbox, s.ForwardTo}}); err != nil {
			return nil, err
		}
	}
	if err := h.saveSubscription(s); err != nil || !moved {
		return s, err
	}
	r := h.replaceRoute(s)
	h.pushers.Forget(id) // with its pause before the next try
	r.filled(h)
	return s, nil
}

func (h *Home) readdress(ctx context.Context, s *Subscription, address string) error {
	if _, ours := PullPointAt(address, h.broker()); ours || s.ForwardTo != 0 {
		return wsn.Faultf("a subscription cannot be moved to or from a PullPoint: make another")
	} else if len(address) > maxRecordBytes/8 {
		return wsn.Faultf("the consumer's address is longer than the limit of %d bytes", maxRecordBytes/8)
	}
	s.Consumer.Address = address
	return h.aim(ctx, s)
}

// replaceRoute files a subscription anew, with no moment in between. That closes the
// Outbox of a pusher that is busy with the former consumer.
func (h *Home) replaceRoute(s *Subscription) *route {
	h.rerouting.Lock()
	defer h.rerouting.Unlock()
	old := h.routes.find(s.Id)
	r, filed := h.newRoute(s)
	r.announced.Store(old.announced.Load())
	r.withheld.Store(old.withheld.Load())
	r.pushing.Store(old.pushing.Swap(false))
	h.setListening(r, old.listening)
	h.setListening(old, false)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.cTable.Remove(filed, old)
	h.cTable.Add(filed, r)
	h.routes.put(r)
	return r
}
