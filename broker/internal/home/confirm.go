package home

import (
	"context"

	"github.com/belfry-mq/belfry/broker/internal/exchange"
)

// Confirm waits until every other shard routes by a subscription, or knows of a
// registration, or with no id has the whole bulletin. It returns those that do not.
// It does not wait for one that is known to be down.
func (h *Home) Confirm(ctx context.Context, id string) (unreached []string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), exchange.ConfirmFor)
	defer cancel()
	if unreached = h.Exchange.Confirm(ctx, h.versionWith(id)); len(unreached) > 0 && h.Ended() { // the next leader has the record, and carries on
		if answer, err := h.config.Ask(ctx, h.config.Name, &Question{About: &Question_Confirm{id}}); err == nil {
			return answer.Names
		}
	}
	return unreached
}

// Unreached returns the shards that are not known to route by a subscription.
func (h *Home) Unreached(id string) []string {
	unreached, _ := h.Exchange.Unreached(h.versionWith(id))
	return unreached
}

// versionWith returns a version of the bulletin that includes a resource.
func (h *Home) versionWith(id string) uint64 {
	if r := h.route(id); r != nil {
		return r.announced.Load()
	}
	return h.Exchange.Bulletin.Version()
}
