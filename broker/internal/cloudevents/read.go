package cloudevents

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/selector"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// ErrMediaType is the error of a body whose kind is not known.
var ErrMediaType = errors.New("set the Content-Type to application/json, application/xml, text/plain or " + EventType)

const (
	keyHeader        = "Idempotency-Key"
	propertiesHeader = "Belfry-Properties"
	maxKeyBytes      = 256
	// headerPrefix goes before the name of an attribute in binary mode.
	headerPrefix = "Ce-"
)

// Post is a request to publish.
type Post struct {
	// Topic may be empty for events, which then go by their belfrytopic or type.
	Topic  wsn.Topic
	Header http.Header
	Body   []byte
	Limits soap.Limits
}

// Matters reports whether a Post looks at a header.
func Matters(header string) bool {
	return header == "Content-Type" || header == keyHeader || header == propertiesHeader || strings.HasPrefix(header, headerPrefix)
}

// Messages returns what is to be published. Payloads may alias the body.
func (p Post) Messages() ([]soap.Notification, error) {
	common, err := propertiesIn(strings.Join(p.Header.Values(propertiesHeader), ","))
	if err != nil {
		return nil, fmt.Errorf("the header %s: %w", propertiesHeader, err)
	}
	messages, err := p.read()
	for i := range messages {
		if messages[i].Properties == nil {
			messages[i].Properties = common
		}
	}
	return messages, err
}

func propertiesIn(tags string) (all selector.Properties, err error) {
	if tags != "" {
		all, err = selector.ParseTags(tags)
	}
	return all, err
}

func (p Post) read() (messages []soap.Notification, err error) {
	key := p.Header.Get(keyHeader)
	if len(key) > maxKeyBytes || !xml.IsText(key) {
		return nil, fmt.Errorf("the %s must be at most %d bytes of text", keyHeader, maxKeyBytes)
	}
	var m wsn.Message
	switch media, charset := mediaOf(p.Header.Get("Content-Type")); {
	case media == BatchType:
		return p.batch(charset, key)
	case media == EventType:
		var fields map[string]json.RawMessage
		if err = p.unmarshal(charset, &fields); err == nil {
			m, err = p.structured(fields)
		}
	case strings.HasPrefix(media, "application/cloudevents"):
		err = fmt.Errorf("of the event formats, only JSON is supported: %w", ErrMediaType)
	case p.Header.Get(headerPrefix+"Specversion") != "", p.Header.Get(headerPrefix+"Id") != "":
		m, err = p.binary(media, charset)
	default:
		m, err = p.plain(media, charset)
	}
	m.Key = cmp.Or(key, m.Key)
	return []soap.Notification{{Message: m}}, err
}

func (p Post) plain(media, charset string) (m wsn.Message, err error) {
	// A form is what curl says that it sends, unless it is told otherwise.
	if media == "" || media == "application/x-www-form-urlencoded" || strings.HasPrefix(media, "multipart/") {
		return m, fmt.Errorf("a body of the type %.80q cannot be published: %w", p.Header.Get("Content-Type"), ErrMediaType)
	} else if p.Topic == "" {
		return m, errors.New("name the topic, as in ?topic=orders/created")
	}
	m.Topic = p.Topic
	m.Payload.XML, err = payloadOf(p.Body, media, charset, p.Limits.XML)
	return m, err
}

func (p Post) binary(media, charset string) (wsn.Message, error) {
	e, data := Event{}, p.Body
	for name := range p.Header {
		if key, ok := strings.CutPrefix(name, headerPrefix); ok {
			e[strings.ToLower(key)] = unescape(p.Header.Get(name))
		}
	}
	if delete(e, contentTypeKey); media != "" {
		e[contentTypeKey] = media
	}
	if len(data) == 0 {
		data = nil
	}
	return p.message(e, data, cmp.Or(media, binaryType), charset)
}

// unescape leaves a header alone that cannot have been percent-encoded, since not all senders do that.
func unescape(value string) string {
	if text, err := url.PathUnescape(value); err == nil {
		return text
	}
	return value
}

func (p Post) unmarshal(charset string, v any) error {
	text, err := decode(p.Body, charset)
	if err != nil {
		return err
	}
	return unmarshal(text, v)
}

func (p Post) batch(charset, key string) (messages []soap.Notification, err error) {
	var events []json.RawMessage
	if err := p.unmarshal(charset, &events); err != nil {
		return nil, err
	} else if limit := p.Limits.Messages; limit > 0 && len(events) > limit {
		return nil, fmt.Errorf("the batch has more than the limit of %d events", limit)
	}
	for i, event := range events {
		var fields map[string]json.RawMessage
		var m wsn.Message
		if err = unmarshal(event, &fields); err == nil {
			m, err = p.structured(fields)
		}
		if err != nil {
			return nil, fmt.Errorf("event %d: %w", i+1, err)
		} else if key != "" {
			m.Key = keyOf(key, strconv.Itoa(i))
		}
		messages = append(messages, soap.Notification{Message: m})
	}
	return messages, nil
}

func (p Post) structured(fields map[string]json.RawMessage) (wsn.Message, error) {
	e := Event{}
	for key, raw := range fields {
		var value any
		if key != dataKey && key != base64Key && string(raw) != "null" { // which means absent
			_ = json.Unmarshal(raw, &value) // or it is nil, which check refuses
			e[key] = value
		}
	}
	media, charset := mediaOf(e.text(contentTypeKey))
	var text string
	switch data, encoded := fields[dataKey], fields[base64Key]; {
	case encoded != nil && string(encoded) != "null":
		var decoded []byte
		if data != nil || json.Unmarshal(encoded, &decoded) != nil {
			return wsn.Message{}, errors.New("the event's data_base64 must be base64, and stand without data")
		}
		return p.message(e, decoded, cmp.Or(media, binaryType), charset)
	case data == nil || media == "" || isJSON(media):
		return p.message(e, data, cmp.Or(media, jsonType), "")
	case json.Unmarshal(data, &text) != nil:
		return wsn.Message{}, fmt.Errorf("the event's data must be a string, since its datacontenttype is %.80q", media)
	}
	return p.message(e, []byte(text), media, "utf-8")
}

// message returns that of an event with its data, which are nil if it has none.
func (p Post) message(e Event, data []byte, media, charset string) (m wsn.Message, err error) {
	if err := e.check(); err != nil {
		return m, err
	}
	m.Topic = cmp.Or(p.Topic, wsn.Topic(cmp.Or(e.text(topicKey), e.text("type"))))
	if _, err := m.Topic.Steps(); err != nil && p.Topic == "" {
		return m, fmt.Errorf("the event's type is no topic, so name one with ?topic=: %w", err)
	}
	if m.Properties, err = propertiesIn(e.text(propertiesKey)); err != nil {
		return m, fmt.Errorf("the event's %s: %w", propertiesKey, err)
	}
	m.Key = keyOf(string(m.Topic), e.text("source"), e.text("id"))
	if m.Producer, err = e.producer(); err != nil {
		return m, err
	}
	if m.Payload.XML = wrap(noData, "", ""); data != nil {
		m.Payload.XML, err = payloadOf(data, media, charset, p.Limits.XML)
	}
	return m, err
}

// keyOf returns an idempotency key that no publisher can choose, since it is no text.
func keyOf(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return "\x00" + string(sum[:16])
}
