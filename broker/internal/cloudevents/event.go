// Package cloudevents turns messages into CloudEvents 1.0 in JSON, and the body of a plain POST into messages.
//
// A payload is always XML, so other data travel inside an element. The attributes of an event that
// was published as one travel as metadata of the message's producer, whose address is the event's source.
package cloudevents

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/onvif"
	"github.com/belfry-mq/belfry/wsn/selector"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// The media types of the JSON format.
const (
	EventType = "application/cloudevents+json"
	BatchType = "application/cloudevents-batch+json"
)

// Event is a CloudEvent: its attributes and its data, by their names in JSON.
type Event map[string]any

const (
	contentTypeKey, dataKey, base64Key = "datacontenttype", "data", "data_base64"
	// These are Belfry's extensions.
	topicKey, classKey, messageKey = "belfrytopic", "belfryclass", "belfryid"
	// Its value is a list of tags.
	propertiesKey = "belfryproperties"

	attributesElement = "CloudEvent"
	maxAttributeBytes = 64 << 10
)

// Of returns the event that delivers a message. It is the same each time.
func Of(m wsn.Message) Event {
	e := Event{
		"specversion": "1.0", "id": m.ID, "source": space, "type": cmp.Or(string(m.Topic), "belfry.message"),
		"time": m.Published.UTC().Format(time.RFC3339Nano),
	}
	if m.Producer != nil && isURI(m.Producer.Address) {
		e["source"] = m.Producer.Address
	}
	e.setData(m.Payload)
	original := attributesIn(m.Producer)
	if fields := onvif.FieldsOf(m); fields != nil && original == nil { // or it was published as an event with XML
		fields.XML = string(wsn.Element{XML: m.Payload.XML, Namespaces: xml.Mentioned(m.Payload.XML, m.Payload.Namespaces)}.Standalone())
		e[contentTypeKey], e[dataKey] = jsonType, fields
	}
	if media, _ := mediaOf(original.text(contentTypeKey)); !isXML(media) || e[contentTypeKey] != xmlType {
		delete(original, contentTypeKey) // the payload knows it
	} else {
		original[contentTypeKey] = media
	}
	maps.Copy(e, original)
	for key, value := range map[string]string{topicKey: string(m.Topic), classKey: m.Class, messageKey: m.ID, propertiesKey: selector.Tags(m.Properties)} {
		if e[key] = value; value == "" {
			delete(e, key)
		}
	}
	return e
}

// Encode returns an event, a batch of them or any other sound value as one line of JSON.
func Encode(v any) []byte {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err) // setData has checked all that is raw
	}
	return bytes.TrimSpace(line.Bytes())
}

func (e Event) text(key string) string {
	text, _ := e[key].(string)
	return text
}

// producer returns the reference that carries an event's attributes.
func (e Event) producer() (*wsn.Endpoint, error) {
	attributes := nonCharacters.Replace(string(Encode(e)))
	if len(attributes) > maxAttributeBytes {
		return nil, fmt.Errorf("the event's attributes are larger than the limit of %d bytes", maxAttributeBytes)
	}
	return &wsn.Endpoint{Address: e.text("source"), Metadata: []wsn.Element{{XML: wrap(attributesElement, "", attributes)}}}, nil
}

// attributesIn is the inverse of producer. It returns nil if there are none, or they are not sound.
func attributesIn(producer *wsn.Endpoint) Event {
	if producer == nil {
		return nil
	}
	for _, element := range producer.Metadata {
		var e Event
		if w := unwrap(element); w.XMLName.Local == attributesElement && json.Unmarshal([]byte(w.Text), &e) == nil && e.check() == nil {
			return e
		}
	}
	return nil
}

// check says what is wrong with an event's attributes.
func (e Event) check() error {
	for _, key := range []string{"specversion", "id", "source", "type"} {
		if e[key] == nil {
			return fmt.Errorf("the event has no %s", key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(e)) {
		if err := checkAttribute(key, e[key]); err != nil {
			return fmt.Errorf("the event's attribute %.40q %w", key, err)
		}
	}
	return nil
}

var (
	attributeName = regexp.MustCompile(`^[a-z0-9]+$`)
	standard      = []string{"specversion", "id", "source", "type", "subject", "time", "dataschema", contentTypeKey}
)

func checkAttribute(key string, value any) error {
	text, isString := value.(string)
	number, isNumber := value.(float64)
	_, isBool := value.(bool)
	switch {
	case !attributeName.MatchString(key) || key == dataKey:
		return errors.New(`must have a name of small letters and digits, other than "data"`)
	case !isString && !isBool && (!isNumber || number != math.Trunc(number) || number < math.MinInt32 || number > math.MaxInt32):
		return errors.New("must be a string, a boolean or an integer of 32 bits")
	case slices.Contains(standard, key) && strings.TrimSpace(text) == "":
		return errors.New("must be a string that is not empty")
	case !xml.IsText(text) || strings.ContainsFunc(text, unicode.IsControl):
		return errors.New("must be UTF-8 without control characters")
	case key == "specversion" && text != "1.0":
		return fmt.Errorf("is %.20q, and only 1.0 is supported", text)
	case key == "source" && !isURI(text), key == "dataschema" && (!isURI(text) || !strings.Contains(text, ":")):
		return errors.New("must be a URI")
	case key == "time" && new(time.Time).UnmarshalText([]byte(strings.ToUpper(text))) != nil:
		return errors.New("must be a time such as 2027-01-31T08:00:00Z")
	}
	return nil
}

func isURI(text string) bool {
	_, err := url.Parse(text)
	return err == nil && text != ""
}
