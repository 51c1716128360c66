package soap

import (
	"slices"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/xml"
)

func (r *reader) notify() *Notify {
	start := r.offset()
	messages := r.notifications()
	if len(messages) == 0 && !r.limits.FromDevice {
		r.failf(start, "", "the Notify holds no NotificationMessage")
	}
	return &Notify{Messages: messages}
}

func (r *reader) notifications() (list []Notification) {
	order := sequence{space: nsWSNT, names: []string{"NotificationMessage"}}
	if r.labels != nil {
		const usualLeast = 256 // bytes of a message
		list = slices.Grow(list, min(len(r.labels.list), (len(r.doc)-r.offset())/usualLeast))
	}
	var last opening
	for range r.children {
		if r.limits.FromDevice && string(r.Local()) != "NotificationMessage" {
			continue
		} else if order.next(r) != "" && r.room(len(list)+len(r.env.Unreadable), r.limits.Messages, "", "messages") {
			sound := r.fault == nil
			list = append(list, Notification{})
			if r.notification(&list[len(list)-1], &last); r.limits.FromDevice && sound && r.fault != nil {
				r.env.Unreadable = append(r.env.Unreadable, r.fault)
				list, last, r.fault = list[:len(list)-1], opening{}, nil
			}
		}
	}
	return list
}

// opening is a NotificationMessage up to its Message. Neighbours mostly have the same, which is then read once.
type opening struct {
	text                   []byte
	topic                  wsn.Topic
	style                  topics.Style
	subscription, producer *wsn.Endpoint
	// child is the place of its last in the sequence, and cost what it takes from the budget.
	child, cost int
}

var notificationChildren = []string{"SubscriptionReference", "Topic", "ProducerReference", "Message"}

func (r *reader) notification(n *Notification, last *opening) {
	start, budget, order := r.offset(), r.budget, sequence{space: nsWSNT, names: notificationChildren}
	if r.PassKnown(last.text) {
		n.Topic, n.Style, n.Subscription, n.Producer = last.topic, last.style, last.subscription, last.producer
		order.last = last.child
		r.spend(start, last.cost)
	}
	for range r.children {
		child := order.last
		switch name := order.next(r); {
		case name == "Message" && r.first(n.Payload.XML == nil, ""):
			*last = opening{r.doc[start:r.offset()], n.Topic, n.Style, n.Subscription, n.Producer, child, budget - r.budget}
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
