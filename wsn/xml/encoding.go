package xml

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
)

// ToUTF8 returns doc in UTF-8, without copying it if it already is. As in RFC
// 7303, the first bytes decide the encoding, then charset (from HTTP, and
// perhaps empty), then the XML declaration. Its error is an *Error.
func ToUTF8(doc []byte, charset string) ([]byte, error) {
	if bytes.HasPrefix(doc, []byte(byteOrderMark)) {
		return doc, nil
	}
	if order := utf16Order(doc); order != nil {
		return fromUTF16(doc, order)
	}
	if charset == "" {
		charset = declaredEncoding(doc)
	}
	if meansUTF8(charset) {
		return doc, nil
	}
	return fromCharset(doc, charset)
}

// utf16Order recognizes UTF-16 by its byte order mark, or by the zero byte in
// the ASCII character that every document begins with. It is nil for the rest.
func utf16Order(doc []byte) binary.ByteOrder {
	switch {
	case len(doc) < 2:
		return nil
	case doc[0] == 0xFE && doc[1] == 0xFF, doc[0] == 0 && doc[1] != 0:
		return binary.BigEndian
	case doc[0] == 0xFF && doc[1] == 0xFE, doc[0] != 0 && doc[1] == 0:
		return binary.LittleEndian
	}
	return nil
}

func declaredEncoding(doc []byte) string {
	if !bytes.HasPrefix(doc, []byte("<?")) { // which spares a scanner, and that is large
		return ""
	}
	s := Scanner{doc: doc}
	name := s.scanDeclaration()
	if s.err != nil {
		return ""
	}
	return string(name)
}

// meansUTF8 includes the label UTF-16 on bytes that are not: that is what a
// document keeps when it is built as a string and then sent as UTF-8.
func meansUTF8(label string) bool {
	for _, name := range [...]string{"", "utf-8", "utf8", "utf-16", "utf-16le", "utf-16be"} {
		if strings.EqualFold(label, name) {
			return true
		}
	}
	return false
}

// fromUTF16 refuses the broken surrogates that x/text would silently replace.
func fromUTF16(doc []byte, order binary.ByteOrder) ([]byte, error) {
	out := make([]byte, 0, len(doc)/2)
	for ; len(doc) >= 2; doc = doc[2:] {
		r := rune(order.Uint16(doc))
		if utf16.IsSurrogate(r) {
			if len(doc) < 4 {
				break
			}
			if r = utf16.DecodeRune(r, rune(order.Uint16(doc[2:]))); r == utf8.RuneError {
				break
			}
			doc = doc[2:]
		}
		out = utf8.AppendRune(out, r)
	}
	if len(doc) > 0 {
		return nil, errorAt(out, len(out), "bytes that are not UTF-16")
	}
	return out, nil
}

func fromCharset(doc []byte, charset string) ([]byte, error) {
	enc := findEncoding(charset)
	if enc == nil {
		return nil, errorAt(doc, 0, "the encoding %.40q is not supported", charset)
	}
	out, err := enc.NewDecoder().Bytes(doc)
	// A decoder marks the bytes that mean nothing to it with U+FFFD.
	if bad := bytes.Index(out, []byte(string(utf8.RuneError))); bad >= 0 || err != nil {
		return nil, errorAt(out, max(bad, 0), "bytes that are not %s", charset)
	}
	return out, nil
}

// findEncoding prefers the IANA names, since browsers read ISO-8859-1 as Windows-1252.
func findEncoding(name string) encoding.Encoding {
	if enc, err := ianaindex.IANA.Encoding(name); err == nil && enc != nil {
		return enc
	}
	if enc, err := htmlindex.Get(name); err == nil {
		return enc
	}
	return nil
}

// PlainText is ToUTF8 for text that need not be XML, and so loses its byte order mark.
func PlainText(text []byte, charset string) ([]byte, error) {
	text, err := ToUTF8(text, charset)
	return bytes.TrimPrefix(text, []byte(byteOrderMark)), err
}
