package routing

import (
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// search is one topic's walk through the tree. It visits a node at most once
// for each depth of the topic, where plain backtracking would take time
// exponential in the number of "//" steps.
type search[V comparable] struct {
	topic []wsn.Name
	// Few searches need these, so they are made on first use.
	spread set[*node[V]] // AnyDepth nodes already tried at every remaining depth
	unions set[*check]   // values with several paths that were already met
}

// walk appends the values at and below n, which may be nil, that select the
// topic from depth on. Revisits says that n is below an AnyDepth step, and so
// may be visited again at a greater depth.
func (s *search[V]) walk(dst []V, n *node[V], depth int, revisits bool) []V {
	if n == nil {
		return dst
	}
	// The first visit is the shallowest, so it covers all that later ones would.
	if deep := n.child(topics.AnyDepth.Local); deep != nil && (!revisits || s.spread.add(deep)) {
		for d := depth; d <= len(s.topic); d++ {
			dst = s.walk(dst, deep, d, true)
		}
	}
	if depth == len(s.topic) {
		return s.collect(dst, n)
	}
	name := s.topic[depth]
	if depth == 0 || name.Space == s.topic[depth-1].Space {
		dst = s.walk(dst, n.child(name.Local), depth+1, revisits)
	}
	if name.Space != "" {
		dst = s.walk(dst, n.child(ownSpace).child(name.Space).child(name.Local), depth+1, revisits)
	}
	return s.walk(dst, n.child(topics.AnyChild.Local), depth+1, revisits)
}

// collect appends the values of a node that the whole topic leads to.
func (s *search[V]) collect(dst []V, n *node[V]) []V {
	for e := range n.values.all {
		if e.check == nil || s.passes(e.check) {
			dst = append(dst, e.value)
		}
	}
	return dst
}

func (s *search[V]) passes(c *check) bool {
	if c.union && !s.unions.add(c) {
		return false
	}
	for _, e := range c.others {
		if !e.Matches(s.topic) {
			return false
		}
	}
	return true
}

// set is a set whose zero value is usable.
type set[T comparable] map[T]struct{}

// add reports whether member is new.
func (s *set[T]) add(member T) bool {
	if *s == nil {
		*s = set[T]{}
	}
	before := len(*s)
	(*s)[member] = struct{}{}
	return len(*s) > before
}
