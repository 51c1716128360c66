package topics

import (
	"cmp"
	"slices"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics/clark"
)

// Path is one branch of an expression: a pattern for a topic's steps.
type Path struct {
	// Space is the namespace of the root topic, unless the path is in AnySpace.
	Space string
	// Steps holds at least one step besides AnyDepth, and never two AnyDepth in a row.
	Steps []Step
}

// Step is a wildcard, or selects the child of a given name.
type Step struct {
	// Space is empty for a child in the same namespace as its parent topic,
	// and for a root.
	Space string
	Local string
}

// The wildcards. "a//b" is a, AnyDepth, b, and "a//." is a, AnyDepth.
var (
	AnyChild = Step{Local: "*"}  // one step, in any namespace
	AnyDepth = Step{Local: "//"} // any number of steps, or none
)

// Wild reports whether the step is a wildcard.
func (s Step) Wild() bool { return s == AnyChild || s == AnyDepth }

// Exact reports whether the path selects a single topic.
func (p Path) Exact() bool { return !slices.ContainsFunc(p.Steps, Step.Wild) }

// Stem returns the topic that the path names before its first wildcard.
func (p Path) Stem() (topic []wsn.Name) {
	space := p.Space
	for _, step := range p.Steps {
		if step.Wild() {
			break
		}
		space = cmp.Or(step.Space, space)
		topic = append(topic, wsn.Name{Space: space, Local: step.Local})
	}
	return topic
}

// IsURL reports whether the path is a root topic whose name is a URL.
func (p Path) IsURL() bool { return clark.URL(p.Steps[0].Local) != "" }

// AnySpace reports whether the path reaches the roots of every namespace, as
// those do that begin with a bare "*" or "//*".
func (p Path) AnySpace() bool {
	first := p.Steps[0]
	if first == AnyDepth {
		first = p.Steps[1]
	}
	return p.Space == "" && first == AnyChild
}

// matches works like a file name glob. After a mismatch only the latest
// AnyDepth need take one more step, so the time is at most steps × depth.
func (p Path) matches(topic []wsn.Name) bool {
	if len(topic) == 0 || (topic[0].Space != p.Space && !p.AnySpace()) {
		return false
	}
	step, depth := 0, 0
	retryStep, retryDepth := -1, 0
	for depth < len(topic) {
		switch {
		case step < len(p.Steps) && p.Steps[step] == AnyDepth:
			step++
			retryStep, retryDepth = step, depth
		case step < len(p.Steps) && p.Steps[step].matches(topic, depth):
			step++
			depth++
		case retryStep >= 0:
			retryDepth++
			step, depth = retryStep, retryDepth
		default:
			return false
		}
	}
	rest := p.Steps[step:]
	return len(rest) == 0 || (len(rest) == 1 && rest[0] == AnyDepth)
}

// matches reports whether the step selects topic[depth].
func (s Step) matches(topic []wsn.Name, depth int) bool {
	name := topic[depth]
	switch {
	case s == AnyChild:
		return true
	case s.Local != name.Local:
		return false
	case s.Space != "":
		return s.Space == name.Space
	}
	return depth == 0 || topic[depth-1].Space == name.Space
}

// appendTo writes the path with the given prefixes, or in braces if there are none.
func (p Path) appendTo(text []byte, prefixes *prefixes) []byte {
	return appendSteps(appendSpace(text, p.Space, prefixes), p.Steps, prefixes)
}

func appendSteps(text []byte, steps []Step, prefixes *prefixes) []byte {
	for i, step := range steps {
		if i > 0 && step != AnyDepth && steps[i-1] != AnyDepth {
			text = append(text, '/')
		}
		text = append(appendSpace(text, step.Space, prefixes), step.Local...)
	}
	if steps[len(steps)-1] == AnyDepth {
		text = append(text, '.')
	}
	return text
}

func appendSpace(text []byte, space string, prefixes *prefixes) []byte {
	switch {
	case space == "":
		return text
	case prefixes == nil:
		return append(append(append(text, '{'), space...), '}')
	}
	return append(append(text, prefixes.of(space)...), ':')
}
