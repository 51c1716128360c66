package admin

import (
	"cmp"
	"net/http"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/push"
	"github.com/belfry-mq/belfry/broker/priority"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/units"
)

const maxWatch = time.Minute

var watchQuery = map[string]string{"for": "How long to watch: 10s unless set, and up to 1m."}

func (a api) subscriptionLoad(h *home.Home, r *http.Request) (any, error) {
	s, err := subscriptionOf(h, r)
	if err != nil {
		return nil, err
	}
	if s.ForwardTo != 0 {
		return watch(h, r, s.ForwardTo)
	}
	pushers := a.Pushers(s.Id)
	if pushers == nil {
		return nil, cluster.ErrNotLeader
	}
	stop := pushers.Observe(s.Id)
	load, err := watch(h, r, s.Mailbox)
	load.MaxBatch = push.MaxBatch(s.Terms)
	stop(&load)
	return load, err
}

func pullPointLoad(h *home.Home, r *http.Request) (any, error) {
	p, err := pullPointOf(h, r)
	if err != nil {
		return nil, err
	}
	return watch(h, r, p.Mailbox)
}

// watch counts what comes for a mailbox, for as long as the request says.
func watch(h *home.Home, r *http.Request, id mailbox.ID) (load priority.Load, err error) {
	text := cmp.Or(r.FormValue("for"), "10s")
	period, err := units.ParseDuration(text)
	if err != nil || period == 0 || period > maxWatch {
		return load, problemf(http.StatusBadRequest, "for is %.20q, and not a duration of up to %v, such as 10s", text, maxWatch)
	}
	began, before := time.Now(), h.Mailbox(id)
	if err := retry.Wait(r.Context(), period); err != nil {
		return load, err
	}
	after, classes, limits := h.Mailbox(id), h.Classes(), h.Limits()
	if after == nil {
		return load, wsn.ResourceUnknown.Faultf("it has ended while it was watched")
	}
	load = priority.Load{Seconds: time.Since(began).Seconds(), Arrived: make([]int64, len(classes.List))}
	load.Classes = priority.Describe(classes, func(lane sched.Lane) time.Duration {
		return time.Duration(limits.Lifetime(after.Policy, lane)) * time.Millisecond
	})
	for sign, state := range map[int64]*mailbox.State{-1: before, 1: after} {
		for _, lane := range state.GetLanes() {
			load.Arrived[classes.Index(lane.Priority)] += sign * lane.Arrived
		}
	}
	if count := before.Count() + after.Count(); count > 0 {
		load.Room = max(limits.Quota(after.Policy), 0) / ((before.GetBytes() + after.Bytes) / count)
	}
	return load, nil
}
