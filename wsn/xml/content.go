package xml

import "bytes"

func (s *Scanner) scanText() {
	for {
		s.skipText()
		switch c := s.peek(); {
		case c == '<' || s.pos == len(s.doc):
			s.content, s.literal = span{s.start, s.pos}, false
			return
		case c == '&':
			s.scanReference()
		case c == ']' && s.at("]]>"):
			s.failf(s.pos, `"]]>" outside a CDATA section`)
		default:
			s.scanChar()
		}
	}
}

func (s *Scanner) scanReference() {
	r, size := reference(s.doc[s.pos:])
	switch {
	case size > 0 && isChar(r):
		s.pos += size
	case size > 0:
		s.failf(s.pos, "%.40s refers to a character that is not allowed in XML", s.doc[s.pos:s.pos+size])
	case s.at("&#"):
		s.failf(s.pos, "malformed character reference")
	default:
		s.failEntity()
	}
}

func (s *Scanner) failEntity() {
	start := s.pos
	s.pos++
	s.skip(className)
	if s.pos > start+1 && s.accept(";") {
		s.failf(start, "the entity %.40s is not defined", s.doc[start:s.pos])
		return
	}
	s.failf(start, `a bare "&" (write "&amp;")`)
}

// scanSection scans the markup that begins "<!".
func (s *Scanner) scanSection() Kind {
	switch {
	case s.accept("!--"):
		s.scanLiteral("--", "comment")
		if !s.accept(">") {
			s.failf(s.content.end, `"--" inside a comment`)
		}
		return Comment
	case s.accept("![CDATA["):
		if len(s.open) == 0 {
			s.failf(s.start, "a CDATA section outside the root element")
		}
		s.scanLiteral("]]>", "CDATA section")
		return Text
	case s.at("!DOCTYPE"):
		s.failf(s.start, "a DOCTYPE is not allowed")
	default:
		s.failf(s.start, `"<!" begins neither a comment nor a CDATA section`)
	}
	return Done
}

func (s *Scanner) scanProcInst() {
	s.pos++
	start := s.pos
	s.scanNCName()
	if bytes.EqualFold(s.doc[start:s.pos], []byte("xml")) {
		s.failf(s.start, `an XML declaration must be the very first thing, and begin "<?xml version="`)
	}
	if !s.skipSpace() && !s.at("?>") {
		s.failExpecting(`white space or "?>"`)
	}
	s.scanLiteral("?>", "processing instruction")
}

// scanLiteral passes content that has no markup in it, and its closer.
func (s *Scanner) scanLiteral(closer, what string) {
	length := bytes.Index(s.doc[s.pos:], []byte(closer))
	if length < 0 {
		s.failf(s.start, "the %s is never closed", what)
		return
	}
	s.content, s.literal = span{s.pos, s.pos + length}, true
	for s.skipText(); s.pos < s.content.end; s.skipText() {
		s.scanChar()
	}
	s.pos = s.content.end + len(closer)
}
