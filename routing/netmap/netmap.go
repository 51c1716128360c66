// Package netmap judges the links between clusters, and finds the cheapest paths
// over them. It has no clock and no socket. It is Belfry's own, and no part of the offered API.
package netmap

import (
	"slices"
	"time"
)

// State is how far a link can be trusted. A later one is worse.
type State int

// The states. A link that nobody has measured yet counts as up.
const (
	Up State = iota
	// Suspected is a link that answers again, and has not done so for long.
	Suspected
	Down
)

func (s State) String() string { return [...]string{"up", "suspected", "down"}[s] }

// Link is what the map says of the way between two clusters.
type Link struct {
	State  State
	Weight time.Duration
}

const (
	// hopCost stands for a relay's work, and keeps noise from making a detour look cheap.
	hopCost = 10 * time.Millisecond
	// MaxCost is the most that an operator may add to a weight.
	MaxCost = time.Hour
)

// A bad link is still better than none, but worse than any number of good ones.
var penalties = [...]time.Duration{Suspected: 100 * MaxCost, Down: 10_000 * MaxCost}

// Map is the clusters, and the links that may be used.
type Map struct {
	Clusters []string
	Link     func(a, b string) (link Link, ok bool)
}

// Path is the way to a cluster.
type Path struct {
	// Via has the clusters in between.
	Via  []string
	Cost time.Duration
	// State is that of its worst link.
	State State
}

func (p Path) then(link Link) Path {
	return Path{p.Via, p.Cost + hopCost + link.Weight + penalties[link.State], max(p.State, link.State)}
}

// Cheapest returns the paths from one cluster to all that it has any to, by Dijkstra's algorithm.
func (m Map) Cheapest(from string) map[string]Path {
	paths := map[string]Path{from: {}}
	open := slices.DeleteFunc(slices.Clone(m.Clusters), func(name string) bool { return name == from })
	for at, next := from, ""; at != ""; at, next = next, "" {
		here := paths[at]
		if at != from {
			here.Via = append(slices.Clip(here.Via), at)
		}
		for _, to := range open {
			best, reached := paths[to]
			if link, ok := m.Link(at, to); ok && (!reached || here.then(link).Cost < best.Cost) {
				best, reached = here.then(link), true
				paths[to] = best
			}
			if reached && (next == "" || best.Cost < paths[next].Cost) {
				next = to
			}
		}
		open = slices.DeleteFunc(open, func(name string) bool { return name == next })
	}
	delete(paths, from)
	return paths
}

// follow returns what a path costs now, and false if it is no longer one.
func (m Map) follow(from string, via []string, to string) (Path, bool) {
	path := Path{Via: via}
	for _, next := range append(slices.Clip(via), to) {
		link, ok := m.Link(from, next)
		if !ok || !slices.Contains(m.Clusters, next) {
			return path, false
		}
		path, from = path.then(link), next
	}
	return path, true
}
