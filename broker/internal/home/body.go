package home

import (
	"time"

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
