package yamlfile

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Reader takes nodes apart. It keeps the first error, and finds every
// list and mapping empty after it, so that its callers need not test for one.
type Reader struct{ Err error }

// Failf notes an error, unless there is one.
func (r *Reader) Failf(at *yaml.Node, format string, args ...any) {
	if r.Err == nil {
		r.Err = ErrorAt(at.Line, format, args...)
	}
}

// Resolve follows an alias.
func Resolve(n *yaml.Node) *yaml.Node {
	if n != nil && n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// IsNull reports whether a value is missing or empty.
func IsNull(n *yaml.Node) bool { return n == nil || n.ShortTag() == "!!null" }

// Pair is one entry of a mapping.
type Pair struct {
	Name       string
	Key, Value *yaml.Node
}

// Pairs returns the entries of a mapping, and then those that it merges in with "<<".
func (r *Reader) Pairs(at *yaml.Node, what string) (pairs []Pair) {
	n := Resolve(at)
	if IsNull(n) || r.Err != nil {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		r.Failf(at, `%s must be a mapping, with entries such as "key: value"`, what)
		return nil
	}
	var merged []Pair
	lines := map[string]int{}
	for entry := range slices.Chunk(n.Content, 2) {
		p := Pair{r.Text(entry[0], "a key"), entry[0], entry[1]}
		if first, ok := lines[p.Name]; ok {
			r.Failf(p.Key, "%.80q is given twice in %s, here and on line %d", p.Name, what, first)
		}
		if lines[p.Name] = p.Key.Line; p.Key.Tag != "!!merge" {
			pairs = append(pairs, p)
			continue
		}
		for _, source := range r.OneOrMore(p.Value, `"<<"`) {
			merged = append(merged, r.Pairs(source, `what "<<" merges`)...)
		}
	}
	for _, p := range merged {
		if _, ok := lines[p.Name]; !ok {
			lines[p.Name], pairs = p.Key.Line, append(pairs, p)
		}
	}
	return pairs
}

// Keys returns the values of a mapping that may have only the valid keys.
func (r *Reader) Keys(n *yaml.Node, what string, valid ...string) map[string]*yaml.Node {
	values := map[string]*yaml.Node{}
	for _, p := range r.Pairs(n, what) {
		if values[p.Name] = p.Value; !slices.Contains(valid, p.Name) {
			r.Failf(p.Key, "%s has the unknown key %.80q; the valid keys are %s", what, p.Name, strings.Join(valid, ", "))
		}
	}
	return values
}

// List returns the items of a list.
func (r *Reader) List(at *yaml.Node, what string) []*yaml.Node {
	n := Resolve(at)
	if IsNull(n) || r.Err != nil {
		return nil
	}
	if n.Kind != yaml.SequenceNode {
		r.Failf(at, `%s must be a list, with "- " before each item`, what)
		return nil
	}
	return n.Content
}

// OneOrMore reads a value that is not a list as a list of one.
func (r *Reader) OneOrMore(n *yaml.Node, what string) []*yaml.Node {
	switch {
	case n == nil:
		return nil
	case Resolve(n).Kind != yaml.SequenceNode:
		return []*yaml.Node{n}
	case len(Resolve(n).Content) == 0:
		r.Failf(n, "%s has an empty list, which nothing matches", what)
	}
	return r.List(n, what)
}

// Text returns a scalar as it is written, without the white space around it.
func (r *Reader) Text(at *yaml.Node, what string) string {
	n := Resolve(at)
	switch {
	case n.Kind != yaml.ScalarNode:
		r.Failf(at, `%s must be a single value; put text that begins with "{" or "[" in quotes`, what)
	case n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str":
		r.Failf(at, `%s has the YAML tag %.40q; put text that begins with "!" in quotes`, what, n.Tag)
	case n.Style == 0 && strings.IndexAny(n.Value, "“”„‘’") == 0:
		r.Failf(at, "%s is in curly quotes: use straight ones", what)
	case IsNull(n):
		r.Failf(at, "%s has no value; put it in quotes if it is text", what)
	}
	return strings.TrimSpace(n.Value)
}

// Word is Text for a value that may be missing.
func (r *Reader) Word(at *yaml.Node, what string) string {
	if IsNull(at) {
		return ""
	}
	return r.Text(at, what)
}

// Check is Failf for an error, which may be nil.
func (r *Reader) Check(at *yaml.Node, err error) {
	if err != nil {
		r.Failf(at, "%v", err)
	}
}
