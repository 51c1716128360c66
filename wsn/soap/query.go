package soap

import (
	"maps"
	"slices"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/xml"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

// Query is an XPath expression, as it travels and is stored.
type Query struct {
	About Subject
	Text  string
	// Namespaces has those of the prefixes in Text.
	Namespaces map[string]string
	// ItemFilter is ONVIF's dialect: XPath in which the prefix of its own elements may be left out.
	ItemFilter bool
}

// Subject is what a query looks at. The numbers are stored with subscriptions.
type Subject uint8

// The subjects, in the order of filterNames.
const (
	AboutMessage    Subject = iota // the payload
	AboutProperties                // a resource's properties: in a filter, the broker's
	AboutTopic                     // the topic set
)

var filterNames = [...]string{"MessageContent", "ProducerProperties", "TopicExpression"}

const itemFilterDialect = "http://www.onvif.org/ver10/tev/messageContentFilter/ItemFilter"

// Compile returns the query's expression.
func (q Query) Compile() (*xpath.Expr, error) {
	return q.compile(func(prefix string) string { return q.Namespaces[prefix] })
}

func (q Query) compile(namespace func(string) string) (*xpath.Expr, error) {
	scope := xpath.Scope{Namespace: namespace}
	if q.ItemFilter {
		scope.ElementSpace = nsONVIFSchema
	}
	return xpath.Compile(q.Text, scope)
}

// query reads an element that holds an expression. A bad one is a fault of the
// kind invalid, and a dialect that is not known one of the kind unknown.
func (r *reader) query(about Subject, invalid, unknown wsn.FaultKind) Query {
	start, q := r.offset(), Query{About: about}
	switch dialect := trim(r.attr("", "Dialect")); {
	case dialect == topics.XPath.URI():
	case dialect == itemFilterDialect && about == AboutMessage:
		q.ItemFilter = true
	case dialect == "":
		r.tolerate(start, unknown, "the expression has no Dialect")
	case isMisspelt(dialect, topics.XPath):
		r.tolerate(start, unknown, "the Dialect is misspelt")
	default:
		r.failf(start, unknown, "the dialect %.200q is not supported: use XPath 1.0, which is %q,", dialect, topics.XPath.URI())
	}
	if q.Text = r.expression(invalid); r.failed() {
		return q
	}
	compiled, err := q.compile(func(prefix string) string {
		if q.Namespaces == nil {
			q.Namespaces = map[string]string{}
		}
		q.Namespaces[prefix] = r.lookup(prefix)
		return q.Namespaces[prefix]
	})
	if err != nil {
		r.failf(start, invalid, "%.400s, in the element", err.Error())
	} else if about == AboutTopic && !compiled.SelectsNodes() {
		r.failf(start, invalid, "the expression %.80q gives a value, and selects no topics", q.Text)
	}
	return q
}

func (w *writer) query(q Query) {
	var namespaces []byte
	for _, prefix := range slices.Sorted(maps.Keys(q.Namespaces)) {
		namespaces = xml.AppendDeclaration(namespaces, prefix, q.Namespaces[prefix])
	}
	dialect := topics.XPath.URI()
	if q.ItemFilter {
		dialect = itemFilterDialect
	}
	w.enclose("wsnt", filterNames[q.About], ` Dialect="`+dialect+`"`, wsn.Element{XML: xml.AppendText(nil, q.Text), Namespaces: string(namespaces)})
}
