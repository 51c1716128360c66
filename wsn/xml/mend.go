package xml

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// Mend is ToUTF8 for a document as people and their tools really save it: with
// blank lines before its declaration, with padding after its end, or under the
// wrong label.
func Mend(doc []byte, charset string) ([]byte, error) {
	doc = withoutPadding(doc)
	// An HTTP library often names a charset without having seen the document.
	if declared := declaredEncoding(doc); declared != "" && !strings.EqualFold(declared, charset) && utf8.Valid(doc) == meansUTF8(declared) {
		charset = declared
	}
	doc, err := ToUTF8(doc, charset)
	return bytes.TrimRight(withoutPadding(doc), "\x00\x1a"+whiteSpace), err
}

// withoutPadding drops what stands before an XML declaration, unless that is one byte order mark.
func withoutPadding(doc []byte) []byte {
	if len(doc) > 0 && doc[0] != '<' && !bytes.HasPrefix(doc, []byte(byteOrderMark+"<")) {
		if rest := bytes.TrimLeft(doc, byteOrderMark+whiteSpace); bytes.HasPrefix(rest, []byte("<?xml")) {
			return rest
		}
	}
	return doc
}
