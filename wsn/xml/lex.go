package xml

import "unicode/utf8"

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

// skipLong is skip for runs that tend to be long.
func (s *Scanner) skipLong(class uint8) {
	b := s.doc[s.pos:]
	for len(b) >= 8 && class&classes[b[0]]&classes[b[1]]&classes[b[2]]&classes[b[3]]&
		classes[b[4]]&classes[b[5]]&classes[b[6]]&classes[b[7]] != 0 {
		b = b[8:]
	}
	s.pos = len(s.doc) - len(b)
	s.skip(class)
}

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
