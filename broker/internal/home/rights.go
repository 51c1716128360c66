package home

import (
	"context"

	"github.com/belfry-mq/belfry/store/mailbox"
)

// mayRead says why the caller may not have a subscription.
func (h *Home) maySubscribe(_ context.Context, _ *Subscription) error { return nil }

// mayRegister is maySubscribe for a registration.
func (h *Home) mayRegister(_ context.Context, _ *Registration) error { return nil }

// permitted returns the letters that an owner may still read.
func (h *Home) permitted(_ string, _ mailbox.ID, letters []Letter) []Letter { return letters }

// Withheld returns how many messages a subscription has not got, since its owner may not read them, in this term.
func (h *Home) Withheld(id string) int64 {
	if r := h.route(id); r != nil {
		return r.withheld.Load()
	}
	return 0
}
