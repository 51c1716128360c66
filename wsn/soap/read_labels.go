package soap

import (
	"bytes"
	"time"
)

// labels is a belfry:Messages header, kept until the messages have been read.
type labels struct {
	offset int
	list   []label
}

type label struct {
	id, key, receipt, via, class string
	published                    time.Time
	properties                   map[string]any
}

func (r *reader) messagesHeader() {
	if !r.first(r.labels == nil, "") {
		return
	}
	r.labels = &labels{offset: r.offset()}
	var last label
	for range r.children {
		if r.is(nsBelfry, "Message") && r.room(len(r.labels.list), r.limits.Messages, "", "messages") {
			last = r.messageLabel(&last)
			last.properties = r.messageProperties()
			r.labels.list = append(r.labels.list, last)
		}
	}
}

// messageLabel shares the texts that it has in common with the one before.
func (r *reader) messageLabel(before *label) (l label) {
	attrs := r.Attrs()
	for i := range attrs {
		if len(attrs[i].Space) > 0 {
			continue
		}
		switch value := attrs[i].Value(); string(attrs[i].Local) {
		case "id":
			l.id = r.identifier(trim(string(value)), "", "message id")
		case "key": // Not trimmed: to make two keys equal is to drop a message.
			l.key = r.identifier(string(value), "", "key")
		case "receipt":
			l.receipt = r.identifier(trim(string(value)), "", "receipt")
		case "via":
			l.via = r.identifier(trimmedOr(before.via, value), "", "list of brokers passed")
		case "class":
			l.class = trimmedOr(before.class, value)
		case "published":
			if l.published.UnmarshalText(bytes.TrimSpace(value)) != nil {
				l.published = time.Time{} // as if there were none
			}
		}
	}
	return l
}

func trimmedOr(same string, value []byte) string {
	if string(value) == same {
		return same
	}
	return trim(string(value))
}

func (r *reader) label(messages []Notification) {
	if len(messages) > 0 {
		messages[0].Lost = r.lost
	}
	if r.labels == nil {
		return
	}
	if len(r.labels.list) != len(messages) {
		r.failf(r.labels.offset, "", "the body has %d messages, but %d are listed in the Messages header",
			len(messages), len(r.labels.list))
		return
	}
	for i := range messages {
		m, l := &messages[i], &r.labels.list[i]
		m.ID, m.Key, m.Receipt, m.Via, m.Class, m.Published = l.id, l.key, l.receipt, l.via, l.class, l.published
		m.Properties = l.properties
	}
}
