package soap

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/selector"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/xml"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

// Query is an expression, as it travels and is stored.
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

// The subjects. XPath looks at the first three.
const (
	AboutMessage    Subject = iota // the payload
	AboutProperties                // a resource's properties: in a filter, the broker's
	AboutTopic                     // the topic set
	BySQL                          // a message's properties
	ByTags                         // the same
	ByRegex                        // the text of its topic
)

// subjects has the element of each, its dialect if that is Belfry's own, and what people call that.
var subjects = [...]struct{ element, dialect, called string }{
	{element: "MessageContent"}, {element: "ProducerProperties"}, {element: "TopicExpression"},
	{"MessageContent", nsBelfry + ":sql", "selector"}, {"MessageContent", nsBelfry + ":tags", "tags"}, {"TopicExpression", RegexDialect, "topic regex"},
}

// RegexDialect is that of a TopicExpression which is a regular expression.
const RegexDialect = nsBelfry + ":regex"

// String is for people.
func (q Query) String() string { return strings.TrimPrefix(subjects[q.About].called+": "+q.Text, ": ") }

// Check says what is wrong with it, and where.
func (q Query) Check() (err error) {
	switch q.About {
	case BySQL, ByTags:
		_, err = q.Selector()
	case ByRegex:
		_, err = topics.CompileRegex(q.Text)
	default:
		_, err = q.Compile()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", cmp.Or(subjects[q.About].called, "filter"), err)
	}
	return nil
}

// Selector returns that of a query about a message's properties.
func (q Query) Selector() (*selector.Selector, error) {
	if q.About == ByTags {
		return selector.CompileTags(q.Text)
	}
	return selector.Compile(q.Text)
}

// ownQuery reads an element of a Filter if it is in one of Belfry's dialects.
func (r *reader) ownQuery(invalid wsn.FaultKind) (q Query, ok bool) {
	start, dialect := r.offset(), trim(r.attr("", "Dialect"))
	for q.About = BySQL; q.About <= ByRegex; q.About++ {
		if s := subjects[q.About]; s.dialect == dialect && r.is(nsWSNT, s.element) {
			q.Text = r.expression(invalid)
			if err := q.Check(); err != nil {
				r.failf(start, invalid, "%.400s, in the element", err.Error())
			}
			return q, true
		}
	}
	return q, false
}

// ItemFilterDialect is ONVIF's for MessageContent.
const ItemFilterDialect = "http://www.onvif.org/ver10/tev/messageContentFilter/ItemFilter"

// Compile returns the expression of a query in XPath.
func (q Query) Compile() (*xpath.Expr, error) {
	return q.compile(func(prefix string) string { return q.Namespaces[prefix] })
}

func (q Query) compile(namespace func(string) string) (*xpath.Expr, error) {
	scope := xpath.Scope{Namespace: namespace}
	if q.ItemFilter {
		scope.ElementSpace = ONVIFSchema
	}
	return xpath.Compile(q.Text, scope)
}

// query reads an element that holds an expression. A bad one is a fault of the
// kind invalid, and a dialect that is not known one of the kind unknown.
func (r *reader) query(about Subject, invalid, unknown wsn.FaultKind) Query {
	start, q := r.offset(), Query{About: about}
	switch dialect := trim(r.attr("", "Dialect")); {
	case dialect == topics.XPath.URI():
	case dialect == ItemFilterDialect && about == AboutMessage:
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
	dialect := cmp.Or(subjects[q.About].dialect, topics.XPath.URI())
	if q.ItemFilter {
		dialect = ItemFilterDialect
	}
	w.enclose("wsnt", subjects[q.About].element, ` Dialect="`+dialect+`"`, wsn.Element{XML: xml.AppendText(nil, q.Text), Namespaces: string(namespaces)})
}
