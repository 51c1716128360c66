package soap

import (
	"strings"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// writer appends one envelope. The Envelope binds the prefixes s, wsa and wsnt;
// the rest are bound where they are used, so that payloads do not inherit them.
// No default namespace is ever declared, except a payload's own.
type writer struct {
	buf     []byte
	version Version
	// sequence is the one that a fault is about.
	sequence string
	// limits are those that a fault names.
	limits PullLimits
}

const (
	bindBelfry = ` xmlns:belfry="` + nsBelfry + `"`
	nilAttr    = ` xmlns:xsi="` + nsXSI + `" xsi:nil="true"`
)

// markup appends its arguments as they are.
func (w *writer) markup(parts ...string) {
	for _, part := range parts {
		w.buf = append(w.buf, part...)
	}
}

func (w *writer) text(s string) { w.buf = xml.AppendText(w.buf, s) }

// attr appends an attribute, unless its value is empty.
func (w *writer) attr(name, value string) {
	if value != "" {
		w.markup(" ", name, `="`)
		w.buf = append(xml.AppendAttr(w.buf, value), '"')
	}
}

// leaf appends an element that holds text. attrs is markup.
func (w *writer) leaf(name, attrs, text string) {
	w.markup("<", name, attrs, ">")
	w.text(text)
	w.markup("</", name, ">")
}

// optional is leaf, unless the text is empty.
func (w *writer) optional(name, attrs, text string) {
	if text != "" {
		w.leaf(name, attrs, text)
	}
}

// bound returns the namespace that the Envelope gives a prefix, or "".
func (w *writer) bound(prefix string) string {
	switch prefix {
	case "s":
		return w.version.namespace()
	case "wsa":
		return nsWSA
	case "wsnt":
		return nsWSNT
	}
	return ""
}

// binding returns the declaration of one of Prefixes, unless the Envelope has it.
func (w *writer) binding(prefix string) string {
	if w.bound(prefix) != "" {
		return ""
	}
	return bind(prefix)
}

// enclose appends a payload, unchanged, inside an element that declares what
// the payload inherits and the Envelope does not already bind. It returns the payload's place.
func (w *writer) enclose(prefix, local, attrs string, payload wsn.Element) span {
	space := w.bound(prefix)
	free := freePrefix(prefix, space, payload.Namespaces)
	w.markup("<", free, ":", local, attrs)
	if free != prefix {
		w.buf = xml.AppendDeclaration(w.buf, free, space)
	}
	for d := range xml.Declarations(payload.Namespaces) {
		if d.Escaped != w.bound(d.Prefix) {
			w.markup(d.Text)
		}
	}
	w.buf = append(append(w.buf, '>'), payload.XML...)
	place := span{len(w.buf) - len(payload.XML), len(w.buf)}
	w.markup("</", free, ":", local, ">")
	return place
}

// freePrefix returns prefix, unless the declarations among attrs bind it to
// something other than space. Then it returns one that they do not bind at all.
func freePrefix(prefix, space, attrs string) string {
	taken, longest := false, 0
	for d := range xml.Declarations(attrs) {
		if rest, ok := strings.CutPrefix(d.Prefix, prefix); ok && strings.Trim(rest, "_") == "" {
			taken = taken || rest == "" && d.Escaped != space
			longest = max(longest, len(rest))
		}
	}
	if !taken {
		return prefix
	}
	return prefix + strings.Repeat("_", longest+1)
}

func (w *writer) endpoint(name string, e *wsn.Endpoint) {
	if e == nil {
		return
	}
	w.markup("<", name, ">")
	w.leaf("wsa:Address", "", e.Address)
	if len(e.Parameters) > 0 {
		w.markup("<wsa:ReferenceParameters>")
		w.standalone(e.Parameters...)
		w.markup("</wsa:ReferenceParameters>")
	}
	w.standalone(e.Metadata...)
	w.markup("</", name, ">")
}

func (w *writer) standalone(elements ...wsn.Element) {
	for _, e := range elements {
		w.buf = xml.AppendStandalone(w.buf, e.XML, e.Namespaces)
	}
}
