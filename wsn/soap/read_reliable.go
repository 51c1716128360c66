package soap

import (
	"errors"
	"math"
	"strconv"

	"github.com/belfry-mq/belfry/wsn"
)

// These bound the sequences that one envelope asks about or acknowledges, and the ranges of each.
const maxSequences, maxRanges = 64, 4096

// reliableHeader reads the current header, and reports whether it is one of either protocol.
func (r *reader) reliableHeader() bool {
	grouped := r.in(nsReliability)
	if !r.limits.Reliable || !grouped && !r.in(nsRM) {
		return false
	}
	h := r.env.Header.Reliable
	if h == nil {
		h = &Reliable{Grouped: grouped}
		r.env.Header.Reliable = h
	}
	switch name := string(r.Local()); {
	case h.Grouped != grouped:
		r.failf(r.offset(), "", "the headers of WS-ReliableMessaging and WS-Reliability are mixed")
	case !r.room(len(h.Asked)+len(h.Acks), maxSequences, "", "sequences"):
	case grouped:
		return r.groupHeader(h)
	case name == "Sequence" && r.first(h.Numbered == nil, ""):
		h.Numbered = r.numbered()
	case name == "AckRequested":
		h.Asked = append(h.Asked, r.sequenceCall().ID)
	case name == "SequenceAcknowledgement":
		h.Acks = append(h.Acks, r.ack())
	case name == "SequenceFault":
		for range r.children {
			if r.is(nsRM, "FaultCode") {
				r.sequenceFault = kindOfCode(r.resolve(r.text()))
			}
		}
	default:
		return false
	}
	return true
}

func (r *reader) number(text string, kind wsn.FaultKind) uint64 {
	n, err := strconv.ParseUint(trim(text), 10, 64)
	if errors.Is(err, strconv.ErrRange) && kind == "" {
		return math.MaxUint64 // which has rolled over
	} else if err != nil {
		r.failf(r.offset(), kind, "%.40q is not a message number,", text)
	}
	return n
}

func (r *reader) numbered() *Numbered {
	start, n := r.offset(), new(Numbered)
	for range r.children {
		if r.is(nsRM, "Identifier") {
			n.ID = r.identifier(r.text(), "", "sequence's Identifier")
		} else if r.is(nsRM, "MessageNumber") {
			n.Number = r.number(r.text(), "")
		}
	}
	if n.ID == "" || n.Number == 0 {
		r.failf(start, "", "a Sequence header needs an Identifier, and a MessageNumber from 1 up")
	}
	return n
}

func (r *reader) ack() (a Ack) {
	for range r.children {
		switch {
		case !r.room(len(a.Ranges)+len(a.Nacks), maxRanges, "", "ranges"):
		case r.is(nsRM, "Identifier"):
			a.ID = r.text()
		case r.is(nsRM, "AcknowledgementRange"):
			a.Ranges = append(a.Ranges, Range{r.number(r.attr("", "Lower"), ""), r.number(r.attr("", "Upper"), "")})
		case r.is(nsRM, "Nack"):
			a.Nacks = append(a.Nacks, r.number(r.text(), ""))
		case r.is(nsRM, "Final"):
			a.Final = true
		}
	}
	return a
}

func (r *reader) sequenceCall() *SequenceCall {
	start, c := r.offset(), &SequenceCall{Name: string(r.Local())}
	for range r.children {
		switch {
		case r.is(nsRM, "Identifier"):
			c.ID = r.identifier(r.text(), "", "sequence's Identifier")
		case r.is(nsRM, "LastMsgNumber"):
			c.Last = r.number(r.text(), "")
		case r.is(nsRM, "AcksTo"):
			c.AcksTo = r.endpoint(CreateSequenceRefused)
		case r.is(nsRM, "Expires"):
			c.Expires = r.period(CreateSequenceRefused)
		case r.is(nsRM, "Offer"):
			c.Offers = true
		}
	}
	if c.Name == CreateSequence && c.AcksTo == nil {
		r.failf(start, CreateSequenceRefused, "the CreateSequence has no AcksTo")
	} else if c.Name != CreateSequence && c.ID == "" {
		r.failf(start, "", "the %.40s has no Identifier", c.Name)
	}
	return c
}
