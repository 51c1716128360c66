package home

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/losses"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/routing/policy"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// A subscription's live messages may go by way of a second mailbox, its intake. They wait there while a
// replay or the state of properties fills the first, or until their reorder window is over. Otherwise the intake passes them straight on.

// maxWindow bounds a reorder window.
const maxWindow = 5 * time.Minute

// detour is that part of a route. It never changes.
type detour struct {
	id     string
	intake mailbox.ID
	replay *Replay
	held   bool
}

func (d *detour) filled(h *Home) {
	if d.held {
		h.config.Detour(d.id)
	}
}

func (d *detour) describe() losses.Loser { return losses.Loser{Kind: "subscription", Name: d.id} }

func (h *Home) noteDetour(r *route) {
	if d := r.detour.Load(); d != nil {
		h.mu.Lock()
		h.detours[d.intake] = d
		h.mu.Unlock()
		d.filled(h)
	}
}

// Replaying reports whether a replay is under way.
func (x *Subscription) Replaying() bool {
	return x.GetReplay() != nil && x.Replay.Phase != ReplayPhase_REPLAY_PHASE_OVER
}

func (x *Subscription) held() bool {
	return x.Replaying() || x.Sync.GetHolding() || x.Terms.ReorderMs > 0
}

// Covers reports whether a message, which may be nil, is on one of the tracks.
func (x *Replay) Covers(body *Body) bool {
	at := body.GetShelf()
	return at != nil && slices.ContainsFunc(x.GetTracks(), func(t *Track) bool {
		return t.Shelf.Home == at.Home && t.Shelf.Mailbox == at.Mailbox && t.Shelf.Priority == at.Priority && body.PublishedAt >= t.First &&
			cmp.Or(cmp.Compare(at.Term, t.Shelf.Term), cmp.Compare(at.Era, t.Shelf.Era)) <= 0
	})
}

// then returns the replay that a subscription has after it has been asked for another. Either may be nil. To ask for the same again changes nothing.
func (x *Replay) then(next *Replay) *Replay {
	if next == nil || x != nil && x.Asked == next.Since {
		return x
	}
	return x.replacedBy(next)
}

// replacedBy has the next begin early enough to bring what this one still owes.
func (x *Replay) replacedBy(next *Replay) *Replay {
	if next.Number, next.Asked = x.GetNumber()+1, next.Since; x.GetOwed() == 0 || x.Phase == ReplayPhase_REPLAY_PHASE_OVER {
		return next
	}
	reached := int64(math.MaxInt64)
	for _, t := range x.Tracks {
		if t.Next < t.End {
			reached = min(reached, t.Reached)
		}
	}
	if x.Phase == ReplayPhase_REPLAY_PHASE_CUTTING {
		reached = x.Since
	} else if reached == math.MaxInt64 {
		return next
	}
	next.Owed = max(x.Owed, reached)
	next.Since, next.Phase = min(next.Since, next.Owed), ReplayPhase_REPLAY_PHASE_CUTTING
	return next
}

// replayFrom returns nil if none is asked for.
func (h *Home) replayFrom(ctx context.Context, s *Subscription, start soap.Start) (*Replay, error) {
	const failed = wsn.SubscribeCreationFailed
	rules := h.config.Rules()
	archived := func(a *policy.Archive) bool {
		return !slices.ContainsFunc(s.Terms.selection(), func(e topics.Expression) bool {
			return !rules.Catalog.Expand(e).Overlaps(rules.Catalog.Expand(a.Topics))
		})
	}
	switch {
	case start == soap.Start{}:
		return nil, nil //nolint:nilnil // There is none.
	case start.After != "" && !start.Since.IsZero():
		return nil, failed.Faultf("a replay begins at a time or after a message, and not both")
	case !slices.ContainsFunc(rules.Policies.Archives(), archived):
		return nil, failed.Faultf("no policy archives any of these topics, so nothing can be replayed: an admin sets that with \"belfry policy apply\"")
	case start.Since.After(h.Now().Add(time.Minute)):
		return nil, failed.Faultf("a replay cannot begin in the future, at %v", start.Since.UTC().Format(time.RFC3339))
	case start.After == "":
		return &Replay{Since: max(0, start.Since.Unix())*1e9 + int64(start.Since.Nanosecond())}, nil
	}
	if known := h.readSubscription(s.Id).GetReplay(); known.GetAfter() == start.After { // which may have left the archive since
		return &Replay{Since: known.Asked, After: start.After}, nil
	}
	stamp, err := h.config.StampOf(access.As(ctx, h.account(s.Owner)), start.After)
	return &Replay{Since: stamp + 1, After: start.After}, err
}

// StartReplay has a subscription go back, or with the zero Start give up as much of its replay as it can.
func (h *Home) StartReplay(ctx context.Context, id string, start soap.Start) (*Subscription, error) {
	s, err := h.Subscription(ctx, id)
	if err != nil {
		return nil, err
	}
	next, err := h.replayFrom(ctx, s, start)
	if err != nil {
		return nil, err
	}
	defer h.turns.Take(id)()
	if s, err = h.Subscription(ctx, id); err != nil {
		return nil, err
	} else if next == nil && !s.Replaying() {
		return s, nil
	} else if next == nil {
		next = &Replay{Since: h.shard.Stamp(), Phase: ReplayPhase_REPLAY_PHASE_OVER}
	}
	s.Replay = s.Replay.replacedBy(next)
	return s, h.saveSubscription(s)
}

// Detoured returns the ids of the subscriptions that have an intake.
func (h *Home) Detoured() (ids []string) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, d := range h.detours {
		ids = append(ids, d.id)
	}
	return ids
}

// Wants reports whether a subscription would get a message if that were published now. An error says that its filter cannot tell.
func (h *Home) Wants(id string, body *Body) (bool, error) {
	r, rules, m := h.route(id), h.config.Rules(), body.filtered()
	if r == nil || !rules.Accounts.Account(r.owner).MayRead(m.Topic) {
		return false, nil
	}
	return r.filter.Passes(m, h.world(rules))
}

// ErrOvertaken is that of advancing a replay that has been replaced, or whose subscription has ended.
var ErrOvertaken = errors.New("the replay is no longer wanted")

// Advance commits a command, which may be nil, together with how far a subscription's replay is.
func (h *Home) Advance(was *Subscription, replay *Replay, c *shard.Command) error {
	defer h.turns.Take(was.Id)()
	s := h.readSubscription(was.Id)
	if s.GetMailbox() != was.Mailbox || s.Replay.GetNumber() != replay.Number {
		return ErrOvertaken
	} else if s.Replay = replay; c == nil {
		return h.saveSubscription(s)
	}
	c.Put(subscriptionPrefix+s.Id, s)
	return h.Keep(AsBroker, c.Lane(), c)
}
