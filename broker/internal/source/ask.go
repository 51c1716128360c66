package source

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

var (
	// errRefused marks an answer that asking again will not change.
	errRefused = errors.New("refused")
	errGone    = fmt.Errorf("%w: nothing is at that address", errRefused)
)

// ask sends one request, whose response must be an R.
func ask[R soap.Body](s *Sources, to wsn.Endpoint, manner *home.Manner, request soap.Body) (none R, err error) {
	select {
	case s.calls <- struct{}{}:
		defer func() { <-s.calls }()
	case <-s.ctx.Done():
		return none, s.ctx.Err()
	}
	envelope := manner.Envelope(&to, request, soap.UUID([16]byte(s.config.Random(16))))
	response, doc, err := s.config.Client.Post(s.ctx, envelope)
	if err != nil {
		return none, fmt.Errorf("%s: %w", request.Operation(), err)
	}
	reply, err := soap.Read(doc, response.Header.Get("Content-Type"), soap.Limits{})
	if body, ok := reply.Body.(R); ok && body.Operation() == request.Operation()+"Response" {
		return body, nil
	}
	if fault, ok := reply.Body.(*soap.Fault); ok {
		err = fault.Fault
	}
	err = fmt.Errorf("%s: HTTP %d: %w", request.Operation(), response.StatusCode, cmp.Or(err, errors.New("not its response")))
	switch response.StatusCode {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return none, err
	case http.StatusNotFound, http.StatusGone:
		return none, fmt.Errorf("%w: %w", errGone, err)
	}
	return none, fmt.Errorf("%w: %w", errRefused, err)
}
