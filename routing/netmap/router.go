package netmap

import (
	"slices"
	"time"
)

const (
	// A path that works is left only for one that has been better for firstProof. That
	// doubles with each such change, until the path has been left alone for forgiveAfter.
	firstProof, lastProof = 3 * time.Second, 4 * time.Minute
	// margin is what a detour must save besides a quarter of the cost.
	margin = 20 * time.Millisecond
)

// Router keeps the paths from one cluster steady while the map changes.
type Router struct {
	From string
	// Paths is replaced, and never changed.
	Paths map[string]Path

	habits map[string]habit
}

// habit is what makes a router keep to the path to one cluster.
type habit struct {
	// betterSince is zero unless another path is better.
	betterSince, changedAt time.Time
	proof                  time.Duration
}

// Update leaves a path at once if it has failed, and otherwise only for one that is clearly
// and lastingly better. It reports whether it has put off a change, and should be called again.
func (r *Router) Update(m Map, now time.Time) (pending bool) {
	paths, habits := m.Cheapest(r.From), map[string]habit{}
	for to, best := range paths {
		old, had := r.Paths[to]
		old, usable := m.follow(r.From, old.Via, to)
		h := r.habits[to]
		if now.Sub(h.changedAt) > forgiveAfter {
			h.proof = firstProof
		}
		better := best.Cost+margin < old.Cost*3/4 || len(best.Via) < len(old.Via)
		if !better || h.betterSince.IsZero() {
			h.betterSince = now
		}
		switch {
		case !had, !usable, best.State < old.State, slices.Equal(old.Via, best.Via):
			better = false
		case now.Sub(h.betterSince) >= h.proof:
			h.changedAt, h.proof, better = now, min(2*h.proof, lastProof), false
		default:
			paths[to] = old
		}
		if pending = pending || better; !better {
			h.betterSince = time.Time{}
		}
		habits[to] = h
	}
	r.Paths, r.habits = paths, habits
	return pending
}
