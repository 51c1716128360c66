package xml

import (
	"strings"
	"unicode/utf8"
)

// The classes of an ASCII byte. Other bytes have none, so a loop over a class
// stops at them and decodes the character.
const (
	classSpace     = 1 << iota
	classNameStart // may begin an NCName
	className      // may continue one
	classText      // stands for itself in character data
	classValue     // stands for itself in an attribute value, however quoted
	classPlain     // is written as it is, there and in character data
)

var classes = func() (table [256]uint8) {
	for c := range rune(utf8.RuneSelf) {
		if c == ' ' || c == '\t' || c == '\n' || c == '\r' {
			table[c] |= classSpace
		}
		if isNameStart(c) {
			table[c] |= classNameStart
		}
		if isNameChar(c) {
			table[c] |= className
		}
		if isChar(c) && c != '<' && c != '&' && c != ']' {
			table[c] |= classText
		}
		if c >= ' ' && c != '<' && c != '&' && c != '"' && c != '\'' {
			table[c] |= classValue
		}
		if table[c]&classValue != 0 && c != '>' {
			table[c] |= classPlain
		}
	}
	return table
}()

// IsNCName reports whether s is an XML name without a colon.
func IsNCName(s string) bool { return s != "" && len(LeadingName(s)) == len(s) }

// isChar reports whether an XML document can hold r.
func isChar(r rune) bool {
	return 0x20 <= r && r <= 0xD7FF || r == '\t' || r == '\n' || r == '\r' ||
		0xE000 <= r && r <= 0xFFFD || 0x10000 <= r && r <= utf8.MaxRune
}

// isNameStart is NameStartChar of the fifth edition, less the colon.
func isNameStart(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || r == '_' ||
		0xC0 <= r && r <= 0x2FF && r != 0xD7 && r != 0xF7 ||
		0x370 <= r && r <= 0x1FFF && r != 0x37E ||
		r == 0x200C || r == 0x200D ||
		0x2070 <= r && r <= 0x218F ||
		0x2C00 <= r && r <= 0x2FEF ||
		0x3001 <= r && r <= 0xD7FF ||
		0xF900 <= r && r <= 0xFDCF ||
		0xFDF0 <= r && r <= 0xFFFD ||
		0x10000 <= r && r <= 0xEFFFF
}

// isNameChar is NameChar of the fifth edition, less the colon.
func isNameChar(r rune) bool {
	return isNameStart(r) || '0' <= r && r <= '9' || r == '-' || r == '.' || r == 0xB7 ||
		0x300 <= r && r <= 0x36F || r == 0x203F || r == 0x2040
}

// LeadingName returns the longest NCName that s begins with, which may be empty.
func LeadingName(s string) string {
	for i, r := range s {
		if !isNameChar(r) || i == 0 && !isNameStart(r) || r == utf8.RuneError && !strings.HasPrefix(s[i:], "\uFFFD") {
			return s[:i]
		}
	}
	return s
}
