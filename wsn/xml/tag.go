package xml

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"
)

// Attr is an attribute other than a namespace declaration.
type Attr struct {
	Prefix, Local, Space []byte
	// Start and End are the offsets of the whole attribute, quotes included.
	Start, End int

	raw   []byte // between the quotes
	plain bool   // raw stands for itself
	hash  uint64 // of Space, and among many attributes of Local too
}

// Value returns the attribute's normalized value. It aliases the document
// unless it had to be unescaped.
func (a *Attr) Value() []byte {
	if a.plain {
		return a.raw
	}
	return unescape(nil, a.raw, specialInValue)
}

// Attrs returns the attributes of the latest start tag. The next one overwrites them.
func (s *Scanner) Attrs() []Attr { return s.attrs }

func (s *Scanner) scanStartTag() {
	name := s.scanQName()
	switch {
	case len(s.open) == 0 && s.hadRoot:
		s.failf(s.start, "a second root element")
	case len(s.open) >= s.limits.Depth:
		s.failf(s.start, "elements nest deeper than the limit of %d", s.limits.Depth)
	}
	s.hadRoot = true
	s.open = append(s.open, element{name: name, inherited: len(s.scope.bindings)})
	s.attrs = s.attrs[:0]
	for s.moreAttrs() {
		s.scanAttr()
	}
	// Only now are the element's own declarations known.
	s.current().space = s.resolveElement()
	if len(s.attrs) > 0 {
		s.resolveAttrs()
	}
}

// resolveElement spares a look-up where the parent has the same prefix, and nothing was declared since.
func (s *Scanner) resolveElement() int {
	e := s.current()
	prefix := s.prefixOf(e.name)
	if n := len(s.open); n > 1 && e.inherited == len(s.scope.bindings) {
		if parent := &s.open[n-2]; string(s.prefixOf(parent.name)) == string(prefix) {
			return parent.space
		}
	}
	return s.resolve(prefix, e.name.start)
}

// moreAttrs moves to the next attribute, or else past the end of the tag.
func (s *Scanner) moreAttrs() bool {
	spaced := s.skipSpace()
	switch c := s.peek(); {
	case c == '>':
		s.pos++
	case c == '/':
		s.pos++
		s.expect('>')
		s.empty = true
	case spaced:
		return true
	default:
		s.failExpecting(`white space or ">"`)
	}
	return false
}

func (s *Scanner) scanAttr() {
	name := s.scanQName()
	attr := Attr{Prefix: s.prefixOf(name), Local: s.localOf(name), Start: name.start}
	attr.raw, attr.plain = s.scanValue()
	attr.End = s.pos
	switch {
	case s.err != nil:
	case string(attr.Prefix) == "xmlns":
		s.declare(attr.Local, attr.Value(), attr.Start)
	case string(s.textOf(name)) == "xmlns":
		s.declare(nil, attr.Value(), attr.Start)
	case len(s.attrs) >= s.limits.Attributes:
		s.failf(attr.Start, "an element has more than the limit of %d attributes", s.limits.Attributes)
	default:
		s.attrs = append(s.attrs, attr)
	}
}

func (s *Scanner) scanValue() (raw []byte, plain bool) {
	quote := s.scanEquals()
	start := s.pos
	for plain = true; ; {
		s.skipValue()
		switch c := s.peek(); {
		case s.pos == len(s.doc):
			s.failf(start, "the attribute value is never closed")
			return nil, true
		case c == quote:
			s.pos++
			return s.doc[start : s.pos-1], plain
		case c == '<':
			s.failf(s.pos, `"<" inside an attribute value`)
		case c == '&':
			plain = false
			s.scanReference()
		default:
			plain = plain && c >= ' '
			s.scanChar()
		}
	}
}

func (s *Scanner) resolveAttrs() {
	for i := range s.attrs {
		attr := &s.attrs[i]
		if len(attr.Prefix) > 0 {
			binding := &s.scope.bindings[s.resolve(attr.Prefix, attr.Start)]
			attr.Space, attr.hash = binding.space, binding.spaceHash
		}
	}
	if attr := s.findDuplicate(); attr != nil {
		s.failf(attr.Start, "the attribute %.80s is repeated", attr.Local)
	}
}

// findDuplicate hashes all but a few, since comparing every pair of attributes, or
// the same two long namespace names over and over, would take quadratic time.
func (s *Scanner) findDuplicate() *Attr {
	if few := 6; len(s.attrs) <= few {
		for i := 1; i < len(s.attrs); i++ {
			for j := range i {
				if s.attrs[i].sameName(&s.attrs[j]) {
					return &s.attrs[i]
				}
			}
		}
		return nil
	}
	size := 2 << bits.Len(uint(len(s.attrs)))
	s.seen = slices.Grow(s.seen[:0], size)[:size]
	clear(s.seen)
	mask := uint64(size - 1)
	for i := range s.attrs {
		attr := &s.attrs[i]
		attr.hash += maphash.Bytes(seed, attr.Local)
		slot := attr.hash & mask
		for ; s.seen[slot] != 0; slot = (slot + 1) & mask {
			if attr.sameName(&s.attrs[s.seen[slot]-1]) {
				return attr
			}
		}
		s.seen[slot] = int32(i + 1)
	}
	return nil
}

func (a *Attr) sameName(b *Attr) bool {
	return a.hash == b.hash && bytes.Equal(a.Local, b.Local) && bytes.Equal(a.Space, b.Space)
}

func (s *Scanner) scanEndTag() {
	if len(s.open) == 0 {
		s.failf(s.start, "an end tag outside the root element")
		return
	}
	s.pos++
	want, rest := s.textOf(s.current().name), s.doc[s.pos:]
	if len(rest) > len(want) && rest[len(want)] == '>' && bytes.HasPrefix(rest, want) {
		s.pos += len(want) + 1
		return
	}
	if got := s.textOf(s.scanQName()); !bytes.Equal(got, want) {
		s.failf(s.start, "the end tag </%.80s> does not match <%.80s>", got, want)
	}
	s.skipSpace()
	s.expect('>')
}
