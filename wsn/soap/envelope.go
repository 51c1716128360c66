// Package soap reads and writes the SOAP messages of WS-Notification, for the
// broker and the SDK alike. It is Belfry's own, and no part of the offered API.
//
// The codec is written by hand: the schemas map badly to structs, and
// encoding/xml loses the namespace declarations that a payload inherits.
package soap

import "github.com/belfry-mq/belfry/wsn"

// Version is a version of SOAP. The numbers are stored with subscriptions.
type Version uint8

// The versions of SOAP.
const (
	V11 Version = 1
	V12 Version = 2
)

// Envelope is a whole SOAP message.
type Envelope struct {
	Version Version
	Header  Header
	Body    Body
	// Operation is that of the Body, in an envelope that was read that far, even if it has a fault.
	Operation string
	// Unreadable says what was wrong with each message that has been left out, under Limits.FromDevice.
	Unreadable []error
}

// Header holds the SOAP headers that Belfry understands. An empty field is
// absent on the wire.
type Header struct {
	// Addressed says that a message which was read had a WS-Addressing header.
	Addressed bool
	// Of2004 says that those headers are in the namespace of the 2004 draft.
	Of2004 bool

	Action, MessageID, RelatesTo, To string
	ReplyTo, FaultTo                 *wsn.Endpoint
	// Parameters are the reference parameters of the endpoint that the message
	// is sent to. They are written, and not read.
	Parameters []wsn.Element
	Session    Session
	// Reliable is nil in a message that has no headers of reliable messaging.
	Reliable *Reliable
	Token    *UsernameToken
}

// Session numbers a publisher's requests, so that the broker can drop repeats.
type Session struct {
	ID     string
	Number uint64 // from 1
}
