package home

import (
	"slices"
	"strings"
	"sync/atomic"
	"unique"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/losses"
	"github.com/belfry-mq/belfry/routing/catalog"
	"github.com/belfry-mq/belfry/routing/filter"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// route is the part of a subscription that stays in memory. There may be millions, and the
// collector follows every pointer in each. So it keeps its expressions as text, and the small fields together.
type route struct {
	id    string
	owner access.Owner
	// topics has an expression on each line.
	topics string
	// broker names the Belfry whose demand made the subscription, if one did.
	broker  string
	mailbox mailbox.ID
	filter  *filter.Filter
	// detour is nil unless it has an intake.
	detour   atomic.Pointer[detour]
	withheld atomic.Int64
	endsAt   atomic.Int64
	// announced is the first version of the bulletin to include it.
	announced atomic.Uint64
	// pushing is false while it is paused, and if it feeds one of our PullPoints.
	pushing   atomic.Bool
	subtopics bool
	// system says that it asks for system topics by name.
	system bool
	// listening says that it counts as demand. It is under Home.rerouting.
	listening bool
}

// asked returns its expressions, without the members of aggregates.
func (r *route) asked() []topics.Expression {
	if r.topics == "" {
		return nil
	}
	return selection(strings.Split(r.topics, "\n"), r.subtopics)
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
	return h.routes.find(id)
}

// follow makes memory agree with a subscription's record and the time.
func (h *Home) follow(s *Subscription) *route {
	h.rerouting.Lock()
	defer h.rerouting.Unlock()
	r := h.routes.find(s.Id)
	defer func() { h.noteDetour(r) }()
	if r == nil {
		r = h.addRoute(s)
		return r
	}
	r.follow(s)
	h.cTable.version.Add(1)
	h.setListening(r, h.listens(s))
	return r
}

func (r *route) follow(s *Subscription) {
	r.endsAt.Store(s.EndsAt)
	if r.pushing.Store(!s.Paused && s.ForwardTo == 0); s.Intake != 0 {
		r.detour.Store(&detour{s.Id, s.Intake, proto.CloneOf(s.Replay), s.held()})
	}
}

func (h *Home) listens(s *Subscription) bool { return !s.Paused && !h.ended(s.EndsAt) }

// newRoute also returns the expressions to file it under.
func (h *Home) newRoute(s *Subscription) (*route, []topics.Expression) {
	compiled, err := filter.Compile(s.Terms.queries(), s.Terms.Subtopics)
	store.Must(err)
	r := &route{
		id: s.Id, owner: access.Owner(shared(s.Owner)), topics: strings.Join(s.Terms.Topics, "\n"), subtopics: s.Terms.Subtopics,
		broker: shared(BrokerAt(s.Consumer.Address, RegistrationPath)), mailbox: s.Mailbox, filter: compiled,
	}
	r.follow(s)
	asked := r.asked() // whose names are parts of r.topics, so the cTable keeps no text of its own
	r.system = slices.ContainsFunc(asked, access.NamesSystem)
	return r, convert(asked, h.catalog.Expand)
}

// shared returns a copy of text that many can keep.
func shared(text string) string {
	if text == "" {
		return ""
	}
	return unique.Make(text).Value()
}

// filed returns the expressions under which a route is in the cTable. The caller holds h.rerouting.
func (h *Home) filed(r *route) []topics.Expression { return convert(r.asked(), h.catalog.Expand) }

func (h *Home) addRoute(s *Subscription) *route {
	r, filed := h.newRoute(s)
	h.announce(r, filed)
	h.holdings.add(holder{r.owner, "subscriptions"}, r.id, 1)
	h.mu.Lock()
	h.routes.put(r)
	h.cTable.Add(filed, r)
	if p := h.fedBy(s); p != nil {
		p.feeders[r.id] = true
	}
	h.mu.Unlock()
	h.setListening(r, h.listens(s))
	return r
}

func (h *Home) announce(r *route, filed []topics.Expression) {
	if h.announcing {
		h.Exchange.Bulletin.Interest.Add(filed)
	}
	r.announced.Store(h.Exchange.Bulletin.Version())
}

func (h *Home) withdraw(filed []topics.Expression) {
	if h.announcing {
		h.Exchange.Bulletin.Interest.Remove(filed)
	}
}

func (h *Home) removeRoute(s *Subscription) {
	h.rerouting.Lock()
	defer h.rerouting.Unlock()
	r := h.routes.find(s.Id)
	if r == nil { // its commit was reported as failed, and the term is ending
		return
	}
	r.pushing.Store(false)
	h.holdings.add(holder{r.owner, "subscriptions"}, r.id, -1)
	h.setListening(r, false)
	filed := h.filed(r)
	h.withdraw(filed)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.cTable.Remove(filed, r)
	h.routes.remove(r)
	delete(h.detours, s.Intake)
	if p := h.fedBy(s); p != nil {
		delete(p.feeders, r.id)
	}
}

// Reroute has the subscriptions to aggregates follow a catalog, and the mailboxes their owners' quotas.
func (h *Home) Reroute(c *catalog.Catalog) {
	if accounts := h.config.Rules().Accounts; h.quotasOf.Swap(accounts) != accounts {
		_ = h.followQuotas(accounts) // or the term is over
	}
	_ = h.followPolicies() // likewise
	h.rerouting.Lock()
	defer h.rerouting.Unlock()
	former := h.catalog
	if h.catalog = c; c.ExpandsLike(former) {
		return
	}
	for _, r := range h.routes.all {
		asked := r.asked()
		if from, to := convert(asked, former.Expand), convert(asked, c.Expand); !slices.EqualFunc(from, to, topics.Expression.Equal) {
			h.refile(r, from, to)
		}
	}
}

func (h *Home) refile(r *route, from, to []topics.Expression) {
	h.mu.Lock()
	h.cTable.Remove(from, r)
	h.cTable.Add(to, r)
	h.mu.Unlock()
	h.announce(r, to)
	h.withdraw(from)
	if r.listening {
		h.countListener(r, to, 1)
		h.countListener(r, from, -1)
	}
}

// fedBy returns the PullPoint that a subscription fills, or nil. It goes by the
// mailbox, since a name that is used again gives the same id. The caller holds h.mu.
func (h *Home) fedBy(s *Subscription) *pullPoint {
	return h.pulledFrom[s.ForwardTo]
}

// orphaned reports whether a subscription feeds a PullPoint that is gone.
func (h *Home) orphaned(s *Subscription) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return s.ForwardTo != 0 && h.fedBy(s) == nil
}
