package soapapi

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/units"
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
	from, packed, err := decompressed(r)
	if err != nil {
		return nil, err
	}
	if r.ContentLength >= 0 && !packed {
		limit = r.ContentLength
	}
	var body []byte
	for int64(len(body)) <= limit {
		if len(body) == cap(body) {
			more := min(max(firstBuffer, int64(len(body))), limit+1-int64(len(body)))
			if err := t.charge(more); err != nil {
				return nil, err
			}
			body = t.grow(body, int(more))
		}
		n, err := from.Read(body[len(body):cap(body)])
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
		wsn.Faultf("the request is larger than the limit of %s", units.Bytes(a.config.MaxRequest)),
		http.StatusRequestEntityTooLarge,
	}
}

// decompressed returns the body of a request, and whether it had to be unpacked.
func decompressed(r *http.Request) (body io.Reader, packed bool, err error) {
	switch coding := strings.ToLower(r.Header.Get("Content-Encoding")); coding {
	case "", "identity", "utf-8": // some take the header for the charset's
		return r.Body, false, nil
	case "gzip", "x-gzip":
		body, err = gzip.NewReader(r.Body)
	case "deflate":
		body, err = zlib.NewReader(r.Body)
	default:
		return nil, false, httpFault{wsn.Faultf("the Content-Encoding %.40q is not supported: use gzip or deflate", coding), http.StatusUnsupportedMediaType}
	}
	if err != nil {
		return nil, false, httpFault{wsn.Faultf("the request is not in its Content-Encoding: %v", err), http.StatusBadRequest}
	}
	return body, true, nil
}
