package home

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// heardFrom is told of messages that have been stored, and of the registration that they were sent to, if any.
func (h *Home) heardFrom(ctx context.Context, id string, messages []soap.Notification) {
	if id != "" {
		if r := h.ownRegistration(id); r != nil {
			r.heardAt.Store(h.Now().UnixMilli())
		}
		return
	}
	last := ""
	for i := range messages {
		if p := messages[i].Producer; p != nil && p.Address != "" && p.Address != last {
			last = p.Address
			h.heardFromPublisher(ctx, last)
		}
	}
}

func (h *Home) ownRegistration(id string) *registration {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.registrations[id]
}

// heardFromPublisher lets nobody vouch for another account's publisher.
func (h *Home) heardFromPublisher(ctx context.Context, address string) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, r := range h.publishers[address] {
		if access.Owns(ctx, r.owner) {
			r.heardAt.Store(h.Now().UnixMilli())
		}
	}
}

// Heard returns when the publishers that have registered at some home last sent
// something to this one in this term, by the ids of their registrations.
func (h *Home) Heard(registeredAt string) map[string]time.Time {
	h.mu.RLock()
	defer h.mu.RUnlock()
	heard := map[string]time.Time{}
	for _, registrations := range h.publishers {
		for _, r := range registrations {
			if at := r.heardAt.Load(); at != 0 && Of(r.id) == registeredAt {
				heard[r.id] = shard.Time(at)
			}
		}
	}
	return heard
}

// Publisher is one that has registered at this home.
type Publisher struct {
	Registration, Owner, Address string
	// Wanted is false for one on demand, while nobody listens for its topics.
	Wanted bool
}

// Publishers returns them all, in no order.
func (h *Home) Publishers() []Publisher {
	h.mu.RLock()
	registrations := slices.Collect(maps.Values(h.registrations))
	h.mu.RUnlock()
	return convert(registrations, func(r *registration) Publisher {
		return Publisher{r.id, r.owner, r.publisher, !r.demand || h.inDemand(r)}
	})
}

func (h *Home) inDemand(r *registration) bool {
	for _, e := range r.topics {
		h.rerouting.Lock()
		d := h.demands[e.String()]
		h.rerouting.Unlock()
		if d != nil && (&Demand{home: h, demand: d}).Wanted("") {
			return true
		}
	}
	return false
}
