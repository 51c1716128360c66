package xml

import (
	"bytes"
	"fmt"
	"unicode/utf8"
)

// Error says why a document was refused, and where.
type Error struct {
	Cause string
	Place Place
}

// Error returns the cause and then the place.
func (e *Error) Error() string { return e.Cause + " at " + e.Place.String() }

// Place is a position in a document. Both numbers start at 1, and columns count characters.
type Place struct {
	Line, Column int
}

// String writes the place as in "line 3, column 7".
func (p Place) String() string { return fmt.Sprintf("line %d, column %d", p.Line, p.Column) }

// PlaceOf finds the place of an offset, by reading doc up to there.
func PlaceOf(doc []byte, offset int) Place {
	before := bytes.TrimPrefix(doc[:offset], []byte(byteOrderMark))
	count := func(end string) int { return bytes.Count(before, []byte(end)) }
	line := before[bytes.LastIndexAny(before, "\r\n")+1:]
	return Place{Line: 1 + count("\n") + count("\r") - count("\r\n"), Column: 1 + utf8.RuneCount(line)}
}

func errorAt(doc []byte, offset int, format string, args ...any) *Error {
	return &Error{Cause: fmt.Sprintf(format, args...), Place: PlaceOf(doc, offset)}
}

// failf keeps the first error, and moves to the end of the document so that
// every loop under way ends without having to test for it.
func (s *Scanner) failf(offset int, format string, args ...any) {
	if s.err == nil {
		s.err = errorAt(s.doc, offset, format, args...)
	}
	s.pos = len(s.doc)
}

func (s *Scanner) failExpecting(what string) {
	switch r, size := utf8.DecodeRune(s.doc[s.pos:]); {
	case size == 0:
		s.failf(s.pos, "expected %s, but the document ends", what)
	case r == utf8.RuneError && size == 1:
		s.scanChar() // fails, and names the byte
	default:
		s.failf(s.pos, "expected %s, but found %q", what, string(r))
	}
}
