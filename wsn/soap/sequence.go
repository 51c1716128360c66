package soap

import (
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
)

// sequence checks the children of one element against the schema's.
type sequence struct {
	kind  wsn.FaultKind
	space string
	names []string
	last  int
}

// next returns the current child's name, whatever its namespace, or "" for an
// extension. A child that is neither is refused: it may be a misspelt filter or topic.
func (s *sequence) next(r *reader) string {
	i := slices.IndexFunc(s.names, func(name string) bool { return string(r.Local()) == name })
	switch {
	case i < 0 && !r.in(s.space) && !r.in("") && !r.in(nsWSNT):
		return ""
	case i < 0:
		r.failf(r.offset(), s.kind, "the element %.200s does not belong here, unlike %s,", r.name(), strings.Join(s.names, ", "))
		return ""
	case !r.in(s.space):
		r.tolerate(r.offset(), s.kind, "the element "+s.names[i]+" is not in the namespace "+s.space)
	case i < s.last:
		r.tolerate(r.offset(), s.kind, "the element "+s.names[i]+" comes after "+s.names[s.last])
	}
	s.last = i
	return s.names[i]
}
