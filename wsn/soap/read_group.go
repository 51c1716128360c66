package soap

import (
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

// groupHeader reads one of WS-Reliability, and reports whether it is known.
func (r *reader) groupHeader(h *Reliable) bool {
	switch name := string(r.Local()); {
	case name == "Request" && r.first(h.Numbered == nil, InvalidRequest):
		r.groupRequest(h)
	case name == "PollRequest":
		r.poll(h)
	case name == "Response":
		r.groupReplies(h)
	default:
		return false
	}
	return true
}

func (r *reader) groupID(kind wsn.FaultKind) string {
	id := r.identifier(trim(r.attr("", "groupId")), kind, "groupId")
	if id == "" {
		r.failf(r.offset(), kind, "the %s has no groupId", r.Local())
	}
	return id
}

func (r *reader) groupRequest(h *Reliable) {
	start, n, acknowledged := r.offset(), &Numbered{Single: true}, false
	for range r.children {
		switch {
		case r.is(nsReliability, "MessageId"):
			r.messageID(n)
		case r.is(nsReliability, "ExpiryTime"):
			n.Expires = r.expiry(r.text(), InvalidExpiryTime)
		case r.is(nsReliability, "ReplyPattern"):
			for range r.children {
				if r.is(nsReliability, "Value") {
					n.Pattern = Pattern(r.text())
				} else if r.is(nsReliability, "ReplyTo") {
					h.ReplyTo = r.bareURI()
				}
			}
		case r.is(nsReliability, "AckRequested"):
			acknowledged = true
		case r.is(nsReliability, "DuplicateElimination"):
			n.Unique = true
		case r.is(nsReliability, "MessageOrder"):
			n.Ordered = true
		}
	}
	switch h.Numbered = n; {
	case n.ID == "":
		r.failf(start, InvalidMessageID, "the Request has no MessageId")
	case n.Expires.IsZero():
		r.failf(start, InvalidExpiryTime, "the Request has no ExpiryTime")
	case n.Pattern != InResponse && n.Pattern != OnCallback && n.Pattern != OnPoll:
		r.failf(start, InvalidReplyPattern, "the ReplyPattern is %.40q, and none of Response, Callback and Poll,", n.Pattern)
	case n.Pattern == OnCallback && h.ReplyTo == "":
		r.failf(start, InvalidReplyPattern, "the ReplyPattern Callback has no ReplyTo with a BareURI")
	case n.Ordered && (n.Single || !n.Unique || !acknowledged):
		r.failf(start, InvalidRequest, "MessageOrder needs a SequenceNum, AckRequested and DuplicateElimination")
	case !n.GroupExpires.IsZero() && n.MaxIdle > 0:
		r.failf(start, InvalidMessageParameters, "a group has a groupExpiryTime or a groupMaxIdleDuration, and not both,")
	case !n.GroupExpires.IsZero() && n.Expires.After(n.GroupExpires):
		r.failf(start, InvalidExpiryTime, "the ExpiryTime is after the groupExpiryTime")
	}
}

func (r *reader) messageID(n *Numbered) {
	n.ID = r.groupID(InvalidMessageID)
	for range r.children {
		if !r.is(nsReliability, "SequenceNum") {
			continue
		}
		n.Single, n.Number, n.Last = false, r.number(r.attr("", "number"), InvalidMessageID), r.flag("", "last")
		if text := trim(r.attr("", "groupExpiryTime")); text != "" {
			n.GroupExpires = r.expiry(text, InvalidMessageParameters)
		}
		if text := trim(r.attr("", "groupMaxIdleDuration")); text != "" {
			n.MaxIdle = r.periodIn(r.offset(), "groupMaxIdleDuration", text, InvalidMessageParameters)
		}
	}
}

func (r *reader) expiry(text string, kind wsn.FaultKind) time.Time {
	t, err := xsd.ParseDateTime(text)
	if err != nil {
		r.failf(r.offset(), kind, "%.60q is not a time such as 2027-01-31T08:00:00Z,", text)
	}
	return t
}

func (r *reader) bareURI() (address string) {
	for range r.children {
		if r.is(nsReliability, "BareURI") {
			address = r.text()
		}
	}
	return address
}

// poll passes over the numbers that are asked about, since the reply has all.
func (r *reader) poll(h *Reliable) {
	start := r.offset()
	for range r.children {
		if r.is(nsReliability, "ReplyTo") {
			h.ReplyTo = r.bareURI()
		} else if r.is(nsReliability, "RefToMessageIds") && r.room(len(h.Asked), maxSequences, InvalidPollRequest, "groups") {
			h.Asked = append(h.Asked, r.groupID(InvalidPollRequest))
		}
	}
	if len(h.Asked) == 0 {
		r.failf(start, InvalidPollRequest, "the PollRequest has no RefToMessageIds")
	}
}

// groupReplies makes an Ack of each range, since each may have a fault of its own.
func (r *reader) groupReplies(h *Reliable) {
	add := func(a Ack) {
		if text := trim(r.attr("", "fault")); text != "" {
			a.Fault = wsn.FaultKind(r.resolve(text).Local)
		}
		if r.room(len(h.Acks), maxRanges, "", "ranges") {
			h.Acks = append(h.Acks, a)
		}
	}
	for range r.children {
		if r.is(nsReliability, "NonSequenceReply") {
			add(Ack{ID: r.groupID(""), Single: true, Ranges: Ranges{{}}})
		} else if r.is(nsReliability, "SequenceReplies") {
			id := r.groupID("")
			for range r.children {
				if r.is(nsReliability, "ReplyRange") {
					add(Ack{ID: id, Ranges: Ranges{{r.number(r.attr("", "from"), ""), r.number(r.attr("", "to"), "")}}})
				}
			}
		}
	}
}
