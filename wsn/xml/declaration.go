package xml

import "bytes"

// scanDeclaration passes the XML declaration, if there is one, and returns the
// encoding that it names. Acting on that is left to ToUTF8.
func (s *Scanner) scanDeclaration() (encoding []byte) {
	start := s.pos
	if !s.accept("<?xml") || classes[s.peek()]&classSpace == 0 {
		s.pos = start
		return nil
	}
	if s.scanSetting("version", isVersion) == nil {
		s.failf(start, "the XML declaration does not begin with a version")
	}
	encoding = s.scanSetting("encoding", isEncodingName)
	s.scanSetting("standalone", isYesOrNo)
	s.skipSpace()
	if !s.accept("?>") {
		s.failExpecting(`"?>"`)
	}
	return encoding
}

// scanSetting passes one setting of the declaration if it comes next.
func (s *Scanner) scanSetting(name string, valid func([]byte) bool) (value []byte) {
	before := s.pos
	if !s.skipSpace() || !s.accept(name) {
		s.pos = before
		return nil
	}
	quote := s.scanEquals()
	start := s.pos
	s.skip(className)
	if value = s.doc[start:s.pos]; !valid(value) {
		s.failf(start, "bad %s in the XML declaration", name)
	}
	s.expect(quote)
	return value
}

// isVersion accepts any 1.x, which XML 1.0 says to read as 1.0.
func isVersion(b []byte) bool {
	minor, ok := bytes.CutPrefix(b, []byte("1."))
	return ok && len(minor) > 0 && len(bytes.TrimLeft(minor, "0123456789")) == 0
}

func isEncodingName(b []byte) bool {
	return len(b) > 0 && classes[b[0]]&classNameStart != 0 && b[0] != '_'
}

func isYesOrNo(b []byte) bool { return string(b) == "yes" || string(b) == "no" }
