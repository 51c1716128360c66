package xml

import (
	"bytes"
	"unicode/utf8"
)

// The bytes that do not stand for themselves, by where they are.
const (
	specialInLiteral = "\r"
	specialInText    = "\r&"
	specialInValue   = "\r&\n\t"
)

// unescape appends the meaning of raw, which has been scanned.
func unescape(dst, raw []byte, special string) []byte {
	blank := byte('\n')
	if special == specialInValue {
		blank = ' '
	}
	for {
		i := bytes.IndexAny(raw, special)
		if i < 0 {
			return append(dst, raw...)
		}
		dst, raw = append(dst, raw[:i]...), raw[i:]
		switch {
		case raw[0] == '&':
			r, size := reference(raw)
			dst, raw = utf8.AppendRune(dst, r), raw[size:]
		case bytes.HasPrefix(raw, []byte("\r\n")):
			dst, raw = append(dst, blank), raw[2:]
		default:
			dst, raw = append(dst, blank), raw[1:]
		}
	}
}

var entities = [...]struct {
	text string
	char rune
}{{"&amp;", '&'}, {"&lt;", '<'}, {"&gt;", '>'}, {"&quot;", '"'}, {"&apos;", '\''}}

// reference reads the reference that b begins with. The size is 0 if there is none.
func reference(b []byte) (r rune, size int) {
	if bytes.HasPrefix(b, []byte("&#x")) {
		return charReference(b, len("&#x"), 16)
	}
	if bytes.HasPrefix(b, []byte("&#")) {
		return charReference(b, len("&#"), 10)
	}
	for _, e := range entities {
		if len(b) >= len(e.text) && string(b[:len(e.text)]) == e.text {
			return e.char, len(e.text)
		}
	}
	return 0, 0
}

func charReference(b []byte, first int, base rune) (r rune, size int) {
	i := first
	for ; i < len(b) && digit(b[i]) < base; i++ {
		r = min(r*base+digit(b[i]), utf8.MaxRune+1)
	}
	if i == first || i == len(b) || b[i] != ';' {
		return 0, 0
	}
	return r, i + 1
}

// digit returns the value of a hexadecimal digit, and 16 for any other byte.
func digit(c byte) rune {
	switch {
	case '0' <= c && c <= '9':
		return rune(c - '0')
	case 'a' <= c && c <= 'f':
		return rune(c-'a') + 10
	case 'A' <= c && c <= 'F':
		return rune(c-'A') + 10
	}
	return 16
}
