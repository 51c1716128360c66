package home

import (
	"context"

	"github.com/belfry-mq/belfry/wsn/soap"
)

// heardFrom is told of messages that have been stored, and of the registration that they were sent to, if any.
func (h *Home) heardFrom(_ context.Context, _ string, _ []soap.Notification) {}
