package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/broker/internal/producer"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// Spaces returns the namespaces of a source's services, if it is a device that has been reached.
func (s *Sources) Spaces(name string) []string {
	d, _ := s.deviceOf(name)
	if d == nil {
		return nil
	}
	return slices.Collect(maps.Keys(d.services))
}

func (s *Sources) deviceOf(name string) (*device, error) {
	f, err := s.find(name)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case f.status.State == resource.Denied: // and each call would be one more wrong password
		return nil, unreached(name, errDenied)
	case f.device != nil:
		return f.device, nil
	case f.status.State == resource.Following:
		return nil, wsn.ActionNotSupported.Faultf("the source %s is no ONVIF device", name)
	}
	return nil, unreached(name, errors.New("the broker has not reached it yet"))
}

func unreached(name string, cause error) *wsn.Fault {
	return &wsn.Fault{Code: wsn.Receiver, Reason: clip(fmt.Sprintf("the call cannot be passed on to the source %s: %v", name, cause))}
}

// Pass sends a request to the service of a source's device that it is for, with the broker's credentials in place of the caller's.
func (s *Sources) Pass(ctx context.Context, name string, request *soap.Raw, id string) (*producer.Reply, error) {
	if caller := access.Of(ctx); !caller.MayControl(name) {
		return nil, wsn.AccessDenied.Faultf("the account %s may not call the device of the source %s: that needs the right control", caller.Name, name)
	}
	d, err := s.deviceOf(name)
	if err = cmp.Or(err, s.home.Charge(ctx)); err != nil {
		return nil, err
	}
	to := wsn.Endpoint{Address: cmp.Or(d.services[request.Name.Space], d.address)}
	reply, err := d.remote.Send(ctx, producer.Call{To: to, Manner: soap12, Body: request, ID: id, Timeout: s.config.Client.Timeout})
	switch {
	case err != nil:
		fault := unreached(name, err)
		fault.OutcomeUnknown = !errors.Is(err, outbound.ErrUnsent)
		return nil, fault
	case reply.Envelope.Body == nil || reply.StatusCode == http.StatusUnauthorized: // which the client would take for its own mistake
		return nil, unreached(name, fmt.Errorf("the device has answered HTTP %d, and no response", reply.StatusCode))
	}
	return reply, nil
}
