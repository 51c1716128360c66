package soap

import (
	"time"

	"github.com/belfry-mq/belfry/wsn"
)

// The namespaces of ONVIF.
const (
	ONVIFSchema = "http://www.onvif.org/ver10/schema"
	ONVIFEvents = "http://www.onvif.org/ver10/events/wsdl"
	ONVIFDevice = "http://www.onvif.org/ver10/device/wsdl"
	onvifErrors = "http://www.onvif.org/ver10/error"
)

// ONVIFFaultAction is that of all ONVIF's faults.
const ONVIFFaultAction = nsWSA + "/soap/fault"

// The faults of ONVIF.
const (
	NotAuthorized wsn.FaultKind = "NotAuthorized"
	// PullOutOfRange is that of a PullMessages which asks for more than its PullLimits.
	PullOutOfRange wsn.FaultKind = "PullMessagesFaultResponse"
)

// PullLimits are the most that a PullMessages may ask for.
type PullLimits struct {
	Timeout  time.Duration
	Messages int
}

// CreatePullPointSubscription is ONVIF's request for a PullPoint and a subscription in one. It has no Consumer.
type CreatePullPointSubscription struct{ Subscribe }

// CreatePullPointSubscriptionResponse answers CreatePullPointSubscription.
type CreatePullPointSubscriptionResponse struct{ SubscribeResponse }

// PullMessages takes messages from such a subscription.
type PullMessages struct {
	Timeout time.Duration
	Limit   int
}

// PullMessagesResponse answers PullMessages.
type PullMessagesResponse struct {
	CurrentTime, TerminationTime time.Time
	Messages                     []Notification
}

// SetSynchronizationPoint asks for the state of all properties.
type SetSynchronizationPoint struct{}

// SetSynchronizationPointResponse answers SetSynchronizationPoint.
type SetSynchronizationPointResponse struct{}

// Operation implements Body.
func (*CreatePullPointSubscription) Operation() string { return "CreatePullPointSubscription" }

// Operation implements Body.
func (*CreatePullPointSubscriptionResponse) Operation() string {
	return "CreatePullPointSubscriptionResponse"
}

// Operation implements Body.
func (*PullMessages) Operation() string { return "PullMessages" }

// Operation implements Body.
func (*PullMessagesResponse) Operation() string { return "PullMessagesResponse" }

// Operation implements Body.
func (*SetSynchronizationPoint) Operation() string { return "SetSynchronizationPoint" }

// Operation implements Body.
func (*SetSynchronizationPointResponse) Operation() string { return "SetSynchronizationPointResponse" }
