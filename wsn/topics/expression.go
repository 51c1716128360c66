// Package topics reads, writes and matches the topic expressions of WS-Topics.
// It is Belfry's own, and no part of the offered API.
//
// An expression has two written forms. On the wire it has prefixes, which mean
// something only inside their document: see [Parse] and [Expression.Spell].
// Everywhere else it has namespaces in braces: see [ParseText] and
// [Expression.String].
package topics

import (
	"slices"

	"github.com/belfry-mq/belfry/wsn"
)

// Expression selects a set of topics. It never changes once parsed, and its
// zero value selects nothing.
type Expression struct {
	paths []Path // no two are equal
}

// Paths returns the branches of the union. The caller must not change them.
func (e Expression) Paths() []Path { return e.paths }

// Branches yields each of Paths as an expression of its own.
func (e Expression) Branches(yield func(Expression) bool) {
	for i := range e.paths {
		if !yield(Expression{e.paths[i : i+1 : i+1]}) {
			return
		}
	}
}

// Equal reports whether two expressions are written alike.
func (e Expression) Equal(other Expression) bool {
	return slices.EqualFunc(e.paths, other.paths, func(a, b Path) bool { return a.Space == b.Space && slices.Equal(a.Steps, b.Steps) })
}

// Matches reports whether the expression selects the topic with these steps.
func (e Expression) Matches(topic []wsn.Name) bool {
	for _, path := range e.paths {
		if path.matches(topic) {
			return true
		}
	}
	return false
}

// String writes the expression in the Full syntax with namespaces in braces, as
// in "{urn:shop}orders//.|alarms/*". Prefixes, spaces, repeated branches and
// steps that say nothing leave no trace. [ParseText] is its inverse.
func (e Expression) String() string { return e.text(nil) }

// text writes the expression with the given prefixes, or in braces if there are none.
func (e Expression) text(prefixes *prefixes) string {
	text := make([]byte, 0, 128) // on the stack
	for i, path := range e.paths {
		if i > 0 {
			text = append(text, '|')
		}
		text = path.appendTo(text, prefixes)
	}
	return string(text)
}

// dialect returns the narrowest dialect that can say the expression.
func (e Expression) dialect() Dialect {
	switch {
	case len(e.paths) != 1 || !e.paths[0].Exact():
		return Full
	case len(e.paths[0].Steps) > 1:
		return Concrete
	}
	return Simple
}

// withoutRepeats keeps the first of each group of equal paths.
func withoutRepeats(paths []Path) []Path {
	if len(paths) == 1 {
		return paths
	}
	seen := make(map[string]bool, len(paths))
	return slices.DeleteFunc(paths, func(path Path) bool {
		text := string(path.appendTo(nil, nil))
		repeat := seen[text]
		seen[text] = true
		return repeat
	})
}

// Union returns an expression that selects what any of some does, without the
// branches that a single other one covers.
func Union(some ...Expression) (union Expression) {
	effort := 10 * maxEffort
	for _, e := range some {
		for _, path := range e.paths {
			next := Expression{[]Path{path}}
			if !slices.ContainsFunc(union.paths, func(p Path) bool { return Expression{[]Path{p}}.covers(next, &effort) }) {
				union.paths = append(slices.DeleteFunc(union.paths, func(p Path) bool { return next.covers(Expression{[]Path{p}}, &effort) }), path)
			}
		}
	}
	union.paths = withoutRepeats(union.paths) // which the effort may not have reached
	return union
}

// WithSubtopics returns an expression that also selects all below what e does.
func (e Expression) WithSubtopics() Expression {
	paths := slices.Clone(e.paths)
	for i, p := range paths {
		if p.Steps[len(p.Steps)-1] != AnyDepth && !p.IsURL() {
			paths[i].Steps = append(slices.Clip(p.Steps), AnyDepth)
		}
	}
	return Expression{withoutRepeats(paths)}
}
