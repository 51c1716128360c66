package xpath

import (
	"strconv"

	"github.com/belfry-mq/belfry/wsn/xml"
)

// These return the XML of a node's whole document, with that node changed. The document itself stays as it is.

// WithText gives an element, an attribute or a text node another string-value. An element keeps its attributes, but for xsi:nil.
func (n Node) WithText(text string) []byte {
	return n.doc.Element().appendElement(nil, 0, &edit{at: n, text: text})
}

// WithContentOf gives an element the attributes and the children of another, and perhaps its name.
func (n Node) WithContentOf(source Node, withName bool) []byte {
	return n.doc.Element().appendElement(nil, 0, &edit{at: n, source: source, withName: withName})
}

// In reports whether the node is of a document.
func (n Node) In(d *Document) bool { return n.doc == d }

// edit has a source, or else text.
type edit struct {
	at, source Node
	withName   bool
	text       string
}

func (e *edit) concerns(n Node) bool { return e != nil && e.at == n }

// textOf returns the string-value that a node is to have.
func (e *edit) textOf(n Node) string {
	if e.concerns(n) {
		return e.text
	}
	return n.Text()
}

var nilAttribute = name{space: "http://www.w3.org/2001/XMLSchema-instance", local: "nil"}

func (e *edit) drops(attribute Node) bool {
	owner, _ := attribute.Parent()
	return e.concerns(owner) && attribute.name().local == nilAttribute.local && attribute.name().space == nilAttribute.space
}

// appendGraft appends the source in the place of the target. It declares all that it needs, the default namespace too.
func (e *edit) appendGraft(dst []byte) []byte {
	source, tag := e.source, e.at.name()
	if e.withName {
		tag = source.name()
	}
	usual := source.Namespace("")
	if tag.space == "" || tag.space == usual {
		tag.prefix, usual = "", tag.space
	}
	for n := 1; tag.space != usual && (tag.prefix == "" || source.Namespace(tag.prefix) != "" && source.Namespace(tag.prefix) != tag.space); n++ {
		tag.prefix = "n" + strconv.Itoa(n)
	}
	dst = append(append(dst, '<'), tag.qualified()...)
	if usual != "" || e.at.index != e.at.doc.Element().index {
		dst = xml.AppendDeclaration(dst, "", usual)
	}
	if tag.prefix != "" {
		dst = xml.AppendDeclaration(dst, tag.prefix, tag.space)
	}
	dst = source.appendAttributes(source.appendDeclarations(dst, 0, "", tag.prefix), nil)
	known := source.record().scope
	if usual != source.Namespace("") { // which its children must then declare
		known = 0
	}
	return append(source.appendContent(append(dst, '>'), known, nil), "</"+tag.qualified()+">"...)
}
