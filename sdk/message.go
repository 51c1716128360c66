package sdk

import (
	"bytes"
	stdxml "encoding/xml"
	"fmt"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/selector"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// XML returns a message whose payload is the root element of a document.
func XML(topic wsn.Topic, document []byte) wsn.Message {
	return wsn.Message{Topic: topic, Payload: wsn.Element{XML: document}}
}

// Marshal returns a message whose payload is v, as encoding/xml writes it.
// [wsn.Element.Decode] reads it back.
func Marshal(topic wsn.Topic, v any) (wsn.Message, error) {
	document, err := stdxml.Marshal(v)
	return XML(topic, document), err
}

const textStart, textEnd = `<Text xmlns="urn:belfry:1">`, "</Text>"

// textEscapes leaves in the characters that XML cannot hold, so that publishing
// refuses them and does not change them.
var textEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\r", "&#13;")

// Text returns a message whose payload is plain text, such as JSON, inside the
// element {urn:belfry:1}Text.
func Text(topic wsn.Topic, text string) wsn.Message {
	return XML(topic, []byte(textStart+textEscapes.Replace(text)+textEnd))
}

// TextOf returns the text of a message made by [Text], or false for any other.
func TextOf(m wsn.Message) (string, bool) {
	var text struct {
		XMLName stdxml.Name `xml:"urn:belfry:1 Text"`
		Value   string      `xml:",chardata"`
	}
	err := m.Payload.Decode(&text)
	return text.Value, err == nil
}

const maxIdentifierBytes = 256

// checkIdentifier refuses what would not arrive as it is, and so might equal another.
func checkIdentifier(what, text string) error {
	if len(text) > maxIdentifierBytes || !xml.IsText(text) {
		return fmt.Errorf("%w %s %.40q: it must be at most %d bytes of text", ErrInvalid, what, text, maxIdentifierBytes)
	}
	return nil
}

// prepare checks a message, so that one bad message cannot spoil a batch or
// break out of its envelope. The result shares no bytes with m.
func prepare(m wsn.Message) (n soap.Notification, err error) {
	if _, err := m.Topic.Steps(); err != nil {
		return n, fmt.Errorf("%w %w", ErrInvalid, err)
	}
	if err := checkIdentifier("key", m.Key); err != nil {
		return n, err
	}
	n.Topic, n.Key = m.Topic, m.Key
	if n.Properties, err = selector.Checked(m.Properties); err != nil {
		return n, fmt.Errorf("%w properties: %w", ErrInvalid, err)
	}
	if n.Payload, err = checked(m.Payload); err != nil {
		return n, fmt.Errorf("%w payload: %w", ErrInvalid, err)
	}
	if m.Producer != nil {
		n.Producer = &wsn.Endpoint{Address: m.Producer.Address, Parameters: slices.Clone(m.Producer.Parameters), Metadata: slices.Clone(m.Producer.Metadata)}
		for _, elements := range [][]wsn.Element{n.Producer.Parameters, n.Producer.Metadata} {
			for i := range elements {
				if elements[i], err = checked(elements[i]); err != nil {
					return n, fmt.Errorf("%w producer reference: %w", ErrInvalid, err)
				}
			}
		}
	}
	return n, nil
}

func checked(e wsn.Element) (wsn.Element, error) {
	document := e.Standalone()
	root, err := xml.Root(document)
	if e.Namespaces != "" && len(root) == len(document) {
		return wsn.Element{XML: bytes.Clone(e.XML), Namespaces: e.Namespaces}, err
	}
	return wsn.Element{XML: root}, err
}
