package wsn

import (
	"errors"
	"fmt"
	"strings"

	"github.com/belfry-mq/belfry/wsn/topics/clark"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// Topic names one topic by its path, with namespaces in braces and never by
// prefix: "orders/created" or "{urn:shop}orders/created". A step stays in its
// parent's namespace unless it names another: "{urn:a}Device/{urn:b}IO/Port".
//
// A topic has at most 64 steps, and each is an XML name without a colon. A URL
// or a URN is a topic too: one root, with nothing below it.
type Topic string

// TopicOf returns the topic that has these steps, root first. It writes a
// namespace only where it differs from the parent's, so equal topics are equal
// strings.
//
// It checks nothing; [Topic.Steps] does. In particular, WS-Topics cannot name
// a step in no namespace below a step that has one.
func TopicOf(steps ...Name) Topic {
	var text strings.Builder
	parent := ""
	for i, step := range steps {
		if i > 0 {
			text.WriteByte('/')
		}
		if step.Space != parent {
			text.WriteString("{" + step.Space + "}")
			parent = step.Space
		}
		text.WriteString(step.Local)
	}
	return Topic(text.String())
}

// Steps returns the topic's path, root first, each step with the namespace
// that it is in. The empty topic has no steps.
func (t Topic) Steps() ([]Name, error) {
	if t == "" {
		return nil, nil
	}
	rest := string(t)
	if clark.URL(rest) == rest {
		return []Name{{Local: rest}}, nil
	}
	steps := make([]Name, 0, min(strings.Count(rest, "/")+1, clark.MaxSteps))
	var step Name
	for more := true; more; {
		if len(steps) == clark.MaxSteps {
			return nil, fmt.Errorf("topic %.80q has more than %d steps", t, clark.MaxSteps)
		}
		var err error
		if step, rest, more, err = cutStep(rest, step.Space); err != nil {
			return nil, fmt.Errorf("topic %.80q, step %d: %w", t, len(steps)+1, err)
		}
		steps = append(steps, step)
	}
	return steps, nil
}

// cutStep reads the first step of text, which is below a step in the namespace parent.
func cutStep(text, parent string) (step Name, rest string, more bool, err error) {
	if step.Space, rest, err = clark.Cut(text); err != nil {
		return Name{}, "", false, err
	}
	if step.Space == "" {
		step.Space = parent
	}
	step.Local, rest, more = strings.Cut(rest, "/")
	return step, rest, more, checkStepName(step.Local)
}

func checkStepName(local string) error {
	switch {
	case xml.IsNCName(local):
		return nil
	case local == "":
		return errors.New("the name is missing")
	case local == "." || strings.ContainsAny(local, "*|"):
		return fmt.Errorf("%.80q is a pattern, where one topic must be named", local)
	case strings.Contains(local, ":"):
		return fmt.Errorf("%.80q has a prefix; write the namespace in braces, as in {urn:shop}orders", local)
	}
	return fmt.Errorf(`%.80q is not an XML name: a letter or "_", then letters, digits, "_", "-" or "."`, local)
}
