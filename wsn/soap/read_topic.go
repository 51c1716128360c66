package soap

import (
	"errors"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// topic reads an expression that must name one topic.
func (r *reader) topic() (wsn.Topic, topics.Style) { return readTopics(r, topics.ParseTopic) }

func (r *reader) topicExpression() (topics.Expression, topics.Style) {
	return readTopics(r, topics.Parse)
}

type topicParser[T any] func(topics.Dialect, string, topics.Scope) (T, topics.Style, error)

func readTopics[T any](r *reader, parse topicParser[T]) (result T, style topics.Style) {
	start, dialect, text := r.offset(), r.dialect(), r.text()
	if len(text) > r.limits.Expression {
		r.failf(start, wsn.InvalidTopicExpression,
			"the topic expression is longer than the limit of %d bytes", r.limits.Expression)
	}
	if r.fault != nil || r.Err() != nil {
		return result, style
	}
	result, style, err := parse(dialect, text, r.topicScope(dialect))
	switch {
	case errors.Is(err, topics.ErrMultiple):
		r.failf(start, wsn.MultipleTopicsSpecified, "%.400s, in the element", err.Error())
	case err != nil:
		r.failf(start, wsn.InvalidTopicExpression, "%.400s, in the element", err.Error())
	}
	return result, style
}

// dialect reads the Dialect attribute, which many clients leave out.
func (r *reader) dialect() topics.Dialect {
	uri := trim(r.attr("", "Dialect"))
	if uri == "" {
		return 0
	}
	dialect, known := topics.DialectOf(uri)
	if !known {
		r.failf(r.offset(), wsn.TopicExpressionDialectUnknown, "the topic dialect %.200q is not supported", uri)
	}
	return dialect
}

// topicScope hides a default namespace that was not meant for the topic.
// Toolkits leave one around it by accident, and not the same one every time,
// which would split a topic into several.
func (r *reader) topicScope(dialect topics.Dialect) topics.Scope {
	return func(prefix string) (string, bool) {
		if prefix == "" && dialect == 0 {
			return "", false
		}
		space := r.lookup(prefix)
		if prefix == "" && isPlumbing(space) {
			return "", false
		}
		return space, space != ""
	}
}

func isPlumbing(space string) bool {
	switch space {
	case nsSOAP11, nsSOAP12, nsWSA, nsWSA2004:
		return true
	}
	return isOASIS(space)
}
