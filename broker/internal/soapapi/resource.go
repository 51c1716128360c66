package soapapi

import (
	"context"
	"errors"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// resourceKind is what the operations of WSRF need of a kind of resource.
type resourceKind struct {
	name, ownOperations string
	renew               func(ctx context.Context, id string, t soap.Termination, now time.Time) (time.Time, error)
	destroy             func(ctx context.Context, id string) error
	properties          func() (*soap.Properties, error)
}

// resource carries out the operations that all resources have.
func (c *call) resource(kind resourceKind) (soap.Body, error) {
	now := c.home.Now()
	switch request := c.Body.(type) {
	case *soap.Renew:
		endsAt, err := kind.renew(c.ctx, c.id(), request.Termination, now)
		return &soap.RenewResponse{CurrentTime: now, TerminationTime: endsAt}, err
	case *soap.SetTerminationTime:
		endsAt, err := kind.renew(c.ctx, c.id(), request.Termination, now)
		if errors.Is(err, wsn.UnacceptableTerminationTime) { // it has passed
			endsAt, err = now, kind.destroy(c.ctx, c.id())
		}
		return &soap.SetTerminationTimeResponse{CurrentTime: now, TerminationTime: endsAt}, err
	case *soap.Destroy:
		return &soap.DestroyResponse{}, kind.destroy(c.ctx, c.id())
	case *soap.GetProperties:
		properties, err := kind.properties()
		if err != nil {
			return nil, err
		}
		return c.answer(properties, request)
	}
	return nil, c.unsupported(kind.name, kind.ownOperations+", Renew, SetTerminationTime, Destroy and requests for its properties")
}

func (c *call) answer(properties *soap.Properties, request *soap.GetProperties) (soap.Body, error) {
	response, err := properties.Answer(request)
	if err != nil {
		return nil, err
	}
	return response, c.out.charge(int64(response.Size()))
}
