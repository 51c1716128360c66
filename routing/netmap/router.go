package netmap

import (
	"slices"
	"time"
)

// dwell is how long a path that works is kept at least.
const dwell = 5 * time.Second

// Router keeps the paths from one cluster steady while the map changes.
type Router struct {
	From string
	// Paths is replaced, and never changed.
	Paths map[string]Path

	chosenAt map[string]time.Time
}

// Update leaves a path at once if it has failed, and otherwise only for one that is
// clearly better. It reports whether it has put off a change, and should be called again.
func (r *Router) Update(m Map, now time.Time) (pending bool) {
	paths, chosenAt := m.Cheapest(r.From), map[string]time.Time{}
	for to, best := range paths {
		old, had := r.Paths[to]
		old, usable := m.follow(r.From, old.Via, to)
		better := best.Cost < old.Cost*3/4 || len(best.Via) < len(old.Via)
		switch rested := now.Sub(r.chosenAt[to]) >= dwell; {
		case !had:
		case slices.Equal(old.Via, best.Via):
			chosenAt[to] = r.chosenAt[to]
		case !usable, best.State < old.State, better && rested:
			chosenAt[to] = now
		default:
			paths[to], chosenAt[to], pending = old, r.chosenAt[to], pending || better
		}
	}
	r.Paths, r.chosenAt = paths, chosenAt
	return pending
}
