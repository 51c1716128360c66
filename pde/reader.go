package pde

import (
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// reader turns YAML into rules. It keeps the first error, and finds every
// list and mapping empty after it, so that its callers need not test for one.
type reader struct {
	rules       *Rules
	namespaces  map[string]string
	fieldByPath map[string]*field
	err         error
}

func (r *reader) failf(at *yaml.Node, format string, args ...any) {
	if r.err == nil {
		r.err = errorAt(at.Line, format, args...)
	}
}

func resolve(n *yaml.Node) *yaml.Node {
	if n != nil && n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n == nil || n.ShortTag() == "!!null" }

// pair is one entry of a mapping.
type pair struct {
	name       string
	key, value *yaml.Node
}

// pairs returns the entries of a mapping, and then those that it merges in with "<<".
func (r *reader) pairs(at *yaml.Node, what string) (pairs []pair) {
	n := resolve(at)
	if isNull(n) || r.err != nil {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		r.failf(at, `%s must be a mapping, with entries such as "key: value"`, what)
		return nil
	}
	var merged []pair
	lines := map[string]int{}
	for entry := range slices.Chunk(n.Content, 2) {
		p := pair{r.text(entry[0], "a key"), entry[0], entry[1]}
		if first, ok := lines[p.name]; ok {
			r.failf(p.key, "%.80q is given twice in %s, here and on line %d", p.name, what, first)
		}
		if lines[p.name] = p.key.Line; p.key.Tag != "!!merge" {
			pairs = append(pairs, p)
			continue
		}
		for _, source := range r.oneOrMore(p.value, `"<<"`) {
			merged = append(merged, r.pairs(source, `what "<<" merges`)...)
		}
	}
	for _, p := range merged {
		if _, ok := lines[p.name]; !ok {
			lines[p.name], pairs = p.key.Line, append(pairs, p)
		}
	}
	return pairs
}

// keys returns the values of a mapping that may have only the valid keys.
func (r *reader) keys(n *yaml.Node, what string, valid ...string) map[string]*yaml.Node {
	values := map[string]*yaml.Node{}
	for _, p := range r.pairs(n, what) {
		if values[p.name] = p.value; !slices.Contains(valid, p.name) {
			r.failf(p.key, "%s has the unknown key %.80q; the valid keys are %s", what, p.name, strings.Join(valid, ", "))
		}
	}
	return values
}

func (r *reader) list(at *yaml.Node, what string) []*yaml.Node {
	n := resolve(at)
	if isNull(n) || r.err != nil {
		return nil
	}
	if n.Kind != yaml.SequenceNode {
		r.failf(at, `%s must be a list, with "- " before each item`, what)
		return nil
	}
	return n.Content
}

// oneOrMore reads a value that is not a list as a list of one.
func (r *reader) oneOrMore(n *yaml.Node, what string) []*yaml.Node {
	switch {
	case n == nil:
		return nil
	case resolve(n).Kind != yaml.SequenceNode:
		return []*yaml.Node{n}
	case len(resolve(n).Content) == 0:
		r.failf(n, "%s has an empty list, which nothing matches", what)
	}
	return r.list(n, what)
}

// text returns a scalar as it is written, without the white space around it.
func (r *reader) text(at *yaml.Node, what string) string {
	n := resolve(at)
	switch {
	case n.Kind != yaml.ScalarNode:
		r.failf(at, `%s must be a single value; put text that begins with "{" or "[" in quotes`, what)
	case n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str":
		r.failf(at, `%s has the YAML tag %.40q; put text that begins with "!" in quotes`, what, n.Tag)
	case n.Style == 0 && strings.IndexAny(n.Value, "“”„‘’") == 0:
		r.failf(at, "%s is in curly quotes: use straight ones", what)
	case isNull(n):
		r.failf(at, "%s has no value; put it in quotes if it is text", what)
	}
	return strings.TrimSpace(n.Value)
}

func (r *reader) number(n *yaml.Node, what string) float64 {
	text := r.text(n, what)
	number, ok := parseNumber(text)
	if !ok || math.IsInf(number, 0) {
		r.failf(n, "%s must be a number, such as 12 or 0.5, not %.40q", what, text)
	}
	return number
}
