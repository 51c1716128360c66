package soaptest

import (
	"strconv"
	"strings"

	"github.com/belfry-mq/belfry/wsn/soap"
)

// Dialects begins the URI of each dialect of WS-Topics.
const Dialects = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/"

// Element writes an element. Its tag may have attributes.
func Element(tag string, content ...string) string {
	name, _, _ := strings.Cut(tag, " ")
	return "<" + tag + ">" + strings.Join(content, "") + "</" + name + ">"
}

// Topic writes a topic expression as the element tag.
func Topic(tag, dialect, text string) string {
	return Element(tag+` Dialect="`+Dialects+dialect+`"`, text)
}

// Message writes a NotificationMessage. The topic may be empty.
func Message(topic, payload string) string {
	if topic != "" {
		topic = Topic("wsnt:Topic", "Concrete", topic)
	}
	return Element("wsnt:NotificationMessage", topic, Element("wsnt:Message", payload))
}

// Notify writes a Notify whose payloads are <t:m>text</t:m>.
func Notify(topic string, texts ...string) string {
	messages := make([]string, len(texts))
	for i, text := range texts {
		messages[i] = Message(topic, Element("t:m", text))
	}
	return Element("wsnt:Notify", messages...)
}

// Texts is the inverse of Notify.
func Texts(messages []soap.Notification) (texts []string) {
	for _, m := range messages {
		texts = append(texts, strings.TrimSuffix(strings.TrimPrefix(string(m.Payload.XML), "<t:m>"), "</t:m>"))
	}
	return texts
}

// Numbers returns the numbers from from up to, and without, to, as texts.
func Numbers(from, to int) (texts []string) {
	for n := from; n < to; n++ {
		texts = append(texts, strconv.Itoa(n))
	}
	return texts
}

// Subscribe writes a Subscribe. The expression is in the Full dialect, or empty for no filter.
func Subscribe(consumer, expression string, more ...string) string {
	if expression != "" {
		expression = Element("wsnt:Filter", Topic("wsnt:TopicExpression", "Full", expression))
	}
	return Element("wsnt:Subscribe", Element("wsnt:ConsumerReference", Element("wsa:Address", consumer)), expression, strings.Join(more, ""))
}

// Until writes an InitialTerminationTime.
func Until(when string) string { return Element("wsnt:InitialTerminationTime", when) }

// Renew writes a Renew.
func Renew(when string) string { return Element("wsnt:Renew", Element("wsnt:TerminationTime", when)) }

// Policy writes a SubscriptionPolicy.
func Policy(content string) string { return Element("wsnt:SubscriptionPolicy", content) }

// AtMost writes a MaximumNumber.
func AtMost(n int) string { return Element("wsnt:MaximumNumber", strconv.Itoa(n)) }
