package home

import (
	"slices"

	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
)

// leastAudience is how many subscribers make it worth remembering who they are.
const leastAudience = 32

// audience is the many who have got a message because of its topic alone, and so get the next on it too.
type audience struct {
	topic     []wsn.Name
	mailboxes []mailbox.ID
	// It holds under these rules, at this version of the cTable, and until the first subscription ends.
	rules   *settings.Rules
	version uint64
	endsAt  int64
}

// knownAudience returns that of a topic if it is the one that is remembered, or else nil.
func (h *Home) knownAudience(topic []wsn.Name, rules *settings.Rules, now int64) []mailbox.ID {
	a := h.audience.Load()
	if a == nil || a.rules != rules || a.version != h.cTable.version.Load() || over(a.endsAt, now) || !slices.Equal(a.topic, topic) {
		return nil
	}
	return a.mailboxes
}

// remember keeps an audience that is all of routes, unless some filter or replay has had a say.
func (h *Home) remember(a *audience, routes []*route) {
	for _, r := range routes {
		if r.filter != nil || r.detour.Load() != nil {
			return
		} else if endsAt := r.endsAt.Load(); endsAt != 0 && !over(a.endsAt, endsAt) {
			a.endsAt = endsAt
		}
	}
	h.mu.RLock()
	defer h.mu.RUnlock()
	if len(h.cTable.groupsOf(a.topic)) == 0 {
		a.mailboxes = slices.Clone(a.mailboxes)
		h.audience.Store(a)
	}
}
