package soap

import (
	"strings"

	"github.com/belfry-mq/belfry/wsn/xsd"
)

// Append appends the envelope to dst, in UTF-8. Elements are trusted to be
// well-formed, and payloads go out byte for byte.
func (e *Envelope) Append(dst []byte) []byte {
	w := writer{buf: dst, version: e.Version}
	w.markup(`<s:Envelope xmlns:s="`, e.Version.namespace(), `" xmlns:wsa="`+nsWSA+`" xmlns:wsnt="`+nsWSNT+`">`)
	w.headers(&e.Header, e.Body)
	if raw, ok := e.Body.(*Raw); ok {
		w.enclose("s", "Body", "", raw.Payload)
	} else {
		w.markup("<s:Body>")
		w.body(e.Body)
		w.markup("</s:Body>")
	}
	w.markup("</s:Envelope>")
	return w.buf
}

// Bytes returns the envelope in a buffer of its own.
func (e *Envelope) Bytes() []byte { return e.Append(make([]byte, 0, e.Size())) }

// Size estimates what Append adds, to spare a batch from being copied as it grows.
func (e *Envelope) Size() int {
	const frame, perMessage = 1024, 512
	size, messages := frame, messagesIn(e.Body)
	for i := range messages {
		size += perMessage + len(messages[i].Payload.XML)
	}
	return size
}

func messagesIn(body Body) []Notification {
	switch body := body.(type) {
	case *Notify:
		return body.Messages
	case *GetMessagesResponse:
		return body.Messages
	case *PullMessagesResponse:
		return body.Messages
	}
	return nil
}

func (w *writer) body(body Body) {
	switch body := body.(type) {
	case *Fault:
		w.limits = body.Limits
		w.fault(body.Fault)
	case *Empty:
	case *SequenceCall:
		w.sequenceCall(body)
	case *GetCurrentMessageResponse:
		w.enclose("wsnt", body.Operation(), "", body.Payload)
	case *CreatePullPointSubscription, *CreatePullPointSubscriptionResponse, *PullMessages, *PullMessagesResponse,
		*SetSynchronizationPoint, *SetSynchronizationPointResponse:
		w.eventOperation(body)
	default:
		prefix := PrefixOf(body.Operation())
		w.markup("<", prefix, ":", body.Operation(), w.binding(prefix))
		switch body.(type) {
		case *GetMessages:
			w.markup(bindBelfry) // once, for what may be thousands of settlements
		case *PropertiesResponse:
			w.markup(bindProperties)
		}
		w.markup(">")
		w.content(body)
		w.markup("</", prefix, ":", body.Operation(), ">")
	}
}

func (w *writer) content(body Body) {
	switch body := body.(type) {
	case *Notify:
		w.notifications(body.Messages)
	case *Subscribe:
		w.subscribe(body)
	case *SubscribeResponse:
		w.endpoint("wsnt:SubscriptionReference", &body.Subscription)
		w.currentTime(body.CurrentTime)
		w.end("wsnt:TerminationTime", Termination{At: body.TerminationTime})
		w.optional("belfry:Unreached", bindBelfry, strings.Join(body.Unreached, " "))
	case *Renew:
		w.end("wsnt:TerminationTime", body.Termination)
	case *RenewResponse:
		w.end("wsnt:TerminationTime", Termination{At: body.TerminationTime})
		w.currentTime(body.CurrentTime)
		w.optional("belfry:Unreached", bindBelfry, strings.Join(body.Unreached, " "))
	case *GetCurrentMessage:
		w.getCurrentMessage(body)
	case *CreatePullPoint:
		w.createPullPoint(body)
	case *CreatePullPointResponse:
		w.endpoint("wsnt:PullPoint", &body.PullPoint)
	case *GetMessages:
		w.getMessages(body)
	case *GetMessagesResponse:
		w.notifications(body.Messages)
	case *RegisterPublisherResponse:
		w.endpoint("wsn-br:PublisherRegistrationReference", &body.Registration)
		w.endpoint("wsn-br:ConsumerReference", &body.Consumer)
	case *SetTerminationTimeResponse:
		w.end("wsrf-rl:NewTerminationTime", Termination{At: body.TerminationTime})
		w.leaf("wsrf-rl:CurrentTime", "", xsd.FormatDateTime(body.CurrentTime))
	case *PropertiesResponse:
		w.buf = append(w.buf, body.content...)
	}
}
