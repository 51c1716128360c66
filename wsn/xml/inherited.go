package xml

import (
	"bytes"
	"iter"
	"strings"
)

// writtenScopes remembers what Inherited has returned, since the
// many messages of a request nearly always have the same scope.
type writtenScopes struct {
	last    string
	lastID  scopeID
	all     map[string]string
	scratch []byte
}

// scopeID tells scopes apart. The zero value is the scope that binds nothing.
type scopeID struct{ lastDeclaration, defaultsUsed int }

func (w *writtenScopes) reset() {
	w.last, w.lastID = "", scopeID{}
	if len(w.all) > 1 || cap(w.scratch) > 4<<10 { // or the next document may well have the same
		clear(w.all)
	}
}

func (w *writtenScopes) intern(b []byte) string {
	text, ok := w.all[string(b)]
	if !ok {
		if w.all == nil {
			w.all = make(map[string]string)
		}
		text = string(b)
		w.all[text] = text
	}
	return text
}

// Inherited returns the declarations in force around the current element,
// outermost first, in the form ` xmlns:a="urn:a" xmlns="urn:b"`. It includes the
// defaults needed so far, so call it at the element's End. Equal results for one
// document share their memory.
func (s *Scanner) Inherited() string {
	sc, n := &s.scope, s.current().inherited
	w := &sc.written
	if id := (scopeID{sc.bindings[n-1].offset, sc.used}); id != w.lastID {
		w.scratch = sc.appendBindings(w.scratch[:0], n)
		w.last, w.lastID = w.intern(w.scratch), id
	}
	return w.last
}

// appendBindings writes those of the first n bindings that have an effect.
func (sc *scope) appendBindings(dst []byte, n int) []byte {
	for i := firstDefault; i < n; i++ {
		b := &sc.bindings[i]
		if !b.unused && len(b.space) > 0 && string(b.prefix) != "xml" && sc.find(b.prefix, n) == i {
			dst = AppendDeclaration(dst, string(b.prefix), string(b.space))
		}
	}
	return dst
}

// AppendDeclaration appends a namespace declaration in the form of Inherited.
func AppendDeclaration(dst []byte, prefix, space string) []byte {
	dst = append(dst, " xmlns"...)
	if prefix != "" {
		dst = append(append(dst, ':'), prefix...)
	}
	dst = append(dst, `="`...)
	return append(AppendAttr(dst, space), '"')
}

// Declaration is a namespace declaration as it is written.
type Declaration struct {
	// Prefix is empty for the default namespace.
	Prefix string
	// Escaped is the namespace as it stands between the quotes.
	Escaped string
	// Text is the whole attribute, with the white space before it.
	Text string
}

// Declarations yields the namespace declarations among the attributes that
// attrs begins with, such as those that Inherited returns. It checks nothing.
func Declarations(attrs string) iter.Seq[Declaration] {
	return func(yield func(Declaration) bool) {
		for rest := attrs; ; {
			name, value, size := firstAttr(rest)
			if size == 0 {
				return
			}
			first, prefix, _ := strings.Cut(name, ":")
			if first == "xmlns" && !yield(Declaration{prefix, value, rest[:size]}) {
				return
			}
			rest = rest[size:]
		}
	}
}

// firstAttr cuts one attribute from attrs. The size is 0 if there is none.
func firstAttr(attrs string) (name, value string, size int) {
	name, rest, _ := strings.Cut(attrs, "=")
	for rest != "" && classes[rest[0]]&classSpace != 0 {
		rest = rest[1:]
	}
	if rest == "" {
		return "", "", 0
	}
	value, rest, closed := strings.Cut(rest[1:], rest[:1])
	if !closed {
		return "", "", 0
	}
	return strings.TrimSpace(name), value, len(attrs) - len(rest)
}

// AppendStandalone appends an element with the declarations that it inherits
// added to its start tag, less those that it makes itself.
func AppendStandalone(dst, element []byte, inherited string) []byte {
	nameEnd := bytes.IndexAny(element, whiteSpace+"/>")
	if inherited == "" || nameEnd < 0 {
		return append(dst, element...)
	}
	own := make(map[string]bool)
	for d := range Declarations(string(restOfTag(element[nameEnd:]))) {
		own[d.Prefix] = true
	}
	dst = append(dst, element[:nameEnd]...)
	for d := range Declarations(inherited) {
		if !own[d.Prefix] {
			dst = append(dst, d.Text...)
		}
	}
	return append(dst, element[nameEnd:]...)
}

// restOfTag returns b up to the first ">" outside quotes.
func restOfTag(b []byte) []byte {
	var quote byte
	for i, c := range b {
		switch {
		case quote == 0 && c == '>':
			return b[:i]
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case c == quote:
			quote = 0
		}
	}
	return b
}
