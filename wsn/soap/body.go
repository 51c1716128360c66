package soap

import (
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

// Body is what an envelope carries: a pointer to one of the types in this file.
type Body interface {
	// Operation is the local name of the body's element.
	Operation() string
}

// Notify carries notifications to a broker, a PullPoint or a consumer.
type Notify struct {
	Messages []Notification
}

// Notification is a message with what only its form on the wire needs.
type Notification struct {
	wsn.Message
	// Style is how the topic was spelled, or is to be.
	Style topics.Style
	// Receipt names a leased message when it is settled.
	Receipt string
	// Via names the brokers that it has passed, with spaces between.
	Via string
	// Lost is what the subscriber has missed. Only the first of a delivery has it.
	Lost wsn.Loss
}

// Raw is a body that is no operation known here, such as a payload delivered
// under UseRaw.
type Raw struct {
	Notification
	// Name and Place say which element was read and where, as in "line 3, column 7".
	Name  wsn.Name
	Place string
}

// Subscribe asks for a subscription.
type Subscribe struct {
	Consumer wsn.Endpoint
	// Topics must all select a message's topic. None means every message.
	Topics []topics.Expression
	// Queries must all hold too.
	Queries []Query
	// Style is how the first topic expression was spelled, or is to be.
	Style topics.Style
	// Subtopics says whether a topic includes those below it. Nil leaves that to the broker.
	Subtopics   *bool
	Termination Termination
	UseRaw      bool
	// CloudEvents has the consumer sent CloudEvents in JSON, and no SOAP: one a request, or a batch if MaxBatch is above 1.
	CloudEvents bool
	// MaxBatch is the most messages that one delivery may carry; 0 leaves it open.
	MaxBatch  int
	Lifetimes Lifetimes
	// Gzip has deliveries compressed.
	Gzip     bool
	Reliable Reliability
	// ReorderWindow is how long messages are held, so that they can come in the order of their times.
	ReorderWindow time.Duration
	Start         Start
	// Name makes the request return the subscription of that name, if there is one.
	Name string
}

// Start has a subscription begin with what is archived: from a time on, or after the message with an id. The zero value asks for nothing.
type Start struct {
	Since time.Time
	After string
}

// Lifetimes says how long messages may wait, by the name of their class. The empty name stands for the other classes.
type Lifetimes map[string]time.Duration

// Termination is a requested termination time. The zero value means never,
// and stands for both a nil and an absent element.
type Termination struct {
	At    time.Time
	After *xsd.Duration
}

// SubscribeResponse answers Subscribe. A zero TerminationTime means never.
type SubscribeResponse struct {
	Subscription                 wsn.Endpoint
	CurrentTime, TerminationTime time.Time
	// Unreached names the homes whose messages the subscription may miss for now.
	Unreached []string
}

// Renew sets a new termination time.
type Renew struct {
	Termination Termination
}

// RenewResponse answers Renew. A zero TerminationTime means never.
type RenewResponse struct {
	CurrentTime, TerminationTime time.Time
	// Unreached is as in a SubscribeResponse.
	Unreached []string
}

// GetCurrentMessage asks for the latest message on a topic.
type GetCurrentMessage struct {
	Topic wsn.Topic
}

// GetCurrentMessageResponse answers GetCurrentMessage.
type GetCurrentMessageResponse struct {
	Payload wsn.Element
}

// CreatePullPoint asks for a PullPoint.
type CreatePullPoint struct {
	// Name makes the request return the PullPoint of that name, if there is one.
	Name string
	// Existing makes it a fault if there is none.
	Existing    bool
	Termination Termination
	Lifetimes   Lifetimes
}

// CreatePullPointResponse answers CreatePullPoint.
type CreatePullPointResponse struct {
	PullPoint wsn.Endpoint
}

// GetMessages takes messages from a PullPoint.
type GetMessages struct {
	// Maximum is the most messages to return, or All.
	Maximum int
	// Wait is how long to wait for a first message.
	Wait time.Duration
	// Lease, if not 0, keeps the messages in the PullPoint until they are
	// settled, and from other receivers for this long.
	Lease time.Duration
	// Receiver names the holder of the lease.
	Receiver string
	// Settled is applied before any message is taken.
	Settled []Settlement
}

// All is the Maximum of a GetMessages that states none.
const All = -1

// Settlement ends the lease of one message.
type Settlement struct {
	Receipt string
	// Rejected sends the message to the dead letters, with Reason. Otherwise it
	// is acknowledged.
	Rejected bool
	Reason   string
}

// GetMessagesResponse answers GetMessages.
type GetMessagesResponse struct {
	Messages []Notification
}

// These have no content.
type (
	Unsubscribe                struct{}
	UnsubscribeResponse        struct{}
	PauseSubscription          struct{}
	PauseSubscriptionResponse  struct{}
	ResumeSubscription         struct{}
	ResumeSubscriptionResponse struct{}
	DestroyPullPoint           struct{}
	DestroyPullPointResponse   struct{}
)

// Fault is a fault as a body.
type Fault struct {
	*wsn.Fault
	// Limits are those of a PullOutOfRange.
	Limits PullLimits
}
