package topics

import (
	"path"
	"slices"
)

// Dialect is a syntax for topic expressions. Each includes the one before it,
// and 0 means that none was stated. The numbers are stored with subscriptions.
type Dialect uint8

// The dialects of WS-Topics, and ONVIF's.
const (
	Simple      Dialect = 1 // one root topic
	Concrete    Dialect = 2 // one topic at any depth
	ConcreteSet Dialect = 3 // unions of those, each perhaps with "//."
	Full        Dialect = 4 // wildcards anywhere
	// XPath is read here only as far as it is the same as Full.
	XPath Dialect = 5
)

// ONVIF is the namespace of the topics of cameras.
const ONVIF = "http://www.onvif.org/ver10/topics"

// DialectOf returns the dialect that uri names.
func DialectOf(uri string) (Dialect, bool) {
	d := Dialect(slices.Index(uris[1:], uri) + 1)
	return d, d != 0
}

const dialectStem = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/"

var uris = [...]string{
	Simple: dialectStem + "Simple", Concrete: dialectStem + "Concrete", Full: dialectStem + "Full",
	ConcreteSet: "http://www.onvif.org/ver10/tev/topicExpression/ConcreteSet",
	XPath:       "http://www.w3.org/TR/1999/REC-xpath-19991116",
}

// URI returns the dialect's name on the wire, or "" if it is unstated.
func (d Dialect) URI() string { return uris[d] }

// Name returns the last word of the URI.
func (d Dialect) Name() string { return path.Base(d.URI()) }
