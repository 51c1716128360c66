package soap

import (
	"cmp"
	"strings"
	"sync"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// scanners has a pool for each way of reading.
var scanners = [...]sync.Pool{
	tolerant: {New: func() any { return xml.NewScanner(wellKnown()) }},
	strict:   {New: func() any { return xml.NewScanner(nil) }},
}

const tolerant, strict = 0, 1

// Read reads an envelope in one pass. Elements in the result alias doc, if it is in UTF-8,
// and messages with equal references may share them.
//
// The error is always a *wsn.Fault, fit to be sent back. The envelope is never
// nil: after an error it has no Body, but has the Version and as much of the
// Header as could be read, for Reply. A fault that was received is no error,
// but a Body.
func Read(doc []byte, contentType string, limits Limits) (*Envelope, error) {
	media := parseMediaType(contentType)
	env := &Envelope{Version: media.version()}
	doc, err := plain(doc, media, limits.Strict)
	if err != nil {
		return env, err
	}
	pool := &scanners[tolerant]
	if limits.Strict {
		pool = &scanners[strict]
	}
	scanner := pool.Get().(*xml.Scanner)
	defer pool.Put(scanner)
	defer scanner.Reset(nil, xml.Limits{})

	scanner.Reset(doc, limits.XML)
	r := reader{Scanner: scanner, doc: doc, limits: limits.withDefaults(), budget: namespaceBudget(len(doc)), env: env}
	body := r.envelope()
	if err := r.Finish(); err != nil {
		return env, unreadable(err)
	}
	if fault := cmp.Or(r.notUnderstood, r.fault); fault != nil {
		return env, fault
	}
	env.Body = body
	return env, nil
}

// plain returns a message as one XML document in UTF-8.
func plain(doc []byte, media mediaType, strict bool) (_ []byte, err error) {
	if media.name == multipartType {
		if doc, err = unpack(doc, media, strict); err != nil {
			return nil, wsn.Faultf("bad MTOM: %v", err)
		}
	} else if doc, err = toUTF8(doc, media.charset, strict); err != nil {
		return nil, unreadable(err)
	}
	return doc, nil
}

// EnvelopeIn returns the Envelope element of a message, with any MTOM attachments put back in it.
func EnvelopeIn(doc []byte, contentType string) ([]byte, error) {
	doc, err := plain(doc, parseMediaType(contentType), false)
	if err != nil {
		return nil, err
	}
	return xml.RootOfUTF8(doc)
}

func unreadable(err error) *wsn.Fault {
	return wsn.Faultf("bad XML: %v", err)
}

func (r *reader) envelope() (body Body) {
	if !r.Child(0) || !r.version() {
		return nil
	}
	start, space := r.offset(), r.env.Version.namespace()
	for range r.children {
		switch {
		case r.is(space, "Header"):
			if body != nil {
				r.tolerate(r.offset(), "", "the Header comes after the Body")
			}
			if r.headers(); r.limits.FromDevice && body == nil {
				r.fault, r.notUnderstood = nil, nil
			}
		case r.is(space, "Body") && body == nil:
			body = r.body()
		case r.is(space, "Body"):
			r.failf(r.offset(), "", "the Envelope has a second Body")
		}
	}
	if body == nil {
		r.failf(start, "", "the Envelope has no Body")
	}
	r.complete(body)
	return body
}

// version learns the version from the root element, if that is an envelope.
func (r *reader) version() bool {
	switch {
	case r.is(nsSOAP11, "Envelope"):
		r.env.Version = V11
	case r.is(nsSOAP12, "Envelope"):
		r.env.Version = V12
	default:
		r.failf(r.offset(), "", "the root element %.200s is not a SOAP 1.1 or 1.2 Envelope", r.name())
		r.fault.Code = wsn.VersionMismatch
		return false
	}
	return true
}

func (r *reader) body() (body Body) {
	start := r.offset()
	for range r.children {
		if body != nil {
			r.failf(r.offset(), "", "the Body holds more than one element")
			continue
		}
		r.env.Operation = operationName(r.Local())
		body = r.operation()
	}
	if h := r.env.Header.Reliable; body == nil && h != nil && h.Numbered == nil {
		body = &Empty{Asks: len(h.Asked) > 0, Grouped: h.Grouped}
		r.env.Operation = body.Operation()
	} else if body == nil {
		r.failf(start, "", "the Body holds no element")
	}
	return body
}

// operationName spares the commonest one an allocation.
func operationName(local []byte) string {
	if string(local) == "Notify" {
		return "Notify"
	}
	return string(local)
}

func (r *reader) operation() Body {
	if r.is(r.env.Version.namespace(), "Fault") {
		return r.soapFault()
	}
	if prefix := PrefixOf(string(r.Local())); prefix != "" && r.in(Prefixes[prefix]) {
		if body := r.knownOperation(); body != nil {
			return body
		}
	}
	if r.limits.ONVIF && r.in(ONVIFEvents) {
		if body := r.eventOperation(); body != nil {
			return body
		}
	}
	if r.limits.Reliable && r.in(nsRM) {
		switch strings.TrimSuffix(string(r.Local()), "Response") {
		case CreateSequence, CloseSequence, TerminateSequence:
			return r.sequenceCall()
		}
	}
	raw := &Raw{Name: r.name(), Place: xml.PlaceOf(r.doc, r.offset()).String()}
	raw.Payload = r.element()
	return raw
}

func (r *reader) knownOperation() Body {
	switch string(r.Local()) {
	case "Notify":
		return r.notify()
	case "Subscribe":
		return r.subscribe()
	case "SubscribeResponse":
		return r.subscribeResponse()
	case "Renew":
		return r.renew()
	case "RenewResponse":
		return r.renewResponse()
	case "GetCurrentMessage":
		return r.getCurrentMessage()
	case "GetCurrentMessageResponse":
		return r.getCurrentMessageResponse()
	case "CreatePullPoint":
		return r.createPullPoint()
	case "CreatePullPointResponse":
		return r.createPullPointResponse()
	case "GetMessages":
		return r.getMessages()
	case "GetMessagesResponse":
		return &GetMessagesResponse{Messages: r.notifications()}
	case "RegisterPublisher":
		return r.registerPublisher()
	case "SetTerminationTime":
		return r.setTerminationTime()
	case "GetResourceProperty", "GetMultipleResourceProperties", "GetResourcePropertyDocument", "QueryResourceProperties":
		return r.getProperties()
	}
	return emptyBodies[string(r.Local())]
}

var emptyBodies = map[string]Body{
	"Unsubscribe":                &Unsubscribe{},
	"UnsubscribeResponse":        &UnsubscribeResponse{},
	"PauseSubscription":          &PauseSubscription{},
	"PauseSubscriptionResponse":  &PauseSubscriptionResponse{},
	"ResumeSubscription":         &ResumeSubscription{},
	"ResumeSubscriptionResponse": &ResumeSubscriptionResponse{},
	"DestroyRegistration":        &DestroyRegistration{},
	"Destroy":                    &Destroy{},
	"DestroyPullPoint":           &DestroyPullPoint{},
	"DestroyPullPointResponse":   &DestroyPullPointResponse{},
}

// complete gives the body what the headers said about it.
func (r *reader) complete(body Body) {
	if r.env.Unreadable != nil { // so the labels no longer line up
		r.labels = nil
	}
	switch body := body.(type) {
	case *Notify:
		r.label(body.Messages)
	case *GetMessagesResponse:
		r.label(body.Messages)
	case *PullMessagesResponse:
		r.label(body.Messages)
	case *Raw:
		one := []Notification{body.Notification}
		r.label(one)
		body.Notification = one[0]
	case *Fault:
		if body.Kind = cmp.Or(r.sequenceFault, body.Kind); body.Code == wsn.MustUnderstand {
			body.Names = r.refusedHeaders
		}
	}
}
