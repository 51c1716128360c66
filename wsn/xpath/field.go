package xpath

import (
	"math"
	"slices"
	"strconv"
	"unique"
)

// Field is a location path without predicates, whose nodes are read as numbers or as text.
type Field struct {
	// Key is the same for fields that differ only in their prefixes and their spacing.
	Key     unique.Handle[string]
	steps   []step
	rooted  bool
	numeric bool
}

// Values returns those of the field's nodes, from a context node: each a float64 but NaN,
// or a string with its space normalised. It fails only if it runs out of steps.
func (f *Field) Values(at Node) (values []Value, err error) {
	defer catch(&err)
	r, set := &run{left: at.doc.Budget()}, NodeSet{at}
	if f.rooted {
		set[0] = at.doc.Root()
	}
	for _, s := range f.steps {
		set = s.apply(r, set)
	}
	for _, n := range set {
		if !f.numeric {
			values = append(values, r.normalized(n.Text()))
		} else if number := r.number(n.Text()); !math.IsNaN(number) {
			values = append(values, number)
		}
	}
	return values, nil
}

// maxKeyBytes bounds a field, with its namespaces written out.
const maxKeyBytes = 2048

// trail is a field in the making. After nil, which is one that grew too long, all are nil.
type trail struct {
	key    string
	steps  []step
	rooted bool
}

func (t *trail) then(s step, key string) *trail {
	if t == nil || len(t.key)+len(key) > maxKeyBytes {
		return nil
	}
	return &trail{t.key + "/" + key, append(slices.Clip(t.steps), s), t.rooted}
}

// equals takes a string or a float64.
func (t *trail) equals(literal Value, scope Scope) []Equality {
	if t == nil {
		return nil
	}
	numeric := is[float64](literal)
	if !numeric {
		literal = (&run{left: math.MaxInt}).normalized(literal)
	}
	key := strconv.FormatBool(numeric) + strconv.Quote(scope.ElementSpace) + t.key
	return []Equality{{Field{unique.Make(key), t.steps, t.rooted, numeric}, literal}}
}
