package soap

import (
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// The bodies of WS-BrokeredNotification and WSRF. Belfry only serves these, so
// the requests are only read, and the responses only written.

// RegisterPublisher asks for a registration.
type RegisterPublisher struct {
	Publisher *wsn.Endpoint
	// Topics together are what it may publish. None means anything.
	Topics []topics.Expression
	// Styles has how each of Topics was spelled.
	Styles      []topics.Style
	Demand      bool
	Termination Termination
}

// RegisterPublisherResponse answers RegisterPublisher.
type RegisterPublisherResponse struct {
	Registration, Consumer wsn.Endpoint
}

// SetTerminationTime is like Renew, but may ask for a time that has passed.
type SetTerminationTime struct {
	Termination Termination
}

// SetTerminationTimeResponse answers SetTerminationTime. A zero TerminationTime means never.
type SetTerminationTimeResponse struct {
	CurrentTime, TerminationTime time.Time
}

// GetProperties is any of the four requests that read a resource's properties.
// With neither Names nor a Query, it asks for the whole document.
type GetProperties struct {
	Names []wsn.Name
	Query *Query

	operation string
}

// PropertiesResponse answers GetProperties. See Properties.Answer.
type PropertiesResponse struct {
	operation string
	content   []byte
}

// These have no content.
type (
	DestroyRegistration         struct{}
	DestroyRegistrationResponse struct{}
	Destroy                     struct{}
	DestroyResponse             struct{}
)
