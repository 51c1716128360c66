package topics

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/belfry-mq/belfry/wsn"
)

// Overlaps reports whether some topic is selected by both expressions. Where
// that is too costly to decide, it says yes.
func (e Expression) Overlaps(other Expression) bool {
	effort := maxEffort
	return slices.ContainsFunc(other.paths, func(p Path) bool { return e.seek(p, true, &effort) })
}

// maxEffort bounds one comparison, at a few milliseconds.
const maxEffort = 20_000

// Covers reports whether e selects every topic that other does. Where that is
// too costly to decide, it says no.
func (e Expression) Covers(other Expression) bool { return e.covers(other, new(maxEffort)) }

func (e Expression) covers(other Expression, effort *int) bool {
	return !slices.ContainsFunc(other.paths, func(p Path) bool { return e.seek(p, false, effort) })
}

// seek reports whether p selects a topic for which e.Matches is want, or the effort is spent.
func (e Expression) seek(p Path, want bool, effort *int) bool {
	if *effort < 0 {
		return true
	}
	if p.Exact() {
		return e.Matches(p.Stem()) == want
	}
	s := &seeker{paths: []Path{p}, spaces: []string{"", "\x00one", "\x00another"}, seen: map[string]bool{}, effort: effort}
	for _, q := range e.paths {
		if !apart(p, q) {
			s.paths = append(s.paths, q)
		}
	}
	if len(s.paths) == 1 {
		return !want
	}
	var start []place
	for i, q := range s.paths {
		s.mention(q)
		start = s.arrive(start, place{i, 0})
	}
	return s.explore(start, nil, want)
}

// apart is a quick test for paths that begin with different names.
func apart(p, q Path) bool {
	a, b := p.Stem(), q.Stem()
	n := min(len(a), len(b))
	return !slices.Equal(a[:n], b[:n]) || p.Space != q.Space && !p.AnySpace() && !q.AnySpace()
}

// seeker runs paths side by side as automata, over every topic that they can tell
// apart: those made of the names and namespaces that they mention, and of others.
type seeker struct {
	paths  []Path // the first is the path that must match
	spaces []string
	seen   map[string]bool
	effort *int
}

// place is a path, and how many of its steps have been passed.
type place struct{ path, step int }

func (s *seeker) mention(p Path) {
	for _, step := range append([]Step{{Space: p.Space}}, p.Steps...) {
		if !slices.Contains(s.spaces, step.Space) {
			s.spaces = append(s.spaces, step.Space)
		}
	}
}

// arrive adds a place, and the one after it if the step between may match nothing.
func (s *seeker) arrive(places []place, at place) []place {
	if !slices.Contains(places, at) {
		places = append(places, at)
	}
	if steps := s.paths[at.path].Steps; at.step < len(steps) && steps[at.step] == AnyDepth {
		return s.arrive(places, place{at.path, at.step + 1})
	}
	return places
}

// explore tries every child of a topic that has led to places.
func (s *seeker) explore(places []place, topic []wsn.Name, want bool) bool {
	locals, selected := []string{"\x00other"}, [2]bool{}
	for _, at := range places {
		if steps := s.paths[at.path].Steps; at.step == len(steps) {
			selected[min(at.path, 1)] = true
		} else if step := steps[at.step]; !step.Wild() && !slices.Contains(locals, step.Local) {
			locals = append(locals, step.Local)
		}
	}
	if selected[0] && selected[1] == want {
		return true
	}
	for _, space := range s.spaces {
		if space == "" && len(topic) > 0 && topic[len(topic)-1].Space != "" {
			continue // no topic can be named so
		}
		for _, local := range locals {
			if *s.effort -= len(places); *s.effort < 0 {
				return true
			}
			child := append(slices.Clip(topic[max(0, len(topic)-1):]), wsn.Name{Space: space, Local: local})
			if next := s.advance(places, child); s.isNew(next, space) && s.explore(next, child, want) {
				return true
			}
		}
	}
	return false
}

// advance takes the last step of a topic, of which the parent is enough.
func (s *seeker) advance(places []place, topic []wsn.Name) (next []place) {
	for _, at := range places {
		switch p := s.paths[at.path]; {
		case at.step == len(p.Steps), len(topic) == 1 && topic[0].Space != p.Space && !p.AnySpace():
		case p.Steps[at.step] == AnyDepth:
			next = s.arrive(next, at)
		case p.Steps[at.step].matches(topic, len(topic)-1):
			next = s.arrive(next, place{at.path, at.step + 1})
		}
	}
	return next
}

// isNew is false too once the path that must match cannot.
func (s *seeker) isNew(places []place, space string) bool {
	if len(places) == 0 || places[0].path != 0 {
		return false
	}
	slices.SortFunc(places, func(a, b place) int { return cmp.Or(a.path-b.path, a.step-b.step) })
	key := fmt.Sprint(places, space)
	defer func() { s.seen[key] = true }()
	return !s.seen[key]
}
