package home

import (
	"slices"
	"sync/atomic"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/losses"
	"github.com/belfry-mq/belfry/routing/catalog"
	"github.com/belfry-mq/belfry/routing/filter"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// route is the part of a subscription that stays in memory.
type route struct {
	id    string
	owner access.Owner
	// system says that it asks for system topics by name.
	system   bool
	withheld atomic.Int64
	mailbox  mailbox.ID
	filter   *filter.Filter
	// broker names the Belfry whose demand made the subscription, if one did.
	broker string
	endsAt atomic.Int64
	// pushing is false while it is paused, and if it feeds one of our PullPoints.
	pushing atomic.Bool
	// announced is the first version of the bulletin to include it.
	announced atomic.Uint64

	// Under Home.rerouting.
	asked, filed []topics.Expression // without and with the members of aggregates
	listening    bool                // it counts as demand
}

func (r *route) filled(h *Home) {
	if r.pushing.Load() {
		h.pushers.Wake(r.id, r.mailbox)
	}
}

func (r *route) describe() losses.Loser { return losses.Loser{Kind: "subscription", Name: r.id} }

func (h *Home) route(id string) *route {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.routes[id]
}

// follow makes memory agree with a subscription's record and the time.
func (h *Home) follow(s *Subscription) *route {
	h.rerouting.Lock()
	defer h.rerouting.Unlock()
	r, known := h.routes[s.Id]
	if !known {
		r = newRoute(s)
	}
	r.endsAt.Store(s.EndsAt)
	r.pushing.Store(!s.Paused && s.ForwardTo == 0)
	if !known { // only now, since messages can match it from here on
		h.addRoute(r, s)
	}
	h.setListening(r, !s.Paused && !h.ended(s.EndsAt))
	return r
}

func newRoute(s *Subscription) *route {
	compiled, err := filter.Compile(s.Terms.queries(), s.Terms.Subtopics)
	store.Must(err)
	asked := s.Terms.selection()
	return &route{
		id: s.Id, owner: access.Owner(s.Owner), mailbox: s.Mailbox, filter: compiled, asked: asked,
		system: slices.ContainsFunc(asked, access.NamesSystem), broker: BrokerAt(s.Consumer.Address, RegistrationPath),
	}
}

func (h *Home) addRoute(r *route, s *Subscription) {
	r.filed = h.expand(r.asked)
	h.announce(r, r.filed)
	h.holdings.add(holder{r.owner, "subscriptions"}, r.id, 1)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.routes[r.id], h.readers[r.mailbox] = r, r
	h.cTable.Add(r.filed, r)
	if p := h.fedBy(s); p != nil {
		p.feeders[r.id] = true
	}
}

func (h *Home) announce(r *route, filed []topics.Expression) {
	h.Exchange.Bulletin.Interest.Add(filed)
	r.announced.Store(h.Exchange.Bulletin.Version())
}

// expand shares the memory of an expression that names no aggregate.
func (h *Home) expand(asked []topics.Expression) []topics.Expression {
	if filed := convert(asked, h.catalog.Expand); !slices.EqualFunc(filed, asked, topics.Expression.Equal) {
		return filed
	}
	return asked
}

func (h *Home) removeRoute(s *Subscription) {
	h.rerouting.Lock()
	defer h.rerouting.Unlock()
	r := h.routes[s.Id]
	if r == nil { // its commit was reported as failed, and the term is ending
		return
	}
	r.pushing.Store(false)
	h.holdings.add(holder{r.owner, "subscriptions"}, r.id, -1)
	h.setListening(r, false)
	h.Exchange.Bulletin.Interest.Remove(r.filed)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.cTable.Remove(r.filed, r)
	delete(h.routes, r.id)
	delete(h.readers, r.mailbox)
	if p := h.fedBy(s); p != nil {
		delete(p.feeders, r.id)
	}
}

// Reroute has the subscriptions to aggregates follow a catalog, and the mailboxes their owners' quotas.
func (h *Home) Reroute(c *catalog.Catalog) {
	if accounts := h.config.Rules().Accounts; h.quotasOf.Swap(accounts) != accounts {
		_ = h.followQuotas(accounts) // or the term is over
	}
	h.rerouting.Lock()
	defer h.rerouting.Unlock()
	if h.catalog == c {
		return
	}
	h.catalog = c
	for _, r := range h.routes {
		filed, listening := h.expand(r.asked), r.listening
		if slices.EqualFunc(filed, r.filed, topics.Expression.Equal) {
			continue
		}
		h.setListening(r, false)
		h.mu.Lock()
		h.cTable.Remove(r.filed, r)
		h.cTable.Add(filed, r)
		h.mu.Unlock()
		h.announce(r, filed)
		h.Exchange.Bulletin.Interest.Remove(r.filed)
		r.filed = filed
		h.setListening(r, listening)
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
