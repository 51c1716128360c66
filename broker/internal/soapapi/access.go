package soapapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// signIn settles who makes a call that has been read, and passes on the error of that only to an
// account: many clients send an empty request first, to be told how to sign in.
func (c *call) signIn(readErr error) error {
	if c.Envelope != nil && !relay.Arrived(c.ctx) {
		c.request = c.config.Gate.SignIn(c.request, c.Header.Token)
		c.ctx = c.request.Context()
	}
	if c.Envelope != nil && access.Of(c.ctx).Role == access.Nobody { // who cannot have the broker call anybody
		c.Header.ReplyTo, c.Header.FaultTo = nil, nil
	}
	if _, below := errors.AsType[httpFault](readErr); below || errors.Is(readErr, home.ErrBusy) { // so its token may not have been seen
		return readErr
	}
	return cmp.Or(c.config.Gate.Require(c.request, access.Client), readErr)
}

// audit records what accounts are denied, and what makes, pauses or ends a resource.
func (c *call) audit(status int, err error) {
	if c.config.Gate.Accounts() == nil || access.Of(c.ctx).Role == access.Nobody {
		return
	}
	if err == nil && status >= http.StatusBadRequest { // at another node
		err = errors.New(http.StatusText(status))
	}
	details := []any{"operation", c.Operation}
	if status == http.StatusForbidden {
		c.config.Gate.Audit.Refused(c.request, err, details...)
		return
	}
	switch request := c.Body.(type) {
	case *soap.Subscribe:
		details = append(details, "topics", fmt.Sprintf("%.400s", request.Topics), "consumer", access.WithoutSecrets(request.Consumer.Address))
	case *soap.Raw:
		if c.source() == "" || strings.HasPrefix(request.Name.Local, "Get") { // or it may have changed a device
			return
		}
	case *soap.CreatePullPointSubscription, *soap.Unsubscribe, *soap.PauseSubscription, *soap.ResumeSubscription, *soap.CreatePullPoint, *soap.DestroyPullPoint,
		*soap.RegisterPublisher, *soap.DestroyRegistration, *soap.Destroy, *soap.SetTerminationTime:
	default:
		return
	}
	c.config.Gate.Audit.Done(c.request, err, details...)
}
