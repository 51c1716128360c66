package soap

import (
	"cmp"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/wsn"
)

// WS-ReliableMessaging has sequences, and WS-Reliability groups. One set of types serves both.
const (
	nsRM          = oasis + "/ws-rx/wsrm/200702"
	nsReliability = oasis + "/wsrm/2004/06/ws-reliability-1.1.xsd"
)

// Reliable is the headers of either protocol.
type Reliable struct {
	// Grouped says that they are those of WS-Reliability.
	Grouped  bool
	Numbered *Numbered
	// Asked has the ids for which an acknowledgement is wanted.
	Asked []string
	Acks  []Ack
	// ReplyTo is that of a group's message or of a poll.
	ReplyTo string
	// About is the sequence that a fault is about. It is written, and not read.
	About string
}

// Numbered is a message's place in a sequence or a group.
type Numbered struct {
	ID     string
	Number uint64

	// The rest is WS-Reliability's. A Single message is a group by itself, and has no number.
	Single, Last          bool
	Unique, Ordered       bool
	Pattern               Pattern
	Expires, GroupExpires time.Time
	MaxIdle               time.Duration
}

// Pattern is how the sender of a group learns what has arrived.
type Pattern string

// The reply patterns.
const (
	InResponse Pattern = "Response"
	OnCallback Pattern = "Callback"
	OnPoll     Pattern = "Poll"
)

// Ack says what has arrived of a sequence or a group.
type Ack struct {
	ID     string
	Ranges Ranges
	// Nacks are numbers that are missing. They are written in place of Ranges.
	Nacks []uint64
	// Final says that a sequence takes no more.
	Final bool
	// Single is as in Numbered, and its one message has the number 0.
	Single bool
	// Fault is what the messages of Ranges have met in a group. If it is set, they have not arrived.
	Fault wsn.FaultKind
}

// Range is the numbers from one to another, both included.
type Range struct{ From, To uint64 }

// Ranges is a set of numbers.
type Ranges []Range

// Has reports whether a number is in the set.
func (rs Ranges) Has(n uint64) bool {
	return slices.ContainsFunc(rs, func(r Range) bool { return r.From <= n && n <= r.To })
}

// With returns the union of the set and more, sorted and in as few ranges as can be.
func (rs Ranges) With(more ...Range) (union Ranges) {
	all := slices.Concat(rs, more)
	slices.SortFunc(all, func(a, b Range) int { return cmp.Compare(a.From, b.From) })
	for _, r := range all {
		if last := len(union) - 1; last >= 0 && (r.From <= union[last].To || r.From-1 == union[last].To) {
			union[last].To = max(union[last].To, r.To)
		} else {
			union = append(union, r)
		}
	}
	return union
}

// SequenceCall is a request or a response of WS-ReliableMessaging itself.
type SequenceCall struct {
	// Name is that of its element.
	Name string
	ID   string
	// Last is the highest number that has been sent, or 0.
	Last uint64
	// AcksTo is in a CreateSequence, and in a response that accepts its offer.
	AcksTo  *wsn.Endpoint
	Offers  bool
	Expires time.Duration
}

// The names of those requests.
const (
	CreateSequence    = "CreateSequence"
	CloseSequence     = "CloseSequence"
	TerminateSequence = "TerminateSequence"
)

// Operation implements Body.
func (c *SequenceCall) Operation() string { return c.Name }

// Empty is the body of a message that is sent for its Reliable headers.
type Empty struct {
	// Asks says that it asks for an acknowledgement, and is none itself.
	Asks, Grouped bool
}

// Operation implements Body.
func (e *Empty) Operation() string {
	switch {
	case e.Grouped && e.Asks:
		return "PollRequest"
	case e.Grouped:
		return "Reply"
	case e.Asks:
		return "AckRequested"
	}
	return "SequenceAcknowledgement"
}

// The faults of WS-ReliableMessaging.
const (
	UnknownSequence       wsn.FaultKind = "UnknownSequence"
	SequenceClosed        wsn.FaultKind = "SequenceClosed"
	SequenceTerminated    wsn.FaultKind = "SequenceTerminated"
	MessageNumberRollover wsn.FaultKind = "MessageNumberRollover"
	CreateSequenceRefused wsn.FaultKind = "CreateSequenceRefused"
)

// The faults of WS-Reliability.
const (
	InvalidRequest             wsn.FaultKind = "InvalidRequest"
	InvalidPollRequest         wsn.FaultKind = "InvalidPollRequest"
	InvalidMessageID           wsn.FaultKind = "InvalidMessageId"
	InvalidMessageParameters   wsn.FaultKind = "InvalidMessageParameters"
	InvalidExpiryTime          wsn.FaultKind = "InvalidExpiryTime"
	InvalidReplyPattern        wsn.FaultKind = "InvalidReplyPattern"
	GroupAborted               wsn.FaultKind = "GroupAborted"
	PermanentProcessingFailure wsn.FaultKind = "PermanentProcessingFailure"
	MessageProcessingFailure   wsn.FaultKind = "MessageProcessingFailure"
)

// GroupFault returns what WS-Reliability calls a fault.
func GroupFault(f *wsn.Fault) wsn.FaultKind {
	switch {
	case coded[f.Kind].space == nsReliability:
		return f.Kind
	case f.Code == wsn.Receiver:
		return MessageProcessingFailure
	}
	return PermanentProcessingFailure
}

// AboutSequence reports whether a fault is one of either protocol.
func AboutSequence(f *wsn.Fault) bool {
	return coded[f.Kind].space == nsRM || coded[f.Kind].space == nsReliability
}
