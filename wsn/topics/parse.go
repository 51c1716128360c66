package topics

import (
	"errors"
	"fmt"

	"github.com/belfry-mq/belfry/wsn"
)

// Scope looks up a prefix among the declarations in scope at an expression.
// The prefix "" asks for the default namespace. A nil Scope declares nothing.
type Scope func(prefix string) (uri string, ok bool)

// ErrMultiple is the error of a valid expression that does not name one topic.
var ErrMultiple = errors.New("may select more than one topic")

// Parse reads an expression from the wire. An unstated dialect is read as Full.
// White space is allowed around the whole and around "|".
func Parse(d Dialect, text string, scope Scope) (Expression, Style, error) {
	p := parser{text: text, dialect: d, scope: scope}
	return p.expression()
}

// ParseText reads an expression as [Expression.String] writes it. The prefix tns1 may stand for ONVIF's namespace.
func ParseText(text string) (Expression, error) {
	p := parser{text: text, braces: true}
	e, _, err := p.expression()
	return e, err
}

// ParseTopic is like [Parse] for an expression that must name exactly one
// topic. If it is valid and does not, the error is [ErrMultiple].
func ParseTopic(d Dialect, text string, scope Scope) (wsn.Topic, Style, error) {
	// Nearly every topic is one short path, which can be read on the stack.
	var room [8]Step
	p := parser{text: text, dialect: d, scope: scope}
	steps, style, err := p.path(room[:0])
	if err == nil && p.done() && (Path{Steps: steps}).Exact() {
		return topicOf(style.Space, steps), style, nil
	}

	e, style, err := Parse(d, text, scope)
	switch {
	case err != nil:
		return "", Style{}, err
	case e.dialect() == Full:
		return "", Style{}, fmt.Errorf("topic expression %.80q %w", text, ErrMultiple)
	}
	return topicOf(e.paths[0].Space, e.paths[0].Steps), style, nil
}

// topicOf returns the topic that an exact path selects.
func topicOf(space string, steps []Step) wsn.Topic {
	var text [256]byte
	return wsn.Topic(appendSteps(appendSpace(text[:0], space, nil), steps, nil))
}
