// Package routing finds the subscriptions that want a topic. It touches no disk
// and no socket. It is Belfry's own, and no part of the offered API.
package routing

import (
	"math"
	"slices"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// Table holds values under filters, in a tree of path steps, so that a match
// costs the same however many values want other topics. A filter is a list of
// expressions that must all select a topic; the empty filter selects every
// message, even one with no topic.
//
// The zero Table is empty and ready. Match may be called concurrently, but not
// during Add or Remove.
type Table[V comparable] struct {
	// root holds the values of the empty filter. Its children stand for
	// namespaces, and theirs for the first steps of paths.
	root node[V]
}

// Add puts v under a filter. A value has one filter at a time: to change it,
// Remove the value first.
func (t *Table[V]) Add(filter []topics.Expression, v V) {
	if len(filter) == 0 {
		t.root.values.add(entry[V]{value: v})
		return
	}
	// One expression is filed in the tree. The others are tested on a hit.
	filed := Narrowest(filter)
	paths := filter[filed].Paths()
	e := entry[V]{value: v}
	if len(filter) > 1 || len(paths) > 1 {
		others := slices.Concat(filter[:filed], filter[filed+1:])
		e.check = &check{union: len(paths) > 1, others: others}
	}
	for _, path := range paths {
		n := &t.root
		for _, edge := range appendEdges(make([]string, 0, 8), path) {
			n = n.grow(edge)
		}
		n.values.add(e)
	}
}

// Remove undoes an Add with an equal filter and value, if there was one.
func (t *Table[V]) Remove(filter []topics.Expression, v V) {
	if len(filter) == 0 {
		t.root.values.remove(v)
		return
	}
	for _, path := range filter[Narrowest(filter)].Paths() {
		t.root.remove(appendEdges(make([]string, 0, 8), path), v)
	}
}

// Match appends each value whose filter selects the topic to dst, once. The
// order depends only on the calls of Add and Remove that built the table.
func (t *Table[V]) Match(dst []V, topic []wsn.Name) []V {
	s := search[V]{topic: topic}
	dst = s.collect(dst, &t.root)
	if len(topic) == 0 {
		return dst
	}
	dst = s.walk(dst, t.root.child(topic[0].Space), 0, false)
	return s.walk(dst, t.root.child(anySpace), 0, false)
}

// Narrowest guesses which expression selects the fewest topics: the one whose
// broadest path is the most specific.
func Narrowest(filter []topics.Expression) int {
	best, bestScore := 0, -1
	for i, e := range filter {
		score := math.MaxInt
		for _, path := range e.Paths() {
			score = min(score, specificity(path))
		}
		if score > bestScore {
			best, bestScore = i, score
		}
	}
	return best
}

// specificity counts the names in a path. No pattern is as specific as one topic.
func specificity(path topics.Path) int {
	if path.Exact() {
		return math.MaxInt
	}
	names := 0
	for _, step := range path.Steps {
		if !step.Wild() {
			names++
		}
	}
	return names
}
