package soap

import (
	"slices"
	"strconv"

	"github.com/belfry-mq/belfry/wsn/xsd"
)

const (
	bindRM          = ` xmlns:wsrm="` + nsRM + `"`
	bindReliability = ` xmlns:wsrm="` + nsReliability + `"`
	mandatory       = ` s:mustUnderstand="1"`
)

func decimal(n uint64) string { return strconv.FormatUint(n, 10) }

func (w *writer) reliable(h *Reliable, body Body) {
	if h == nil {
		return
	} else if h.Grouped {
		w.groupHeaders(h)
		return
	}
	if n := h.Numbered; n != nil {
		w.markup("<wsrm:Sequence" + bindRM + mandatory + ">")
		w.leaf("wsrm:Identifier", "", n.ID)
		w.markup("<wsrm:MessageNumber>", decimal(n.Number), "</wsrm:MessageNumber></wsrm:Sequence>")
	}
	for _, id := range h.Asked {
		w.markup("<wsrm:AckRequested" + bindRM + ">")
		w.leaf("wsrm:Identifier", "", id)
		w.markup("</wsrm:AckRequested>")
	}
	for _, a := range h.Acks {
		w.ack(a)
	}
	if f, ok := body.(*Fault); ok && coded[f.Kind].space == nsRM {
		if w.sequence = h.About; w.version == V11 && h.About != "" { // which keeps its detail for faults about the body
			w.markup("<wsrm:SequenceFault"+bindRM+"><wsrm:FaultCode>wsrm:", string(f.Kind), "</wsrm:FaultCode><wsrm:Detail>")
			w.leaf("wsrm:Identifier", "", h.About)
			w.markup("</wsrm:Detail></wsrm:SequenceFault>")
		}
	}
}

func (w *writer) ack(a Ack) {
	w.markup("<wsrm:SequenceAcknowledgement" + bindRM + ">")
	w.leaf("wsrm:Identifier", "", a.ID)
	for _, n := range a.Nacks {
		w.leaf("wsrm:Nack", "", decimal(n))
	}
	if len(a.Nacks) == 0 {
		for _, r := range a.Ranges {
			w.markup(`<wsrm:AcknowledgementRange Lower="`, decimal(r.From), `" Upper="`, decimal(r.To), `"/>`)
		}
		w.flag("wsrm:None", len(a.Ranges) == 0)
		w.flag("wsrm:Final", a.Final)
	}
	w.markup("</wsrm:SequenceAcknowledgement>")
}

// flag appends an empty element, if it is set.
func (w *writer) flag(name string, set bool) {
	if set {
		w.markup("<", name, "/>")
	}
}

func (w *writer) sequenceCall(c *SequenceCall) {
	w.markup("<wsrm:", c.Name, bindRM+">")
	w.optional("wsrm:Identifier", "", c.ID)
	if c.Name == CreateSequence {
		w.endpoint("wsrm:AcksTo", c.AcksTo)
	}
	if c.Expires > 0 {
		w.leaf("wsrm:Expires", "", xsd.DurationOf(c.Expires).String())
	}
	if c.Last > 0 {
		w.leaf("wsrm:LastMsgNumber", "", decimal(c.Last))
	}
	if c.Name == CreateSequence+"Response" {
		if w.leaf("wsrm:IncompleteSequenceBehavior", "", "NoDiscard"); c.AcksTo != nil {
			w.markup("<wsrm:Accept>")
			w.endpoint("wsrm:AcksTo", c.AcksTo)
			w.markup("</wsrm:Accept>")
		}
	}
	w.markup("</wsrm:", c.Name, ">")
}

func (w *writer) groupHeaders(h *Reliable) {
	if h.Numbered != nil {
		w.groupRequest(h.Numbered, h.ReplyTo)
	}
	if len(h.Asked) > 0 {
		w.markup("<wsrm:PollRequest" + bindReliability + mandatory + ">")
		for _, id := range h.Asked {
			w.markup("<wsrm:RefToMessageIds")
			w.attr("groupId", id)
			w.markup("/>")
		}
		w.bareURI(h.ReplyTo)
		w.markup("</wsrm:PollRequest>")
	}
	if acks := slices.DeleteFunc(slices.Clone(h.Acks), func(a Ack) bool { return len(a.Ranges) == 0 }); len(acks) > 0 {
		w.markup("<wsrm:Response" + bindReliability + mandatory + ">")
		for _, a := range acks {
			w.groupReply(a)
		}
		w.markup("</wsrm:Response>")
	}
}

func (w *writer) bareURI(address string) {
	if address != "" {
		w.markup("<wsrm:ReplyTo>")
		w.leaf("wsrm:BareURI", "", address)
		w.markup("</wsrm:ReplyTo>")
	}
}

func (w *writer) groupRequest(n *Numbered, replyTo string) {
	w.markup("<wsrm:Request" + bindReliability + mandatory + "><wsrm:MessageId")
	w.attr("groupId", n.ID)
	if w.markup(">"); !n.Single {
		if w.markup(`<wsrm:SequenceNum number="`, decimal(n.Number), `"`); n.Last {
			w.attr("last", "true")
		}
		if !n.GroupExpires.IsZero() {
			w.attr("groupExpiryTime", xsd.FormatDateTime(n.GroupExpires))
		} else if n.MaxIdle > 0 {
			w.attr("groupMaxIdleDuration", xsd.DurationOf(n.MaxIdle).String())
		}
		w.markup("/>")
	}
	w.markup("</wsrm:MessageId><wsrm:ExpiryTime>", xsd.FormatDateTime(n.Expires), "</wsrm:ExpiryTime><wsrm:ReplyPattern>")
	w.leaf("wsrm:Value", "", string(n.Pattern))
	w.bareURI(replyTo)
	w.markup("</wsrm:ReplyPattern><wsrm:AckRequested/>")
	w.flag("wsrm:DuplicateElimination", n.Unique)
	w.flag("wsrm:MessageOrder", n.Ordered)
	w.markup("</wsrm:Request>")
}

func (w *writer) groupReply(a Ack) {
	fault := ""
	if a.Fault != "" {
		fault = ` fault="wsrm:` + string(a.Fault) + `"`
	}
	if a.Single {
		w.markup("<wsrm:NonSequenceReply")
		w.attr("groupId", a.ID)
		w.markup(fault, "/>")
		return
	}
	w.markup("<wsrm:SequenceReplies")
	w.attr("groupId", a.ID)
	w.markup(">")
	for _, r := range a.Ranges {
		w.markup(`<wsrm:ReplyRange from="`, decimal(r.From), `" to="`, decimal(r.To), `"`, fault, "/>")
	}
	w.markup("</wsrm:SequenceReplies>")
}
