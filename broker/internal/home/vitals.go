package home

import (
	"slices"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/losses"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// What the watch over a home's health needs. None of it reads a record.

// Holder returns whose mailbox it is, unless that is no subscription or PullPoint.
func (h *Home) Holder(id mailbox.ID) (who losses.Loser, ok bool) {
	id, dead := mailbox.Origin(id)
	h.mu.RLock()
	defer h.mu.RUnlock()
	if r := h.readerOf(id); r != nil {
		who, ok = r.describe(), true
	}
	who.DeadLetters = dead
	return who, ok
}

// Inbox returns the state of the mailbox of a subscription or a PullPoint, or nil
// if it has ended. It also reports whether that gets messages on the system topics.
func (h *Home) Inbox(id string) (state *mailbox.State, system bool) {
	var box mailbox.ID
	h.mu.RLock()
	if r := h.routes.find(id); r != nil {
		box, system = r.mailbox, r.system
	} else if p := h.pullPoints[id]; p != nil {
		box = p.mailbox
		for feeder := range p.feeders {
			system = system || h.routes.find(feeder).system
		}
	}
	h.mu.RUnlock()
	return h.Mailbox(box), system
}

// Denial is a subscription that does not get what it has asked for.
type Denial struct {
	Subscription string
	Owner        access.Owner
	// Orphan says that its owner has no account.
	Orphan   bool
	Withheld int64
}

// withhold counts a message that the owner of a route may not read.
func (h *Home) withhold(r *route) {
	if r.withheld.Add(1) == 1 {
		h.deprived.Store(r.id, nil)
	}
}

// Denials returns them all, in no order. It looks at every route only while some owner has no account.
func (h *Home) Denials() (denials []Denial) {
	accounts := h.config.Rules().Accounts
	if accounts == nil {
		return nil
	}
	gone := func(owner access.Owner) bool { return accounts.Account(owner).Role == access.Nobody }
	h.rerouting.Lock() // which holds up no message
	defer h.rerouting.Unlock()
	for id := range h.deprived.Range {
		if r := h.routes.find(id.(string)); r == nil {
			h.deprived.Delete(id)
		} else if withheld := r.withheld.Load(); withheld > 0 && !gone(r.owner) {
			denials = append(denials, Denial{r.id, r.owner, false, withheld})
		}
	}
	if slices.ContainsFunc(h.holdings.owners("subscriptions"), gone) {
		for _, r := range h.routes.all {
			if gone(r.owner) {
				denials = append(denials, Denial{r.id, r.owner, true, r.withheld.Load()})
			}
		}
	}
	return denials
}
