package xml

import (
	"strings"
	"unicode/utf8"
)

// escapes holds what is written in place of each ASCII byte, or "" for itself.
type escapes [utf8.RuneSelf]string

var (
	// A reader turns a literal CR into LF, and in an attribute any literal white
	// space into a blank.
	textEscapes = escapes{'&': "&amp;", '<': "&lt;", '>': "&gt;", '\r': "&#13;"}
	attrEscapes = escapes{
		'&': "&amp;", '<': "&lt;", '>': "&gt;", '"': "&quot;",
		'\t': "&#9;", '\n': "&#10;", '\r': "&#13;",
	}
)

// AppendText appends s as character data. Bad UTF-8, and characters that XML
// cannot hold, become U+FFFD.
func AppendText(dst []byte, s string) []byte { return textEscapes.append(dst, s) }

// AppendAttr is AppendText for an attribute value between double quotes.
func AppendAttr(dst []byte, s string) []byte { return attrEscapes.append(dst, s) }

func (e *escapes) append(dst []byte, s string) []byte {
	written := 0
	for i := plainPrefix(s); i < len(s); i += plainPrefix(s[i:]) {
		r, size := utf8.DecodeRuneInString(s[i:])
		if escape := e.of(r); escape != "" {
			dst = append(append(dst, s[written:i]...), escape...)
			written = i + size
		}
		i += size
	}
	return append(dst, s[written:]...)
}

// plainPrefix returns how many bytes at the start of s need no escape anywhere.
func plainPrefix(s string) int {
	rest := s
	for len(rest) >= 4 && classPlain&classes[rest[0]]&classes[rest[1]]&classes[rest[2]]&classes[rest[3]] != 0 {
		rest = rest[4:]
	}
	for rest != "" && classPlain&classes[rest[0]] != 0 {
		rest = rest[1:]
	}
	return len(s) - len(rest)
}

func (e *escapes) of(r rune) string {
	switch {
	case r == utf8.RuneError || !isChar(r):
		return string(utf8.RuneError)
	case r < utf8.RuneSelf:
		return e[r]
	}
	return ""
}

// IsText reports whether XML can hold s unchanged.
func IsText(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !isChar(r) })
}
