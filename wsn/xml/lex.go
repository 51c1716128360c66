package xml

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

const (
	whiteSpace    = " \t\r\n"
	byteOrderMark = "\uFEFF"
)

// peek returns the next byte, or 0 at the end of the document.
func (s *Scanner) peek() byte {
	if s.pos < len(s.doc) {
		return s.doc[s.pos]
	}
	return 0
}

func (s *Scanner) at(text string) bool {
	rest := s.doc[s.pos:]
	return len(rest) >= len(text) && string(rest[:len(text)]) == text
}

// accept passes text if it comes next.
func (s *Scanner) accept(text string) bool {
	if !s.at(text) {
		return false
	}
	s.pos += len(text)
	return true
}

func (s *Scanner) expect(c byte) {
	if s.pos == len(s.doc) || s.doc[s.pos] != c {
		s.failExpecting(`"` + string(rune(c)) + `"`)
		return
	}
	s.pos++
}

// skip passes a run of bytes of one class.
func (s *Scanner) skip(class uint8) {
	doc, i := s.doc, s.pos
	for uint(i) < uint(len(doc)) && classes[doc[i]]&class != 0 {
		i++
	}
	s.pos = i
}

// skipLong is skip for runs that tend to be long, eight bytes at a time. Of the bytes
// from the blank up to 0x7F, the class must have all but "<", "&" and the two stops.
func (s *Scanner) skipLong(class uint8, stop1, stop2 byte) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	doc, i, stops1, stops2 := s.doc, s.pos, ones*uint64(stop1), ones*uint64(stop2)
	for i+8 <= len(doc) {
		// Taking one from a zero sets its high bit. Borrows spoil only the bytes after the first find.
		x := binary.LittleEndian.Uint64(doc[i:])
		found := (x | (x - ' '*ones) | ((x ^ '<'*ones) - ones) | ((x ^ '&'*ones) - ones) | ((x ^ stops1) - ones) | ((x ^ stops2) - ones)) & highs
		if found == 0 {
			i += 8
		} else if i += bits.TrailingZeros64(found) / 8; classes[doc[i]]&class != 0 { // white space
			i++
		} else {
			s.pos = i
			return
		}
	}
	s.pos = i
	s.skip(class)
}

func (s *Scanner) skipText()  { s.skipLong(classText, ']', ']') }
func (s *Scanner) skipValue() { s.skipLong(classValue, '"', '\'') }

// skipSpace reports whether there was any white space.
func (s *Scanner) skipSpace() bool {
	start := s.pos
	s.skip(classSpace)
	return s.pos > start
}

// scanChar passes one character that XML allows.
func (s *Scanner) scanChar() {
	switch r, size := utf8.DecodeRune(s.doc[s.pos:]); {
	case r == utf8.RuneError && size == 1:
		s.failf(s.pos, "the byte 0x%02X is not UTF-8", s.doc[s.pos])
	case !isChar(r):
		s.failf(s.pos, "the character %U is not allowed in XML", r)
	default:
		s.pos += size
	}
}

func (s *Scanner) scanQName() qname {
	name := qname{start: s.pos, local: s.pos}
	s.scanNCName()
	if s.peek() == ':' {
		s.pos++
		name.local = s.pos
		s.scanNCName()
	}
	name.end = s.pos
	return name
}

func (s *Scanner) scanNCName() {
	if classes[s.peek()]&classNameStart == 0 && !s.acceptRune(isNameStart) {
		s.failExpecting("a name")
		return
	}
	s.skip(className)
	for s.peek() >= utf8.RuneSelf && s.acceptRune(isNameChar) {
		s.skip(className)
	}
}

func (s *Scanner) acceptRune(allowed func(rune) bool) bool {
	r, size := utf8.DecodeRune(s.doc[s.pos:])
	if r == utf8.RuneError && size <= 1 || !allowed(r) {
		return false
	}
	s.pos += size
	return true
}

// scanEquals passes what lies between an attribute's name and its value, and
// returns the opening quote.
func (s *Scanner) scanEquals() (quote byte) {
	s.skipSpace()
	s.expect('=')
	s.skipSpace()
	if quote = s.peek(); quote != '"' && quote != '\'' {
		s.failExpecting("a quoted value")
		return 0
	}
	s.pos++
	return quote
}
