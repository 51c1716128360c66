package admin

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/units"
)

const (
	aboutIdle   = "Required: for how long messages have waited without any being taken, such as 7d."
	aboutDryRun = "true: change nothing, and say what would be done."
)

// changesAtOnce lets many changes share a commit.
const changesAtOnce = 32

// idleOf also checks that the request selects no more than it was meant to.
func idleOf(r *http.Request) (time.Duration, error) {
	if err := checkFilters(r); err != nil {
		return 0, err
	}
	idle, err := units.ParseDuration(param(r, "idle"))
	if err != nil || idle == 0 {
		return 0, problemf(http.StatusBadRequest, "idle is %.20q, and not a duration such as 12h or 7d", param(r, "idle"))
	}
	return idle, nil
}

func (a api) expireSubscriptions(h *home.Home, r *http.Request) (any, error) {
	idle, badIdle := idleOf(r)
	pausedToo, badSwitch := switchOf(r, "paused")
	records, err := subscriptionsFor(h, r)
	if err = cmp.Or(badIdle, badSwitch, err); err != nil {
		return nil, err
	}
	since := func(s *home.Subscription) time.Time {
		if s.Paused { // so its messages wait in its own mailbox
			return h.WaitOf(s.Mailbox).Since
		}
		return h.WaitOf(awaited(s)).Since
	}
	records = where(records, func(s *home.Subscription) bool { return (pausedToo || !s.Paused) && longAgo(h, since(s), idle) })
	return expire(r, h.Unsubscribe, described(records, func(s *home.Subscription) resource.Subscription {
		d := a.describeSubscription(h, s)
		d.WaitingSince = since(s)
		return d
	}))
}

func (a api) expirePullPoints(h *home.Home, r *http.Request) (any, error) {
	idle, badIdle := idleOf(r)
	all, err := a.findPullPoints(h, r)
	if err = cmp.Or(badIdle, err); err != nil {
		return nil, err
	}
	return expire(r, h.DestroyPullPoint, where(all, func(p resource.PullPoint) bool {
		return longAgo(h, p.WaitingSince, idle) && !h.HasPausedFeeder(p.ID) // which would end with it
	}))
}

// expire ends a page of the abandoned, and returns it.
func expire[T resource.Holder](r *http.Request, end func(ctx context.Context, id string) error, abandoned iter.Seq[T]) (any, error) {
	dryRun, badSwitch := switchOf(r, "dry_run")
	found, err := firstPage(r, abandoned, idOf)
	if err = cmp.Or(badSwitch, err); err != nil || dryRun {
		return found, err
	}
	var ending errgroup.Group
	ending.SetLimit(changesAtOnce)
	for _, item := range found.Items {
		ending.Go(func() error {
			if err := end(r.Context(), idOf(item)); !errors.Is(err, wsn.ResourceUnknown) {
				return err
			}
			return nil
		})
	}
	return found, ending.Wait()
}
