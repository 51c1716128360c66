package filter

import (
	"hash/maphash"
	"slices"
)

// Index holds members whose filters have the same Fields, by the values that they need
// there. It finds the few whose filters are worth running on a message.
//
// Read may be called at any time. Candidates and All may be called concurrently, but not
// during Add or Remove, which take constant time.
type Index[V comparable] struct {
	fields []field
	// A key is a hash of the values of the first so many fields. Buckets go by those of all,
	// and begun counts the members of each shorter one, so that a search can give up early.
	buckets map[uint64][]V
	begun   map[uint64]int
	places  map[V]int // in their buckets
}

// NewIndex returns an empty one, for filters that have the Fields of f.
func NewIndex[V comparable](f *Filter) *Index[V] {
	x := &Index[V]{buckets: map[uint64][]V{}, begun: map[uint64]int{}, places: map[V]int{}}
	for _, e := range f.equalities {
		x.fields = append(x.fields, e.field)
	}
	return x
}

func extend(key, value uint64) uint64 { return maphash.Comparable(seed, [2]uint64{key, value}) }

// count returns the key of a filter, and adds to the counts of its beginnings.
func (x *Index[V]) count(f *Filter, change int) (key uint64) {
	for i, e := range f.equalities {
		if i > 0 {
			if x.begun[key] += change; x.begun[key] == 0 {
				delete(x.begun, key)
			}
		}
		key = extend(key, e.value)
	}
	return key
}

// Add takes one that is no member yet.
func (x *Index[V]) Add(f *Filter, v V) {
	key := x.count(f, 1)
	x.places[v] = len(x.buckets[key])
	x.buckets[key] = append(x.buckets[key], v)
}

// Remove undoes an Add with the same arguments.
func (x *Index[V]) Remove(f *Filter, v V) {
	key := x.count(f, -1)
	bucket, place := x.buckets[key], x.places[v]
	last := len(bucket) - 1
	bucket[place], x.places[bucket[last]] = bucket[last], place
	delete(x.places, v)
	if x.buckets[key] = slices.Delete(bucket, last, last+1); last == 0 {
		delete(x.buckets, key)
	}
}

// Len counts the members.
func (x *Index[V]) Len() int { return len(x.places) }

// All appends the members, in no order.
func (x *Index[V]) All(dst []V) []V {
	for v := range x.places {
		dst = append(dst, v)
	}
	return dst
}

// Read evaluates the fields in a message, which takes as long as the message is large.
func (x *Index[V]) Read(m *Message) {
	for _, field := range x.fields {
		if r := m.read(field); r.known && len(r.values) == 0 { // and so no member is a candidate
			return
		}
	}
}

// Candidates appends some members, each once. The filters of the others would neither pass the
// message nor fail on it. It evaluates nothing: without a Read before, all are candidates.
func (x *Index[V]) Candidates(dst []V, m *Message) []V {
	// Beyond this, to try every combination of a message's values is slower than to run every filter.
	const lookupsPerFilter = 32
	keys := []uint64{0}
	for i, field := range x.fields {
		r := m.readings[field.key]
		if !r.known || len(keys)*len(r.values) > lookupsPerFilter*x.Len() {
			return x.All(dst)
		}
		var longer []uint64
		for _, key := range keys {
			for _, value := range r.values {
				next := extend(key, value)
				if whole := i == len(x.fields)-1; whole && x.buckets[next] != nil || !whole && x.begun[next] > 0 {
					longer = append(longer, next)
				}
			}
		}
		if keys = longer; len(keys) == 0 {
			return dst
		}
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		dst = append(dst, x.buckets[key]...)
	}
	return dst
}
