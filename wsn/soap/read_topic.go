package soap

import (
	"errors"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/topics/clark"
)

// topic reads an expression that must name one topic, which may be that of a message.
func (r *reader) topic(published bool) (wsn.Topic, topics.Style) {
	start := r.offset()
	return readTopics(r, func(d topics.Dialect, text string, scope topics.Scope) (wsn.Topic, topics.Style, error) {
		if stem, ok := strings.CutSuffix(text, "//."); ok && published {
			r.tolerate(start, wsn.MultipleTopicsSpecified, `the topic of a message ends in "//."`)
			text = stem
		}
		return topics.ParseTopic(d, text, scope)
	})
}

func (r *reader) topicExpression() (topics.Expression, topics.Style) {
	return readTopics(r, topics.Parse)
}

type topicParser[T any] func(topics.Dialect, string, topics.Scope) (T, topics.Style, error)

func readTopics[T any](r *reader, parse topicParser[T]) (result T, style topics.Style) {
	const invalid = wsn.InvalidTopicExpression
	start, dialect, text := r.offset(), r.dialect(), r.expression(invalid)
	switch url := clark.URL(text) != "" && r.lookup(text[:strings.IndexByte(text, ':')]) == ""; {
	case url:
		r.tolerate(start, invalid, "the topic is a URL")
	case dialect == topics.Simple && strings.Contains(text, "/"):
		r.tolerate(start, invalid, "a path needs the Concrete dialect")
		dialect = topics.Concrete
	case r.limits.Strict && strings.ContainsAny(text, " \t\r\n"):
		r.tolerate(start, invalid, "the topic expression has white space inside")
	}
	if r.failed() {
		return result, style
	}
	result, style, err := parse(dialect, text, r.topicScope(dialect))
	switch {
	case errors.Is(err, topics.ErrMultiple):
		r.failf(start, wsn.MultipleTopicsSpecified, "%.400s, in the element", err.Error())
	case err != nil && dialect == topics.XPath:
		r.failf(start, invalid, "outside a Filter, XPath must keep to the syntax of the Full dialect: %.400s, in the element", err.Error())
	case err != nil:
		r.failf(start, invalid, "%.400s, in the element", err.Error())
	}
	return result, style
}

// dialect reads the Dialect attribute, which many clients leave out.
func (r *reader) dialect() topics.Dialect {
	const unknown = wsn.TopicExpressionDialectUnknown
	uri := trim(r.attr("", "Dialect"))
	if dialect, known := topics.DialectOf(uri); known {
		return dialect
	}
	if uri == "" {
		r.tolerate(r.offset(), unknown, "the topic has no Dialect")
		return 0
	}
	for dialect := topics.Simple; dialect <= topics.XPath; dialect++ {
		if isMisspelt(uri, dialect) {
			r.tolerate(r.offset(), unknown, "the Dialect is misspelt")
			return dialect
		}
	}
	r.failf(r.offset(), unknown, "the topic dialect %.200q is not supported", uri)
	return 0
}

// topicScope hides a default namespace that was not meant for the topic.
// Toolkits leave one around it by accident, and not the same one every time,
// which would split a topic into several.
func (r *reader) topicScope(dialect topics.Dialect) topics.Scope {
	return func(prefix string) (string, bool) {
		if prefix == "" && dialect == 0 {
			return "", false
		}
		switch space := r.lookup(prefix); {
		case prefix == "" && isPlumbing(space):
			return "", false
		case space == "" && prefix != "" && (dialect == 0 || r.limits.FromDevice) && !clark.IsScheme(prefix):
			return undeclaredSpace + prefix, true
		default:
			return space, space != ""
		}
	}
}

func isPlumbing(space string) bool {
	switch space {
	case nsSOAP11, nsSOAP12, nsWSA, nsWSA2004:
		return true
	}
	return isOASIS(space)
}
