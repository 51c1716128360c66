package soap

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// headers appends the Header element, unless it would be empty.
func (w *writer) headers(h *Header, body Body) {
	before := len(w.buf)
	if h.Of2004 {
		w.markup(`<s:Header xmlns:wsa="` + nsWSA2004 + `">`)
	} else {
		w.markup("<s:Header>")
	}
	empty := len(w.buf)
	w.addressing(h)
	w.security(h.Token)
	w.session(h.Session)
	w.reliable(h.Reliable, body)
	w.headersOf(body)
	w.lost(lostBefore(body))
	if len(w.buf) == empty {
		w.buf = w.buf[:before]
		return
	}
	w.markup("</s:Header>")
}

func (w *writer) addressing(h *Header) {
	w.optional("wsa:Action", "", h.Action)
	w.optional("wsa:MessageID", "", h.MessageID)
	w.optional("wsa:RelatesTo", "", h.RelatesTo)
	if h.Of2004 { // which always has one
		w.leaf("wsa:To", "", cmp.Or(h.To, anonymous2004))
	} else {
		w.optional("wsa:To", "", h.To)
	}
	w.endpoint("wsa:ReplyTo", h.ReplyTo)
	w.endpoint("wsa:FaultTo", h.FaultTo)
	for _, parameter := range h.Parameters {
		if h.Of2004 { // which marks none
			w.standalone(parameter)
		} else {
			w.parameter(parameter)
		}
	}
}

func (w *writer) session(s Session) {
	if s.ID == "" {
		return
	}
	w.markup("<belfry:Session" + bindBelfry)
	w.attr("id", s.ID)
	w.markup(` number="`)
	w.buf = strconv.AppendUint(w.buf, s.Number, 10)
	w.markup(`"/>`)
}

func (w *writer) headersOf(body Body) {
	switch body := body.(type) {
	case *Notify, *GetMessagesResponse, *PullMessagesResponse:
		w.labels(messagesIn(body)...)
	case *Raw:
		w.labels(body.Notification)
	case *Fault:
		w.notUnderstood(body.Fault)
	}
}

func (w *writer) labels(messages ...Notification) {
	if !slices.ContainsFunc(messages, Notification.labelled) {
		return
	}
	w.markup("<belfry:Messages" + bindBelfry + ">")
	for i := range messages {
		m := &messages[i]
		w.markup("<belfry:Message")
		w.attr("id", m.ID)
		w.attr("key", m.Key)
		w.attr("receipt", m.Receipt)
		w.attr("via", m.Via)
		w.attr("class", m.Class)
		if !m.Published.IsZero() {
			w.published(m.Published)
		}
		if len(m.Properties) == 0 {
			w.markup("/>")
			continue
		}
		w.markup(">")
		w.messageProperties(m.Properties)
		w.markup("</belfry:Message>")
	}
	w.markup("</belfry:Messages>")
}

// published has all its digits, so that the texts sort as the times do. Package
// time is quick only at RFC 3339 as it stands, and so they are put in by hand.
func (w *writer) published(t time.Time) {
	w.buf = t.UTC().AppendFormat(append(w.buf, ` published="`...), time.RFC3339)
	zone := len(w.buf) - len("Z")
	w.buf = strconv.AppendInt(w.buf[:zone], int64(1e9+t.Nanosecond()), 10)
	w.buf[zone] = '.' // for the leading 1
	w.markup(`Z"`)
}

func (n Notification) labelled() bool {
	return n.ID != "" || n.Key != "" || n.Receipt != "" || len(n.Properties) > 0
}

// parameter appends a reference parameter as a header, marked as being one.
func (w *writer) parameter(parameter wsn.Element) {
	start := len(w.buf)
	w.standalone(parameter)
	attrs, old := findMarker(w.buf[start:])

	prefix := freePrefix("wsa", nsWSA, attrs)
	var marker []byte
	if prefix != "wsa" {
		marker = xml.AppendDeclaration(marker, prefix, nsWSA)
	}
	marker = append(marker, " "+prefix+`:IsReferenceParameter="true"`...)
	w.buf = slices.Replace(w.buf, start+old.start, start+old.end, marker...)
}

type span struct{ start, end int }

// findMarker returns the attributes of an element's start tag, and where its
// IsReferenceParameter attribute is or else may go.
func findMarker(element []byte) (attrs string, marker span) {
	s := scanners[strict].Get().(*xml.Scanner)
	defer scanners[strict].Put(s)
	defer s.Reset(nil, xml.Limits{})

	s.Reset(element, xml.NoLimits)
	if !s.Child(0) {
		return "", span{}
	}
	start, end := s.Range()
	nameEnd := start + len("<") + len(s.Local())
	if prefix := s.Prefix(); len(prefix) > 0 {
		nameEnd += len(prefix) + len(":")
	}
	marker = span{nameEnd, nameEnd}
	for _, a := range s.Attrs() {
		if string(a.Local) == "IsReferenceParameter" && string(a.Space) == nsWSA {
			marker = span{a.Start, a.End}
		}
	}
	return string(element[nameEnd:end]), marker
}
