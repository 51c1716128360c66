package sdk

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/secret"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

const (
	// attemptTimeout bounds one request, a long poll included.
	attemptTimeout = time.Minute
	maxReplyBytes  = 256 << 20
)

var callBackoff = retry.Backoff{First: 50 * time.Millisecond, Max: 3 * time.Second}

// readLimits are far above a broker's own, so that nothing it accepted is unreadable here.
var readLimits = soap.Limits{XML: xml.NoLimits, Expression: 1 << 20, Messages: 1 << 20}

// target is where a request goes.
type target struct {
	wsn.Endpoint
	// home, if set, picks the home that it is for, whichever node it comes to.
	home func(*bearing) string
	// packed lets net/http ask for a reply in gzip, as it does unless it is told otherwise.
	packed bool
}

func ownHome(b *bearing) string { return b.Home }

// homeOfNames is where all clients of the cluster find a name, even at a node of another cluster.
func homeOfNames(b *bearing) string { return b.Names }

// ask sends a request, and returns its reply, which must be an R.
func ask[R soap.Body](ctx context.Context, c *Client, to target, request soap.Body) (R, error) {
	body, err := c.call(ctx, to, request, soap.Session{})
	reply, ok := body.(R)
	if err == nil && !ok {
		err = fmt.Errorf("%s did not answer %s with a %[2]sResponse", to.Address, request.Operation())
	}
	return reply, err
}

// call sends a request until it is answered, or ctx ends.
func (c *Client) call(ctx context.Context, to target, request soap.Body, session soap.Session) (soap.Body, error) {
	var id [16]byte
	_, _ = rand.Read(id[:]) // it never fails
	envelope := &soap.Envelope{Version: c.version, Body: request, Header: soap.Header{
		Action: soap.Action(request), MessageID: soap.UUID(id), To: to.Address, Parameters: to.Parameters, Session: session,
	}}
	a := c.persist(ctx, func(try int) attempt {
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		return c.attempt(ctx, try, func(ctx context.Context, b *bearing) (*http.Request, error) {
			request, err := envelope.NewRequest(ctx, c.addressOf(to, b))
			if err == nil && !to.packed {
				request.Header.Set("Accept-Encoding", "identity")
			}
			return request, err
		}, interpret)
	})
	return a.reply, a.err
}

// persist makes attempts until one has succeeded or has failed for good, or ctx ends.
func (c *Client) persist(ctx context.Context, once func(try int) attempt) attempt {
	maybeStored := false
	var cause error
	for failures := 1; ; failures++ {
		a := once(failures)
		if a.err == nil {
			return a
		}
		maybeStored = maybeStored || a.maybeStored
		if !a.temporary {
			return attempt{err: markStored(a.err, maybeStored)}
		}
		if ctx.Err() == nil || cause == nil {
			cause = a.err
		}
		if failures == 2 && ctx.Err() == nil && !errors.Is(cause, errAbandoned) { // one failure is often just a stale connection
			c.log.Warn("the broker is unavailable; still trying", "error", cause)
		}
		if a.bearing != nil && a.bearing.clustered() && c.compass.check(ctx, callBackoff.First).root != a.bearing.root {
			continue
		}
		if err := retry.Wait(ctx, max(a.after, callBackoff.Delay(failures, mathrand.Float64()))); err != nil {
			return attempt{err: markStored(fmt.Errorf("%w: %w (gave up: %w)", ErrUnavailable, cause, err), maybeStored)}
		}
	}
}

func markStored(err error, maybe bool) error {
	if maybe {
		return fmt.Errorf("%w; %w", err, ErrMaybeStored)
	}
	return err
}

// attempt is how one request went.
type attempt struct {
	reply                  soap.Body
	err                    error
	temporary, maybeStored bool
	after                  time.Duration
	bearing                *bearing
}

// attempt sends one request, which build makes for the node that is to get it.
func (c *Client) attempt(ctx context.Context, try int, build func(context.Context, *bearing) (*http.Request, error), read reading) attempt {
	b, failure := c.compass.locate(ctx)
	if b == nil {
		return failure
	}
	ctx, done := c.compass.watch(ctx, b, try)
	defer done()
	request, err := build(ctx, b)
	if err != nil {
		return attempt{err: err}
	}
	a := c.roundTrip(request, read)
	a.bearing = b
	return a
}

func (c *Client) addressOf(to target, b *bearing) string {
	address := to.Address
	if b.clustered() {
		address = c.compass.address(b.root, address)
	}
	if to.home != nil && to.home(b) != "" {
		address = withParameter(address, soap.HomeParameter, to.home(b))
	}
	return address
}

// reading judges a response, which has a body.
type reading func(*http.Response, []byte) attempt

// roundTrip sends a request, and has read judge the response.
func (c *Client) roundTrip(request *http.Request, read reading) attempt {
	if err := request.Context().Err(); err != nil {
		return attempt{err: err, temporary: true}
	}
	// A request that never got a connection was not sent. A transport other than
	// net/http's may report neither event.
	var dialling, connected atomic.Bool
	request = request.WithContext(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		GetConn: func(string) { dialling.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	c.sign(request)
	response, err := c.http.Do(request)
	if err != nil {
		if secret.Rejected(err) { // in TLS 1.3 a client learns that only after it has sent
			return attempt{err: err}
		}
		untrusted := errors.As(err, new(*tls.CertificateVerificationError))
		return attempt{err: err, temporary: !untrusted, maybeStored: connected.Load() || !dialling.Load()}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return attempt{err: err, temporary: true, maybeStored: true}
	}
	response.Request = request // which another transport may leave out
	return read(response, body)
}

func interpret(response *http.Response, body []byte) (a attempt) {
	status := response.StatusCode
	if status/100 == 2 && len(bytes.TrimSpace(body)) == 0 {
		return a
	}
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		a.temporary = true
	case http.StatusBadGateway, http.StatusGatewayTimeout:
		a.temporary, a.maybeStored = true, true
	}
	a.after = retry.After(response.Header, time.Now())
	envelope, err := soap.Read(body, response.Header.Get("Content-Type"), readLimits)
	switch fault, isFault := envelope.Body.(*soap.Fault); {
	case isFault:
		a.err, a.maybeStored = fault.Fault, a.maybeStored || fault.OutcomeUnknown
	case err == nil && status/100 == 2:
		a.reply = envelope.Body
	case status == http.StatusAccepted: // whatever else it says
	default:
		a.err = &HTTPError{URL: response.Request.URL.Redacted(), Status: status, Body: fmt.Sprintf("%.200s", bytes.TrimSpace(body))}
		a.maybeStored = a.maybeStored || status/100 == 2 || status == http.StatusInternalServerError
	}
	return a
}
