// Package topicstest draws random topics and expressions for property tests,
// and matches them naively, sharing no code with the matchers under test. It is
// Belfry's own, and no part of the offered API.
package topicstest

import (
	"cmp"
	"flag"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belfry-mq/belfry/wsn"
)

// Main runs a package's tests with the same draws every time, so that a failure
// repeats. The flags -rapid.seed and -rapid.checks explore further.
func Main(m *testing.M) {
	if err := cmp.Or(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000")); err != nil {
		panic(err)
	}
	m.Run()
}

// The alphabets are small, so that many draws match.
var (
	spaces = rapid.SampledFrom([]string{"", "urn:t", "urn:x"})
	locals = rapid.SampledFrom([]string{"a", "b"})
)

// Topics draws the steps of a topic.
var Topics = rapid.Custom(func(t *rapid.T) []wsn.Name {
	topic := make([]wsn.Name, rapid.IntRange(1, 5).Draw(t, "depth"))
	parent := ""
	for i := range topic {
		if space := spaces.Draw(t, "space"); space != "" {
			parent = space
		}
		topic[i] = wsn.Name{Space: parent, Local: locals.Draw(t, "local")}
	}
	return topic
})

// Expressions draws an expression.
var Expressions = expressions(4)

// ShortExpressions draws one with at most two steps in a path.
var ShortExpressions = expressions(2)

func expressions(most int) *rapid.Generator[Expression] {
	paths := rapid.Custom(func(t *rapid.T) path { return drawPath(t, most) })
	return rapid.Custom(func(t *rapid.T) Expression { return Expression{rapid.SliceOfN(paths, 1, 3).Draw(t, "paths")} })
}

func drawPath(t *rapid.T, most int) path {
	p := path{spaces.Draw(t, "root space"), rapid.SliceOfN(steps, 1, most).Draw(t, "steps")}
	p.steps[0].space = ""
	if p.steps[0].test == "." {
		p.steps[0].test = "*"
	}
	return p
}

var steps = rapid.Custom(func(t *rapid.T) step {
	s := step{
		slashes: rapid.SampledFrom([]string{"/", "//"}).Draw(t, "slashes"),
		test:    rapid.SampledFrom([]string{"a", "b", "*", "."}).Draw(t, "test"),
	}
	if s.test != "*" && s.test != "." {
		s.space = spaces.Draw(t, "space")
	}
	return s
})

// Expression is an expression just as it was written, needless steps and all.
type Expression struct {
	paths []path
}

type path struct {
	space string
	steps []step
}

type step struct {
	slashes, space, test string
}

// String writes the expression with namespaces in braces.
func (e Expression) String() string {
	var branches []string
	for _, p := range e.paths {
		text := braced(p.space)
		for i, s := range p.steps {
			if i > 0 || s.slashes == "//" {
				text += s.slashes
			}
			text += braced(s.space) + s.test
		}
		branches = append(branches, text)
	}
	return strings.Join(branches, "|")
}

func braced(space string) string {
	if space == "" {
		return ""
	}
	return "{" + space + "}"
}

// Selects tries every way to lay the expression over the topic.
func (e Expression) Selects(topic []wsn.Name) bool {
	return len(topic) > 0 && slices.ContainsFunc(e.paths, func(p path) bool {
		anySpace := p.space == "" && p.steps[0].test == "*"
		return (anySpace || p.space == topic[0].Space) && follow(p.steps, topic[0].Space, topic)
	})
}

// follow reports whether steps lead from a topic in the namespace parent down
// through all of below.
func follow(steps []step, parent string, below []wsn.Name) bool {
	if len(steps) == 0 {
		return len(below) == 0
	}
	s := steps[0]
	if s.test == "." && follow(steps[1:], parent, below) {
		return true
	}
	if len(below) == 0 {
		return false
	}
	child := below[0]
	if s.slashes == "//" && follow(steps, child.Space, below[1:]) {
		return true
	}
	named := wsn.Name{Space: cmp.Or(s.space, parent), Local: s.test}
	return (s.test == "*" || child == named) && follow(steps[1:], child.Space, below[1:])
}
