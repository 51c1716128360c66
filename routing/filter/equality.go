package filter

import (
	"cmp"
	"hash/maphash"
	"slices"
	"unique"

	"github.com/belfry-mq/belfry/wsn/xpath"
)

// Values go by their hashes. A collision only has a filter run in vain.
var seed = maphash.MakeSeed()

// equality is one without which a filter cannot pass.
type equality struct {
	field *xpath.Field
	value uint64
}

// equalitiesOf sorts them, so that it does not matter in which order a filter names its fields.
func equalitiesOf(queries []*xpath.Expr) (all []equality) {
	for _, query := range queries {
		some := query.Equalities()
		for i := range min(len(some), xpath.MaxEqualities-len(all)) {
			all = append(all, equality{&some[i].Field, maphash.Comparable(seed, some[i].Value)})
		}
	}
	slices.SortStableFunc(all, func(a, b equality) int { return cmp.Compare(a.field.Key.Value(), b.field.Key.Value()) })
	return all
}

// Fields is equal for filters that can share an Index, and empty for one that cannot be in any.
func (f *Filter) Fields() (key string) {
	if f == nil {
		return ""
	}
	for _, e := range f.equalities {
		key += e.field.Key.Value() + "\n"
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
func (m *Message) read(field *xpath.Field) reading {
	r, done := m.readings[field.Key]
	if done {
		return r
	}
	values, err := field.Values(m.Tree().Element())
	for _, v := range values {
		r.values = append(r.values, maphash.Comparable(seed, v))
	}
	slices.Sort(r.values)
	r.known, r.values = err == nil, slices.Clone(slices.Compact(r.values))
	if m.readings == nil {
		m.readings = map[unique.Handle[string]]reading{}
	}
	m.readings[field.Key] = r
	return r
}
