package soap

import (
	"fmt"
	"strconv"

	"github.com/belfry-mq/belfry/wsn"
)

func (r *reader) headers() {
	for range r.children {
		if !r.aimedHere() {
			continue
		}
		mandatory := r.flag(r.env.Version.namespace(), "mustUnderstand")
		if !r.header() && mandatory {
			r.failToUnderstand()
		}
	}
}

// aimedHere reports whether the current header is meant for the last receiver.
func (r *reader) aimedHere() bool {
	role := r.role()
	return role == "" || role == Next
}

// role returns that of the current header: Next in either version, and "" for the last receiver.
func (r *reader) role() string {
	if r.env.Version == V11 {
		if actor := trim(r.attr(nsSOAP11, "actor")); actor != "http://schemas.xmlsoap.org/soap/actor/next" {
			return actor
		}
		return Next
	}
	if role := trim(r.attr(nsSOAP12, "role")); role != nsSOAP12+"/role/ultimateReceiver" {
		return role
	}
	return ""
}

func (r *reader) failToUnderstand() {
	if r.notUnderstood == nil {
		r.notUnderstood = r.faultAt(r.offset(), "", fmt.Sprintf("the mandatory header %.200s is not understood", r.name()))
		r.notUnderstood.Code = wsn.MustUnderstand
	}
	r.list(r.notUnderstood)
}

// header reads the current header, and reports whether it was understood.
func (r *reader) header() bool {
	switch {
	case r.in(nsWSA):
		r.env.Header.Addressed = true
		return r.addressingHeader(&r.env.Header)
	case r.in(nsWSA2004) && !r.limits.Strict:
		h := &r.env.Header
		h.Addressed, h.Of2004 = true, h.Of2004 || !h.Addressed
		return r.addressingHeader(h)
	case r.is(nsSecurity, "Security"):
		return r.security()
	case r.is(nsBelfry, "Session"):
		r.session()
	case r.is(nsBelfry, "Messages"):
		r.messagesHeader()
	case r.is(nsBelfry, "Lost"):
		r.lostHeader()
	case r.is(nsSOAP12, "NotUnderstood"):
		r.refusedHeaders = addName(r.refusedHeaders, r.resolve(trim(r.attr("", "qname"))))
	default:
		return r.reliableHeader()
	}
	return true
}

func (r *reader) addressingHeader(h *Header) bool {
	switch string(r.Local()) {
	case "Action":
		r.uriHeader(&h.Action)
	case "MessageID":
		r.uriHeader(&h.MessageID)
	case "To":
		r.uriHeader(&h.To)
	case "RelatesTo":
		if relation := trim(r.attr("", "RelationshipType")); relation == "" || relation == nsWSA+"/reply" {
			r.uriHeader(&h.RelatesTo)
		}
	case "ReplyTo":
		r.endpointHeader(&h.ReplyTo)
	case "FaultTo":
		r.endpointHeader(&h.FaultTo)
	case "From": // asks nothing of the receiver
	default:
		return false
	}
	return true
}

func (r *reader) uriHeader(field *string) {
	switch start, name, text := r.offset(), r.Local(), r.text(); *field {
	case "":
		*field = text
	case text:
		r.tolerate(start, wsn.InvalidAddressingHeader, "the header "+string(name)+" is repeated")
	default:
		r.failf(start, wsn.InvalidAddressingHeader, "the header %s is repeated with another value", name)
	}
}

func (r *reader) endpointHeader(field **wsn.Endpoint) {
	if r.first(*field == nil, wsn.InvalidAddressingHeader) {
		*field = r.endpoint(wsn.InvalidAddressingHeader)
	}
}

// first fails unless the current element is the first of its name.
func (r *reader) first(isFirst bool, kind wsn.FaultKind) bool {
	if !isFirst {
		r.failf(r.offset(), kind, "the element %s is repeated", r.Local())
	}
	return isFirst
}

func (r *reader) session() {
	if !r.first(r.env.Header.Session.ID == "", "") {
		return
	}
	id := r.identifier(trim(r.attr("", "id")), "", "session id")
	number, err := strconv.ParseUint(trim(r.attr("", "number")), 10, 64)
	if id == "" || number == 0 || err != nil {
		r.failf(r.offset(), "", "a Session header needs an id, and a number from 1 up")
		return
	}
	r.env.Header.Session = Session{ID: id, Number: number}
}
