package home

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// newBody gives a message its id and its time, and returns it as it is stored.
func (h *Home) newBody(n *soap.Notification) *Body {
	body := &Body{
		Id: h.config.Random(16), PublishedAt: h.shard.Stamp(), Topic: string(n.Topic), Style: storeStyle(n.Style.Passed()),
		Payload: storeElement(n.Payload), Producer: StoreEndpoint(n.Producer),
	}
	// Another Belfry may have let it overtake. A later time would hide the messages that follow.
	if n.Via != "" && n.Published.Unix() > 0 && n.Published.Before(time.Unix(0, body.PublishedAt)) {
		body.PublishedAt = n.Published.UnixNano()
	}
	return body
}

func (x *Body) publishedMs() int64 { return x.PublishedAt / int64(time.Millisecond) }

// Letter is a waiting message, read from its mailbox.
type Letter struct {
	mailbox.Waiting
	soap.Notification
}

// read returns the messages of items, less those that have left since they
// were listed. Each gets label, unless it came with one.
func (h *Home) read(id mailbox.ID, items []mailbox.Waiting, label *Label) []Letter {
	letters, classes := make([]Letter, 0, len(items)), h.Classes()
	for item, data := range h.shard.Mailboxes.Bodies(id, items) {
		label := label
		if item.Label != nil {
			label = new(Label)
			store.Must(proto.Unmarshal(item.Label, label))
		}
		n := decodeBody(data, label)
		n.Class = classes.Of(item.Priority).Name
		letters = append(letters, Letter{item, n})
	}
	return letters
}

func decodeBody(data []byte, label *Label) (n soap.Notification) {
	body := new(Body)
	store.Must(proto.Unmarshal(data, body))
	n.ID, n.Topic, n.Style = soap.UUID([16]byte(body.Id)), wsn.Topic(body.Topic), body.Style.style()
	n.Payload, n.Producer, n.Subscription = body.Payload.element(), body.Producer.Endpoint(), body.Subscription.Endpoint()
	n.Via, n.Published = body.Via, time.Unix(0, body.PublishedAt).UTC()
	if label != nil {
		n.Subscription = &wsn.Endpoint{Address: label.Address}
	}
	if label.GetStyle() != nil {
		n.Style = label.Style.style()
	}
	return n
}

func storeStyle(s topics.Style) *Style {
	return &Style{Dialect: uint32(s.Dialect), Prefix: s.Prefix, Space: s.Space}
}

func (x *Style) style() topics.Style {
	return topics.Style{Dialect: topics.Dialect(x.GetDialect()), Prefix: x.GetPrefix(), Space: x.GetSpace()}
}

func storeElement(e wsn.Element) *Element { return &Element{Xml: e.XML, Namespaces: e.Namespaces} }

func (x *Element) element() wsn.Element { return wsn.Element{XML: x.Xml, Namespaces: x.Namespaces} }

// StoreEndpoint returns a reference as it is stored, or nil for nil.
func StoreEndpoint(e *wsn.Endpoint) *Endpoint {
	if e == nil {
		return nil
	}
	return &Endpoint{Address: e.Address, Parameters: convert(e.Parameters, storeElement), Metadata: convert(e.Metadata, storeElement)}
}

// Endpoint returns the reference that x stores, or nil if x is.
func (x *Endpoint) Endpoint() *wsn.Endpoint {
	if x == nil {
		return nil
	}
	element := (*Element).element
	return &wsn.Endpoint{Address: x.Address, Parameters: convert(x.Parameters, element), Metadata: convert(x.Metadata, element)}
}

func convert[A, B any](from []A, f func(A) B) (to []B) {
	for _, a := range from {
		to = append(to, f(a))
	}
	return to
}
