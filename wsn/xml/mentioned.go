package xml

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Mentioned returns those of the declarations that an element may need: the default one, and
// each whose prefix stands anywhere in it.
func Mentioned(element []byte, declarations string) string {
	var mentioned strings.Builder
	for d := range Declarations(declarations) {
		if d.Prefix == "" || mentions(element, []byte(d.Prefix+":")) {
			mentioned.WriteString(d.Text)
		}
	}
	return mentioned.String()
}

// mentions passes over the end of a longer word, as s: is that of xmlns:.
func mentions(text, prefix []byte) bool {
	for at := bytes.Index(text, prefix); at >= 0; at = bytes.Index(text, prefix) {
		if before, _ := utf8.DecodeLastRune(text[:at]); !unicode.IsLetter(before) {
			return true
		}
		text = text[at+len(prefix):]
	}
	return false
}
