package home

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/routing/filter"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/selector"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// newBody gives a message its id and its time, and returns it as it is stored.
func (h *Home) newBody(n *soap.Notification) *Body {
	body := &Body{
		Id: h.config.Random(16), PublishedAt: h.shard.Stamp(), Topic: string(n.Topic), Style: storeStyle(n.Style.Passed()),
		Payload: storeElement(n.Payload), Producer: StoreEndpoint(n.Producer), Properties: storeProperties(n.Properties),
	}
	// Another Belfry may have let it overtake. A later time would hide the messages that follow.
	if n.Via != "" && n.Published.Unix() > 0 && n.Published.Before(time.Unix(0, body.PublishedAt)) {
		body.PublishedAt, body.FirstPublishedAt = n.Published.UnixNano(), n.Published.UnixNano()
	}
	return body
}

func (x *Body) publishedMs() int64 { return x.PublishedAt / int64(time.Millisecond) }

func storeProperties(all selector.Properties) (stored []*Property) {
	for name, value := range all {
		p := &Property{Name: name}
		switch value := value.(type) {
		case string:
			p.Value = &Property_Text{value}
		case int64:
			p.Value = &Property_Integer{value}
		case float64:
			p.Value = &Property_Number{value}
		case bool:
			p.Value = &Property_Flag{value}
		}
		stored = append(stored, p)
	}
	return stored
}

func (x *Body) properties() (all selector.Properties) {
	if len(x.Properties) > 0 {
		all = make(selector.Properties, len(x.Properties))
	}
	for _, p := range x.Properties {
		switch value := p.Value.(type) {
		case *Property_Text:
			all[p.Name] = value.Text
		case *Property_Integer:
			all[p.Name] = value.Integer
		case *Property_Number:
			all[p.Name] = value.Number
		case *Property_Flag:
			all[p.Name] = value.Flag
		}
	}
	return all
}

// DecodeBody reads one as it is stored.
func DecodeBody(stored []byte) *Body {
	body := new(Body)
	store.Must(proto.Unmarshal(stored, body))
	return body
}

// filtered returns it as filters see it.
func (x *Body) filtered() *filter.Message {
	steps, _ := wsn.Topic(x.Topic).Steps() // as they were where it was published
	return &filter.Message{Topic: steps, Payload: x.Payload.element(), Properties: x.properties()}
}

// Notification returns it as it is sent, but for its class.
func (x *Body) Notification() (n soap.Notification) {
	n.ID, n.Topic, n.Style, n.Properties = soap.UUID([16]byte(x.Id)), wsn.Topic(x.Topic), x.Style.style(), x.properties()
	n.Payload, n.Producer, n.Subscription = x.Payload.element(), x.Producer.Endpoint(), x.Subscription.Endpoint()
	n.Via, n.Published = x.Via, time.Unix(0, cmp.Or(x.FirstPublishedAt, x.PublishedAt)).UTC()
	return n
}

func storeStyle(s topics.Style) *Style {
	return &Style{Dialect: uint32(s.Dialect), Prefix: s.Prefix, Space: s.Space, VendorPrefix: s.Vendor.Prefix, VendorSpace: s.Vendor.Space}
}

func (x *Style) style() topics.Style {
	vendor := topics.Binding{Prefix: x.GetVendorPrefix(), Space: x.GetVendorSpace()}
	return topics.Style{Dialect: topics.Dialect(x.GetDialect()), Prefix: x.GetPrefix(), Space: x.GetSpace(), Vendor: vendor}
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
