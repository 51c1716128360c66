package filter

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"unique"

	"github.com/belfry-mq/belfry/wsn/selector"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

// Values go by their hashes. A collision only has a filter run in vain.
var seed = maphash.MakeSeed()

// field is something of a message that an Index can go by.
type field struct {
	key unique.Handle[string]
	// It has one of these. A length stands for all the pieces of the topic that are so long.
	xpath    *xpath.Field
	property string
	length   int
}

// equality is one without which a filter cannot pass.
type equality struct {
	field
	value uint64
}

// Of a regular expression, so many literals count, and so much of the end of each.
const mostLiterals, longestLiteral = 2, 24

// findEqualities sorts them, so that it does not matter in which order a filter names its fields.
func (f *Filter) findEqualities() (all []equality) {
	for _, query := range f.queries[soap.AboutMessage] {
		some := query.Equalities()
		for i := range some {
			all = append(all, equality{field{key: some[i].Field.Key, xpath: &some[i].Field}, maphash.Comparable(seed, some[i].Value)})
		}
	}
	for _, s := range f.selectors {
		for _, e := range s.Equalities() {
			all = append(all, equality{field{key: unique.Make(" property " + e.Name), property: e.Name}, maphash.Comparable(seed, selector.Key(e.Value))})
		}
	}
	for _, r := range f.regexes {
		for _, literal := range r.Literals[:min(len(r.Literals), mostLiterals)] {
			piece := literal[max(0, len(literal)-longestLiteral):]
			all = append(all, equality{field{key: unique.Make(fmt.Sprint(" topic ", len(piece))), length: len(piece)}, maphash.String(seed, piece)})
		}
	}
	all = slices.Clone(all[:min(len(all), xpath.MaxEqualities)])
	slices.SortStableFunc(all, func(a, b equality) int { return cmp.Compare(a.key.Value(), b.key.Value()) })
	return all
}

// Fields is equal for filters that can share an Index, and empty for one that cannot be in any.
func (f *Filter) Fields() (key string) {
	if f == nil {
		return ""
	}
	for _, e := range f.equalities {
		key += e.key.Value() + "\n"
	}
	return key
}

// ruledOut reports whether a message is seen to lack a value that the filter needs.
func (f *Filter) ruledOut(m *Message) bool {
	return slices.ContainsFunc(f.equalities, func(e equality) bool {
		r := m.read(e.field)
		_, has := slices.BinarySearch(r.values, e.value)
		return r.known && !has
	})
}

// reading is what a field has in a message. It is not known if it takes too many steps.
type reading struct {
	known  bool
	values []uint64 // sorted, each once
}

// read evaluates a field the first time that it is asked.
func (m *Message) read(f field) reading {
	r, done := m.readings[f.key]
	if done {
		return r
	}
	switch r.known = true; {
	case f.xpath != nil:
		values, err := f.xpath.Values(m.Tree().Element())
		for _, v := range values {
			r.values = append(r.values, maphash.Comparable(seed, v))
		}
		r.known = err == nil
	case f.length > 0:
		for text := m.topicText(); len(text) >= f.length; text = text[1:] {
			r.values = append(r.values, maphash.String(seed, text[:f.length]))
		}
	case m.Properties[f.property] != nil:
		r.values = []uint64{maphash.Comparable(seed, selector.Key(m.Properties[f.property]))}
	}
	slices.Sort(r.values)
	r.values = slices.Clone(slices.Compact(r.values))
	if m.readings == nil {
		m.readings = map[unique.Handle[string]]reading{}
	}
	m.readings[f.key] = r
	return r
}
