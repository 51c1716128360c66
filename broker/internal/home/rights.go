package home

import (
	"context"
	"slices"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

func (h *Home) account(owner string) *access.Account {
	return h.config.Rules().Accounts.Account(access.Owner(owner))
}

func denied(a *access.Account, verb string, topic wsn.Topic) error {
	if topic == "" {
		return wsn.AccessDenied.Faultf("the account %s may not %s messages without a topic", a.Name, verb)
	}
	return wsn.AccessDenied.Faultf("the account %s may not %s the topic %.200q", a.Name, verb, topic)
}

// maySubscribe refuses a subscription that could yield nothing. A wider one yields what its owner may read.
func (h *Home) maySubscribe(ctx context.Context, s *Subscription) error {
	a := h.account(s.Owner)
	if !a.MayReadSome(s.Terms.selection()...) {
		return wsn.AccessDenied.Faultf("the account %s may read nothing that the subscription asks for: it may read %.400q", a.Name, a.Limits().Subscribe)
	}
	if a.Role < access.ReadOnly && !a.MayRead(nil) && slices.ContainsFunc(s.Terms.queries(), func(q soap.Query) bool { return q.About == soap.AboutProperties }) {
		return wsn.AccessDenied.Faultf("a ProducerProperties filter looks at all topics, and the account %s may not", a.Name)
	}
	if h.route(s.Id) != nil { // it is asked for again, by its name
		return nil
	}
	return h.holdings.reserve(ctx, holder{a.Name, "subscriptions"}, s.Id, a.Limits().MaxSubscriptions)
}

func (h *Home) mayCreatePullPoint(ctx context.Context, id string) error {
	a := access.Of(ctx)
	if !a.MayReadSome() {
		return wsn.AccessDenied.Faultf("the account %s may read no topic, and so needs no PullPoint", a.Name)
	}
	return h.holdings.reserve(ctx, holder{a.Name, "PullPoints"}, id, a.Limits().MaxPullPoints)
}

func (h *Home) mayRegister(ctx context.Context, r *Registration) error {
	a := h.account(r.Owner)
	if !a.MayPublishSome(convert(r.Topics, storedExpression)...) {
		return wsn.AccessDenied.Faultf("the account %s may not publish what it registers: it may publish %.400q", a.Name, a.Limits().Publish)
	}
	// Only those that are being made are among the holdings, and they are counted first.
	who, quota := holder{a.Name, "registrations"}, a.Limits().MaxRegistrations
	if err := h.holdings.reserve(ctx, who, r.Id, quota); err != nil || quota == 0 {
		return err
	} else if making := h.holdings.of(who); making+h.registrationsOf(r.Owner) > quota {
		return who.full(quota)
	}
	return nil
}

// registrationsOf counts those of all homes, which each knows.
func (h *Home) registrationsOf(owner string) (count int64) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, registrations := range h.publishers {
		for _, r := range registrations {
			if r.owner == owner {
				count++
			}
		}
	}
	return count
}

// permitted returns the letters that an owner may still read. The others were matched before a right
// was withdrawn, and go to the dead letters, from where they can be sent again if that was a mistake.
func (h *Home) permitted(owner string, id mailbox.ID, letters []Letter) []Letter {
	a := h.account(owner)
	if a.Role == access.Admin {
		return letters
	}
	c, kept := new(shard.Command), letters[:0]
	for _, letter := range letters {
		if steps, _ := letter.Topic.Steps(); a.MayRead(steps) {
			kept = append(kept, letter)
		} else {
			c.Reject(id, letter.Position, "its owner may no longer read the topic")
		}
	}
	if len(kept) < len(letters) && h.shard.Do(c) == nil { // or the term is over
		watcher{h}.Changed([]mailbox.Event{{Mailbox: id, Filled: h.shard.Mailboxes.Waiting(id)}}) // for a pull that is left with none
	}
	return kept
}

// Withheld returns how many messages a subscription has not got in this term, since its owner may not read them.
func (h *Home) Withheld(id string) int64 {
	if r := h.route(id); r != nil {
		return r.withheld.Load()
	}
	return 0
}
