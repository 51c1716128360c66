package wsn

import (
	"fmt"
	"time"
)

// Fault is a SOAP fault. errors.Is matches it against its Kind:
//
//	if errors.Is(err, wsn.ResourceUnknown) { ... }
type Fault struct {
	Code FaultCode
	// Kind is empty for a fault that the standards have no name for.
	Kind FaultKind
	// Reason names the cause, for people.
	Reason string
	// Time is when the fault arose, by its sender's clock.
	Time time.Time
	// OutcomeUnknown says that the request may have taken effect. Without it, a
	// fault from Belfry means that the request surely did not.
	OutcomeUnknown bool
	// Names lists the filters, policies or headers that the fault objects to.
	Names []Name
	// MinimumTime is the earliest termination time that would be accepted.
	MinimumTime time.Time
}

// FaultCode says who is at fault, in the words of SOAP 1.2.
type FaultCode string

// The fault codes. SOAP 1.1 spells the first two Client and Server.
const (
	Sender          FaultCode = "Sender"   // the same request will fail again
	Receiver        FaultCode = "Receiver" // the same request may succeed later
	MustUnderstand  FaultCode = "MustUnderstand"
	VersionMismatch FaultCode = "VersionMismatch"
)

// FaultKind is the name of a fault in WS-Notification, WSRF or WS-Addressing.
type FaultKind string

// The faults of WS-BaseNotification.
const (
	InvalidFilter                       FaultKind = "InvalidFilterFault"
	InvalidTopicExpression              FaultKind = "InvalidTopicExpressionFault"
	TopicExpressionDialectUnknown       FaultKind = "TopicExpressionDialectUnknownFault"
	TopicNotSupported                   FaultKind = "TopicNotSupportedFault"
	InvalidMessageContentExpression     FaultKind = "InvalidMessageContentExpressionFault"
	InvalidProducerPropertiesExpression FaultKind = "InvalidProducerPropertiesExpressionFault"
	MultipleTopicsSpecified             FaultKind = "MultipleTopicsSpecifiedFault"
	NoCurrentMessageOnTopic             FaultKind = "NoCurrentMessageOnTopicFault"
	SubscribeCreationFailed             FaultKind = "SubscribeCreationFailedFault"
	UnacceptableInitialTerminationTime  FaultKind = "UnacceptableInitialTerminationTimeFault"
	UnacceptableTerminationTime         FaultKind = "UnacceptableTerminationTimeFault"
	UnrecognizedPolicyRequest           FaultKind = "UnrecognizedPolicyRequestFault"
	UnsupportedPolicyRequest            FaultKind = "UnsupportedPolicyRequestFault"
	UnableToDestroySubscription         FaultKind = "UnableToDestroySubscriptionFault"
	PauseFailed                         FaultKind = "PauseFailedFault"
	ResumeFailed                        FaultKind = "ResumeFailedFault"
	UnableToCreatePullPoint             FaultKind = "UnableToCreatePullPointFault"
	UnableToGetMessages                 FaultKind = "UnableToGetMessagesFault"
	UnableToDestroyPullPoint            FaultKind = "UnableToDestroyPullPointFault"
)

// The faults of WS-BrokeredNotification.
const (
	PublisherRegistrationRejected FaultKind = "PublisherRegistrationRejectedFault"
	PublisherRegistrationFailed   FaultKind = "PublisherRegistrationFailedFault"
)

// The faults of WSRF and WS-Addressing.
const (
	ResourceUnknown                 FaultKind = "ResourceUnknownFault"
	InvalidResourcePropertyQName    FaultKind = "InvalidResourcePropertyQNameFault"
	UnknownQueryExpressionDialect   FaultKind = "UnknownQueryExpressionDialectFault"
	InvalidQueryExpression          FaultKind = "InvalidQueryExpressionFault"
	QueryEvaluationError            FaultKind = "QueryEvaluationErrorFault"
	UnableToSetTerminationTime      FaultKind = "UnableToSetTerminationTimeFault"
	MessageAddressingHeaderRequired FaultKind = "MessageAddressingHeaderRequired"
	ActionNotSupported              FaultKind = "ActionNotSupported"
	InvalidAddressingHeader         FaultKind = "InvalidAddressingHeader"
)

// The faults of access control. The first is that of WS-Security, and the second Belfry's own.
const (
	FailedAuthentication FaultKind = "FailedAuthentication"
	AccessDenied         FaultKind = "AccessDenied"
)

// The faults of a call to a service, which are Belfry's own.
const (
	ServiceUnknown   FaultKind = "ServiceUnknown"
	NoLiveInstance   FaultKind = "NoLiveInstance"
	ServiceBusy      FaultKind = "ServiceBusy"
	ServiceTimeout   FaultKind = "ServiceTimeout"
	ServiceFailed    FaultKind = "ServiceFailed"
	ReplyTooLarge    FaultKind = "ReplyTooLarge"
	HopLimitExceeded FaultKind = "HopLimitExceeded"
)

// Error makes a kind a target for errors.Is.
func (k FaultKind) Error() string { return string(k) }

// Faultf returns a fault of this kind that blames the sender.
func (k FaultKind) Faultf(format string, args ...any) *Fault {
	return &Fault{Code: Sender, Kind: k, Reason: fmt.Sprintf(format, args...)}
}

// Faultf returns a fault of no kind that blames the sender.
func Faultf(format string, args ...any) *Fault { return FaultKind("").Faultf(format, args...) }

// Error returns the reason, after the kind if there is one.
func (f *Fault) Error() string {
	if f.Kind == "" {
		return f.Reason
	}
	return string(f.Kind) + ": " + f.Reason
}

// Is reports whether target is the fault's kind.
func (f *Fault) Is(target error) bool {
	kind, ok := target.(FaultKind)
	return ok && kind == f.Kind
}
