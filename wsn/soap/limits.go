package soap

import (
	"cmp"

	"github.com/belfry-mq/belfry/wsn/xml"
)

// Limits bounds what Read accepts. A zero field means its default.
type Limits struct {
	XML xml.Limits
	// Expression is the most bytes in a topic expression. The default is 4096.
	Expression int
	// Messages is the most messages in one envelope, and the most settlements.
	// The default is 10,000.
	Messages int
	// Strict refuses the departures from the standards that are otherwise tolerated.
	Strict bool
	// SignsIn says that the reader checks a UsernameToken, and so understands its header.
	SignsIn bool
	// Reliable says that it understands WS-ReliableMessaging and WS-Reliability.
	Reliable bool
	// ONVIF says that it knows the operations of that event service.
	ONVIF bool
	// FromDevice is for what cannot be refused, since it will not come again. The reader makes the best
	// of it, and leaves out a message that it cannot read.
	FromDevice bool
}

func (l Limits) withDefaults() Limits {
	l.Expression, l.Messages = cmp.Or(l.Expression, 4096), cmp.Or(l.Messages, 10_000)
	return l
}

const (
	maxFilters          = 16 // expressions in one Filter
	maxRegisteredTopics = 256
	maxPropertyNames    = 32
	maxEndpointElements = 64  // reference parameters, and as many of metadata
	maxIdentifierBytes  = 256 // names, ids, keys, receivers and receipts
	maxFaultNames       = 16  // any more are left out
)

// namespaceBudget bounds the bytes of namespaces that are copied out of a
// document. One declaration goes with every element and topic under it, so a
// small request could otherwise become gigabytes once stored or sent on.
func namespaceBudget(docBytes int) int { return 4<<20 + 8*docBytes }
