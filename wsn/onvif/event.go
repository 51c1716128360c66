// Package onvif reads and writes what is ONVIF's own in the messages of cameras: the payloads
// of events, topic sets, and the device service. It is Belfry's own, and no part of the offered API.
package onvif

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

// The operations on a property.
const (
	Initialized = "Initialized"
	Changed     = "Changed"
	Deleted     = "Deleted"
)

const operationAttr = "PropertyOperation"

// SourceProperty is the property of a message that names the source which it has come from.
const SourceProperty = "source"

// FromSource returns the filter that selects the events of one.
func FromSource(name string) soap.Query {
	return soap.Query{About: soap.BySQL, Text: SourceProperty + " = '" + strings.ReplaceAll(name, "'", "''") + "'"}
}

// Event is a tt:Message.
type Event struct {
	// Time is its UtcTime as it was written, since devices send such as minute 61.
	Time string
	// Operation is empty unless it is about a property.
	Operation         string
	Source, Key, Data []Item
}

// Item is a SimpleItem, or an ElementItem with its XML as its Value.
type Item struct{ Name, Value string }

var scanners = sync.Pool{New: func() any { return xml.NewScanner(nil) }}

// scan calls f at the start tag of an element.
func scan(e wsn.Element, f func(s *xml.Scanner, doc []byte)) {
	s, doc := scanners.Get().(*xml.Scanner), e.Standalone()
	defer scanners.Put(s)
	defer s.Reset(nil, xml.Limits{})
	if s.Reset(doc, xml.NoLimits); s.Child(0) {
		f(s, doc)
	}
}

// children stops at the start tag of each child of the current element, and yields its local name.
func children(s *xml.Scanner) iter.Seq[string] {
	return func(yield func(string) bool) {
		for depth := s.Depth(); s.Child(depth) && yield(string(s.Local())); {
			continue
		}
	}
}

// attr goes by the local name, but prefers one in no namespace.
func attr(s *xml.Scanner, local string) *xml.Attr {
	attrs := s.Attrs()
	if i := slices.IndexFunc(attrs, func(a xml.Attr) bool { return string(a.Local) == local && len(a.Space) == 0 }); i >= 0 {
		return &attrs[i]
	}
	if i := slices.IndexFunc(attrs, func(a xml.Attr) bool { return string(a.Local) == local }); i >= 0 {
		return &attrs[i]
	}
	return nil
}

func attrValue(s *xml.Scanner, local string) string {
	if a := attr(s, local); a != nil {
		return string(a.Value())
	}
	return ""
}

// cut returns the current element as a document, with the declarations that it may need.
func cut(s *xml.Scanner) []byte {
	element := s.Skip()
	if element == nil {
		return nil
	}
	return xml.AppendStandalone(nil, element, xml.Mentioned(element, s.Inherited()))
}

func startTag(payload wsn.Element) []byte {
	tag, _, _ := bytes.Cut(payload.XML, []byte(">"))
	return tag
}

// MayBeProperty is quick, and false for nearly all that is not an event about a property.
func MayBeProperty(payload wsn.Element) bool {
	return bytes.Contains(startTag(payload), []byte(operationAttr))
}

// EventOf returns nil for a payload that is none.
func EventOf(payload wsn.Element) (e *Event) {
	if !bytes.Contains(startTag(payload), []byte("Message")) {
		return nil
	}
	scan(payload, func(s *xml.Scanner, _ []byte) {
		if string(s.Local()) != "Message" || string(s.Space()) != soap.ONVIFSchema {
			return
		}
		e = &Event{Time: attrValue(s, "UtcTime"), Operation: strings.TrimSpace(attrValue(s, operationAttr))}
		for name := range children(s) {
			switch name {
			case "Source":
				e.Source = appendItems(e.Source, s)
			case "Key":
				e.Key = appendItems(e.Key, s)
			case "Data":
				e.Data = appendItems(e.Data, s)
			}
		}
	})
	return e
}

func appendItems(items []Item, s *xml.Scanner) []Item {
	for name := range children(s) {
		item := Item{attrValue(s, "Name"), attrValue(s, "Value")}
		if name == "ElementItem" {
			for range children(s) {
				item.Value = cmp.Or(item.Value, string(cut(s)))
			}
		} else if name != "SimpleItem" {
			continue
		}
		items = append(items, item)
	}
	return items
}

// Property returns what tells the event's property from all others of its device, in whatever order its items are.
func (e *Event) Property(topic wsn.Topic) []byte {
	sorted := func(items []Item) []Item {
		return slices.SortedFunc(slices.Values(items), func(a, b Item) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Value, b.Value)) })
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q%q", topic, sorted(e.Source), sorted(e.Key)))
	return sum[:16]
}

// WithOperation returns the payload of an event about a property, with another operation and nothing else changed.
func WithOperation(payload wsn.Element, operation string) wsn.Element {
	scan(payload, func(s *xml.Scanner, doc []byte) {
		if a := attr(s, operationAttr); a != nil {
			payload.XML = slices.Concat(doc[:a.Start], []byte(operationAttr+`="`+operation+`"`), doc[a.End:])
			payload.Namespaces = ""
		}
	})
	return payload
}

// Deletion returns the payload that ends the property of an event. It has no Data, which some clients would take for news.
func Deletion(payload wsn.Element, now time.Time) wsn.Element {
	doc := fmt.Appendf(nil, `<tt:Message xmlns:tt=%q UtcTime=%q PropertyOperation=%q>`, soap.ONVIFSchema, xsd.FormatDateTime(now), Deleted)
	scan(payload, func(s *xml.Scanner, _ []byte) {
		for name := range children(s) {
			if name == "Source" || name == "Key" {
				doc = append(doc, cut(s)...)
			}
		}
	})
	return wsn.Element{XML: append(doc, "</tt:Message>"...)}
}
