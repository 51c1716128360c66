package routing

import (
	"slices"

	"github.com/belfry-mq/belfry/wsn/topics"
)

// entry is a value at the end of one of its paths.
type entry[V comparable] struct {
	value V
	check *check // nil if reaching the entry settles the matter
}

// check is what remains to be asked about an entry that a topic has reached.
type check struct {
	union  bool                // the value has other entries, which the topic may reach too
	others []topics.Expression // the rest of the filter
}

// values is a set of entries. Most have one with no check, which takes no memory of its own.
type values[V comparable] struct {
	sole V // absent if it is the zero value
	rest *list[V]
}

func (s *values[V]) add(e entry[V]) {
	var none V
	switch {
	case e.value != none && (e.value == s.sole || e.check == nil && *s == values[V]{}):
		s.sole = e.value
	case s.rest == nil:
		s.rest = &list[V]{entries: []entry[V]{e}}
	default:
		s.rest.add(e)
	}
}

func (s *values[V]) remove(v V) {
	var none V
	if v != none && v == s.sole {
		s.sole = none
	} else if s.rest != nil {
		if s.rest.remove(v); len(s.rest.entries) == 0 {
			s.rest = nil
		}
	}
}

func (s *values[V]) all(yield func(entry[V]) bool) {
	var none V
	if s.sole != none && !yield(entry[V]{value: s.sole}) || s.rest == nil {
		return
	}
	for _, e := range s.rest.entries {
		if !yield(e) {
			return
		}
	}
}

// maxUnindexed is the most entries that are searched rather than looked up.
const maxUnindexed = 16

// list is a set of entries that is quick to read through, and takes constant time to change.
type list[V comparable] struct {
	entries []entry[V]
	index   map[V]int // places in entries; nil until there are many
}

func (s *list[V]) add(e entry[V]) {
	if i := s.find(e.value); i >= 0 {
		s.entries[i] = e
		return
	}
	s.entries = append(s.entries, e)
	switch {
	case s.index != nil:
		s.index[e.value] = len(s.entries) - 1
	case len(s.entries) > maxUnindexed:
		s.index = make(map[V]int, len(s.entries))
		for i, e := range s.entries {
			s.index[e.value] = i
		}
	}
}

// remove fills the gap with the last entry.
func (s *list[V]) remove(v V) {
	i, last := s.find(v), len(s.entries)-1
	switch {
	case i < 0:
		return
	case s.index != nil:
		s.index[s.entries[last].value] = i
		delete(s.index, v)
	}
	s.entries[i] = s.entries[last]
	s.entries = slices.Delete(s.entries, last, last+1)
}

// find returns the place of v, or -1.
func (s *list[V]) find(v V) int {
	if s.index == nil {
		return slices.IndexFunc(s.entries, func(e entry[V]) bool { return e.value == v })
	}
	if i, ok := s.index[v]; ok {
		return i
	}
	return -1
}
