package soapapi

import (
	"errors"
	"io"
	"net/http"
	"os"
	"slices"

	"github.com/belfry-mq/belfry/broker/size"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/buffers"
)

// httpFault is a fault that has a status of its own, since it arose below SOAP.
type httpFault struct {
	*wsn.Fault
	status int
}

// firstBuffer is the most memory that a request gets for merely announcing a length.
const firstBuffer = 32 << 10

// readBody charges memory as the bytes arrive, so that idle uploads hold little.
func (a *API) readBody(r *http.Request, t *tab) ([]byte, error) {
	limit := a.config.MaxRequest
	if r.ContentLength > limit {
		return nil, a.tooLarge()
	}
	if r.ContentLength >= 0 {
		limit = r.ContentLength
	}
	var body []byte
	for int64(len(body)) <= limit {
		if len(body) == cap(body) {
			more := min(max(firstBuffer, int64(len(body))), limit+1-int64(len(body)))
			if err := t.charge(more); err != nil {
				return nil, err
			}
			if len(body) == 0 {
				t.buffer = buffers.Get(int(more))
				body = t.buffer.B
			}
			body = slices.Grow(body, int(more))[: len(body) : len(body)+int(more)]
		}
		n, err := r.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case err == nil || int64(len(body)) > limit:
		case errors.Is(err, io.EOF):
			return body, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, httpFault{wsn.Faultf("the request did not arrive within %v", a.config.BodyTimeout), http.StatusRequestTimeout}
		default:
			return nil, httpFault{wsn.Faultf("the request broke off after %d bytes: %v", len(body), err), http.StatusBadRequest}
		}
	}
	return nil, a.tooLarge()
}

func (a *API) tooLarge() error {
	return httpFault{
		wsn.Faultf("the request is larger than the limit of %s", size.Bytes(a.config.MaxRequest)),
		http.StatusRequestEntityTooLarge,
	}
}

// baseOf returns the start of the addresses that are handed out in reply to r.
func baseOf(r *http.Request) string {
	host := r.Host
	if host == "" { // HTTP/1.0
		host = r.Context().Value(http.LocalAddrContextKey).(interface{ String() string }).String()
	}
	return "http://" + host
}
