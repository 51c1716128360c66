package soap

import (
	"fmt"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// reader reads one envelope. Each of its methods that is named for an element
// is called at that element's start tag, and may leave the rest of it unread.
//
// A fault does not stop it: the document may yet prove ill-formed, and the
// headers that a reply needs may be still to come.
type reader struct {
	*xml.Scanner
	doc    []byte
	limits Limits
	budget int // what is left of namespaceBudget
	env    *Envelope

	fault         *wsn.Fault // the first
	notUnderstood *wsn.Fault // comes before any other

	labels         *labels       // nil without a belfry:Messages header
	lost           wsn.Loss      // from a belfry:Lost header
	refusedHeaders []wsn.Name    // from the NotUnderstood headers of a fault
	sequenceFault  wsn.FaultKind // from a wsrm:SequenceFault header
}

// children stops at the start tag of each child of the current element.
func (r *reader) children(yield func() bool) {
	for depth := r.Depth(); r.Child(depth); {
		if !yield() {
			return
		}
	}
}

func (r *reader) in(space string) bool { return string(r.Space()) == space }

func (r *reader) is(space, local string) bool { return string(r.Local()) == local && r.in(space) }

func (r *reader) name() wsn.Name { return wsn.Name{Space: string(r.Space()), Local: string(r.Local())} }

// offset returns where the current token begins.
func (r *reader) offset() int {
	start, _ := r.Range()
	return start
}

// attr returns the value of an attribute of the current start tag, or "".
func (r *reader) attr(space, local string) string {
	attrs := r.Attrs()
	for i := range attrs {
		if a := &attrs[i]; string(a.Local) == local && string(a.Space) == space {
			return string(a.Value())
		}
	}
	return ""
}

// text returns the element's own text, trimmed, and stops at its end tag, where
// its prefixes are still in scope.
func (r *reader) text() string {
	text, _ := r.mixedText()
	return text
}

// mixedText is text, and also reports whether the element has children.
func (r *reader) mixedText() (_ string, mixed bool) {
	text, mixed := r.untrimmed()
	return trim(text), mixed
}

func (r *reader) untrimmed() (_ string, mixed bool) {
	text := make([]byte, 0, 128)
	for {
		switch r.Next() {
		case xml.Text:
			text = r.AppendValue(text)
		case xml.Start:
			r.Skip()
			mixed = true
		case xml.End, xml.Done:
			return string(text), mixed
		}
	}
}

// element cuts out the current element.
func (r *reader) element() wsn.Element {
	start := r.offset()
	raw := r.Skip()
	if raw == nil || r.budget < 0 {
		return wsn.Element{}
	}
	inherited := r.Inherited()
	r.spend(start, len(inherited))
	return wsn.Element{XML: raw, Namespaces: inherited}
}

// lookup returns the namespace of a prefix that is used in text, or "".
func (r *reader) lookup(prefix string) string {
	space := r.Lookup(prefix)
	if !r.spend(r.offset(), len(space)) {
		return ""
	}
	return string(space)
}

// spend takes n bytes from the budget, and reports whether they were there.
func (r *reader) spend(offset, n int) bool {
	if r.budget -= n; r.budget < 0 {
		r.failf(offset, "", "the namespaces that the messages inherit come to more than the limit of %d bytes",
			namespaceBudget(len(r.doc)))
	}
	return r.budget >= 0
}

func (r *reader) failed() bool { return r.fault != nil || r.Err() != nil }

// failf blames the sender for what is at offset, unless a fault was found before.
func (r *reader) failf(offset int, kind wsn.FaultKind, format string, args ...any) {
	if r.fault == nil {
		r.fault = r.faultAt(offset, kind, fmt.Sprintf(format, args...))
	}
}

func (r *reader) faultAt(offset int, kind wsn.FaultKind, cause string) *wsn.Fault {
	return kind.Faultf("%s at %s", cause, xml.PlaceOf(r.doc, offset))
}

// refuse fails because the current element is not known, and lists it in the fault.
func (r *reader) refuse(kind wsn.FaultKind, what string) {
	if r.fault == nil {
		r.failf(r.offset(), kind, "the %s %.200s is not supported", what, r.name())
	}
	if r.fault.Kind == kind {
		r.list(r.fault)
	}
}

// list adds the name of the current element to a fault.
func (r *reader) list(fault *wsn.Fault) {
	if len(fault.Names) < maxFaultNames && r.spend(r.offset(), len(r.Space())) {
		fault.Names = append(fault.Names, r.name())
	}
}

// room reports whether the current element can join count others, and fails if not.
func (r *reader) room(count, limit int, kind wsn.FaultKind, what string) bool {
	if count >= limit && r.fault == nil {
		r.failf(r.offset(), kind, "more than the limit of %d %s", limit, what)
	}
	return count < limit
}
