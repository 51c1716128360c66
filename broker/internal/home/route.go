package home

import (
	"log/slog"
	"sync/atomic"

	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// route is the part of a subscription that stays in memory.
type route struct {
	id      string
	mailbox mailbox.ID
	endsAt  atomic.Int64
	// pushing is false while it is paused, and if it feeds one of our PullPoints.
	pushing atomic.Bool
}

func (r *route) follow(s *Subscription) {
	r.endsAt.Store(s.EndsAt)
	r.pushing.Store(!s.Paused && s.ForwardTo == 0)
}

func (r *route) filled(h *Home) {
	if r.pushing.Load() {
		h.pushers.Wake(r.id)
	}
}

func (r *route) describe() slog.Attr { return slog.String("subscription", r.id) }

// Filter returns the subscription's topic expressions.
func (x *Subscription) Filter() []topics.Expression {
	return convert(x.Terms.Topics, func(text string) topics.Expression {
		expression, err := topics.ParseText(text)
		store.Must(err)
		return expression
	})
}

func (h *Home) route(id string) *route {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.routes[id]
}

func (h *Home) addRoute(s *Subscription) {
	r, filter := &route{id: s.Id, mailbox: s.Mailbox}, s.Filter()
	r.follow(s)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.routes[r.id], h.readers[r.mailbox] = r, r
	h.table.Add(filter, r)
	if p := h.fedBy(s); p != nil {
		p.feeders[r.id] = true
	}
}

func (h *Home) removeRoute(s *Subscription) {
	filter := s.Filter()
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.routes[s.Id]
	if r == nil { // its commit was reported as failed, and the term is ending
		return
	}
	r.pushing.Store(false)
	h.table.Remove(filter, r)
	delete(h.routes, r.id)
	delete(h.readers, r.mailbox)
	if p := h.fedBy(s); p != nil {
		delete(p.feeders, r.id)
	}
}

// fedBy returns the PullPoint that a subscription fills, or nil. It goes by the
// mailbox, since a name that is used again gives the same id. The caller holds h.mu.
func (h *Home) fedBy(s *Subscription) *pullPoint {
	p, _ := h.readers[s.ForwardTo].(*pullPoint)
	return p
}

// orphaned reports whether a subscription feeds a PullPoint that is gone.
func (h *Home) orphaned(s *Subscription) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return s.ForwardTo != 0 && h.fedBy(s) == nil
}
