// Package wsn holds the nouns of WS-Notification that Belfry's clients and its
// broker share: messages, topics, endpoints and faults.
package wsn

import "time"

// Message is one notification.
type Message struct {
	// ID is given by the broker, and is the same each time the message is
	// delivered. It is ignored when publishing, and empty if the sender of a
	// delivery gives none.
	ID string
	// Key is the publisher's idempotency key, and is optional. The broker drops
	// a message whose key it still remembers. Keys are not delivered.
	Key string
	// Topic is empty for a message on no topic.
	Topic Topic
	// Payload is what the publisher has to say, byte for byte.
	Payload Element
	// Properties are what selectors look at. A value is a string, a bool, an int64 or a
	// float64; when publishing, any kind of number will do.
	Properties map[string]any
	// Producer is where the message comes from, if the publisher said so.
	Producer *Endpoint
	// Subscription is the subscription that caused a delivery.
	Subscription *Endpoint
	// Class is the priority that the broker has given it, and Published when the
	// broker took it. Both are ignored when publishing. A message can overtake one
	// of another class, and Published then tells which came first.
	Class     string
	Published time.Time
}

// Loss tells a subscriber of messages that have expired or were evicted before it could get them.
type Loss struct {
	// Count is how many it has not been told of before, and Total how many it has ever lost.
	Count, Total int64
}

// Element is one XML element, cut from a document without changing a byte.
type Element struct {
	// XML runs from the element's start tag to its end tag, in UTF-8.
	XML []byte
	// Namespaces holds the declarations that the element inherits, as
	// attributes with a space before each: ` xmlns:a="urn:a" xmlns="urn:b"`.
	// It is empty for an element that stands alone.
	Namespaces string
}

// Endpoint is a WS-Addressing endpoint reference.
type Endpoint struct {
	Address string
	// Parameters travel as SOAP headers of every message sent to the endpoint.
	Parameters []Element
	// Metadata holds the reference's wsa:Metadata and extension elements. They
	// are passed on and never interpreted.
	Metadata []Element
}

// Name is an XML name: a namespace URI, which may be empty, and a local part.
type Name struct {
	Space, Local string
}

// String writes the name as {space}local, or as local if it has no namespace.
func (n Name) String() string {
	if n.Space == "" {
		return n.Local
	}
	return "{" + n.Space + "}" + n.Local
}
