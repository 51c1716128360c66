package soap

import (
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
)

func (r *reader) notify() *Notify {
	start := r.offset()
	messages := r.notifications()
	if len(messages) == 0 {
		r.failf(start, "", "the Notify holds no NotificationMessage")
	}
	return &Notify{Messages: messages}
}

func (r *reader) notifications() (list []Notification) {
	order := sequence{space: nsWSNT, names: []string{"NotificationMessage"}}
	for range r.children {
		if order.next(r) != "" && r.room(len(list), r.limits.Messages, "", "messages") {
			list = append(list, r.notification())
		}
	}
	return list
}

var notificationChildren = []string{"SubscriptionReference", "Topic", "ProducerReference", "Message"}

func (r *reader) notification() (n Notification) {
	start, order := r.offset(), sequence{space: nsWSNT, names: notificationChildren}
	for range r.children {
		switch name := order.next(r); {
		case name == "Message" && r.first(n.Payload.XML == nil, ""):
			n.Payload = r.payload()
		case name == "Topic" && r.first(n.Topic == "", wsn.MultipleTopicsSpecified):
			n.Topic, n.Style = r.topic(true)
		case name == "SubscriptionReference":
			n.Subscription = r.endpoint("")
		case name == "ProducerReference":
			n.Producer = r.endpoint("")
		}
	}
	if n.Payload.XML == nil {
		r.failf(start, "", "the NotificationMessage has no Message")
	}
	return n
}

// payload reads a Message. Anything beside its one element would be lost, and so is refused.
func (r *reader) payload() (payload wsn.Element) {
	const rule = "a Message must hold exactly one element, but this has "
	for start := r.offset(); ; {
		switch r.Next() {
		case xml.Start:
			if payload.XML != nil {
				r.failf(r.offset(), "", rule+"a second")
				r.Skip()
				continue
			}
			payload = r.element()
		case xml.Text:
			if !r.blank() {
				r.failf(r.offset(), "", rule+"bare text")
			}
		case xml.End, xml.Done:
			if payload.XML == nil {
				r.failf(start, "", rule+"none")
			}
			return payload
		}
	}
}

func (r *reader) blank() bool {
	return trim(string(r.AppendValue(make([]byte, 0, 32)))) == ""
}

func (r *reader) getCurrentMessage() *GetCurrentMessage {
	start, get := r.offset(), new(GetCurrentMessage)
	for range r.children {
		if r.is(nsWSNT, "Topic") && r.first(get.Topic == "", wsn.MultipleTopicsSpecified) {
			get.Topic, _ = r.topic(false)
		}
	}
	if get.Topic == "" {
		r.failf(start, wsn.InvalidTopicExpression, "the GetCurrentMessage has no Topic")
	}
	return get
}

func (r *reader) getCurrentMessageResponse() *GetCurrentMessageResponse {
	response := new(GetCurrentMessageResponse)
	if r.Child(r.Depth()) {
		response.Payload = r.element()
	}
	return response
}
