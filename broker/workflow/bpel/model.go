// Package bpel reads and checks a WS-BPEL 2.0 process, with the WSDL that it imports.
// It is Belfry's own, and no part of the offered API.
//
// Stored instances name activities and slots by their numbers, so the order in which they are numbered must stay.
package bpel

import "github.com/belfry-mq/belfry/wsn"

// Namespace is that of executable processes, and of the standard faults.
const Namespace = "http://docs.oasis-open.org/wsbpel/2.0/process/executable"

// Process is one that is valid, and uses nothing that is not supported. It never changes.
type Process struct {
	Name string
	// Root is the process as a scope.
	Root *Activity
	// These go by their IDs.
	Activities []*Activity
	Slots      []*Slot
	// Partners has the links that have a partnerRole.
	Partners []*PartnerLink
	// Inbound has the activities that take a message.
	Inbound []*Activity

	namespaces *scope
	defs       *definitions
}

// Kind is the name of an activity's element. Handlers and branches count as activities too.
type Kind string

// The kinds.
const (
	Assign      Kind = "assign"
	Empty       Kind = "empty"
	Exit        Kind = "exit"
	Throw       Kind = "throw"
	Rethrow     Kind = "rethrow"
	Compensate  Kind = "compensate"
	Wait        Kind = "wait"
	Invoke      Kind = "invoke"
	Receive     Kind = "receive"
	Reply       Kind = "reply"
	Sequence    Kind = "sequence"
	Flow        Kind = "flow"
	If          Kind = "if"
	While       Kind = "while"
	RepeatUntil Kind = "repeatUntil"
	ForEach     Kind = "forEach"
	Pick        Kind = "pick"
	Scope       Kind = "scope"

	OnMessage    Kind = "onMessage"
	OnEvent      Kind = "onEvent"
	OnAlarm      Kind = "onAlarm"
	Catch        Kind = "catch"
	Compensation Kind = "compensationHandler"
	Termination  Kind = "terminationHandler"
)

// Activity is one of any kind. Those within it have the IDs from its own up to End.
type Activity struct {
	ID, End int
	Kind    Kind
	Name    string
	Line    int
	Parent  *Activity
	// Children has the body of a loop, a scope or a handler, and the branches of all else.
	Children []*Activity
	// Conditions has that of a loop, or one for each branch of an If but its else.
	Conditions []*Expression
	// Slots are those that it declares.
	Slots []*Slot

	// Join is nil if any of Targets will do.
	Targets, Sources    []*Link
	Join                *Expression
	SuppressJoinFailure bool
	// Outbound has the links that leave it, also from within.
	Outbound []*Link

	// Copies are those of an Assign, or initialise the variables of a Scope.
	Copies []*Copy
	// These belong to some kinds each.
	Message  *Message
	Alarm    *Alarm
	Handlers *Handlers
	Counter  *Counter
	// Fault and Variable are what is thrown or caught. Either may be missing in a Catch.
	Fault    wsn.Name
	Variable *Variable
	// Target is the one scope to compensate, if there is one.
	Target *Activity
}

// Contains reports whether another is the activity itself, or within it.
func (a *Activity) Contains(other *Activity) bool { return a.ID <= other.ID && other.ID < a.End }

// IsHandler reports whether it is one for faults, compensation or termination.
func (a *Activity) IsHandler() bool {
	return a.Kind == Catch || a.Kind == Compensation || a.Kind == Termination
}

// IsLoop reports whether its body may run more than once.
func (a *Activity) IsLoop() bool {
	return a.Kind == While || a.Kind == RepeatUntil || a.Kind == ForEach
}

// Handlers are those of a scope. The standard's defaults stand for the missing.
type Handlers struct {
	// Catches ends with one that catches all.
	Catches                   []*Activity
	Compensation, Termination *Activity
	Events                    []*Activity
	// Declared says that it has one that is no default, and Compensable that compensating it may do something.
	Declared, Compensable         bool
	Isolated, ExitOnStandardFault bool
}

// Link joins two activities of a flow. Its slot has its status.
type Link struct {
	Slot           *Slot
	Source, Target *Activity
	// Condition is nil if the link is always true.
	Condition *Expression
}

// Alarm has For or Until, unless it has only Every.
type Alarm struct{ For, Until, Every *Expression }

// Counter is that of a ForEach.
type Counter struct {
	Slot *Slot
	// Branches is nil without a completion condition.
	Start, Final, Branches   *Expression
	Parallel, SuccessfulOnly bool
}

// Slot holds one element: a variable, a part of one, or the state of a link, a correlation set or a partner link.
type Slot struct {
	ID    int
	Name  string
	Owner *Activity
	// Element is what it is called, which is made up unless it is Declared.
	Element  wsn.Name
	Declared bool
	Simple   Simple
	// Correlates says that it is a correlation set.
	Correlates bool
}

// Simple is what XPath takes a value of a simple type for. It is zero for all else.
type Simple uint8

// The kinds of simple value.
const (
	String Simple = iota + 1
	Number
	Boolean
)

// Variable has a slot for each part of its Message, or else one, of some Type or element.
type Variable struct {
	Name    string
	Message *MessageType
	Type    wsn.Name
	Slots   []*Slot
}

// PartnerLink is one. Its slot has the address that has been assigned to it.
type PartnerLink struct {
	Name                string
	Line                int
	MyRole, PartnerRole *PortType
	Slot                *Slot
	Assigned, Invoked   bool
}

// Message is what an activity sends or takes, or both.
type Message struct {
	Partner   *PartnerLink
	Operation *Operation
	// Either may be nil.
	Sent, Taken *Payload
	// Exchange is the scope that declares the message exchange, and ExchangeName is empty for its default.
	Exchange     *Activity
	ExchangeName string
	Starts       bool
	// Fault is set for a reply that is one.
	Fault wsn.Name
}

// Payload says where each part of a message is kept. A slot is nil for one that is passed over.
type Payload struct {
	Type         *MessageType
	Slots        []*Slot
	Correlations []Correlation
}

// Correlation ties a message to a correlation set.
type Correlation struct {
	Set *Slot
	// Initiate is "yes", "no" or "join".
	Initiate   string
	Properties []Alias
}

// Alias finds a property in a part of a message. Its Query may be nil.
type Alias struct {
	Part   int
	Query  *Expression
	Simple Simple
}

// Copy is one of an Assign.
type Copy struct {
	From, To                Spec
	KeepName, IgnoreMissing bool
	Line                    int
}

// Spec is a from-spec or a to-spec. It has a whole Message, or a Slot with perhaps a Query, or a Partner, or an
// Expression, or else a literal Element or Text. A to-spec with an Expression has the Slot that it begins with.
type Spec struct {
	Message           *Variable
	Slot              *Slot
	Query, Expression *Expression
	Partner           *PartnerLink
	MyRole            bool
	Element           []byte
	Text              string
}
