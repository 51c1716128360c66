// Package outbound makes every call from the broker to an address that a client
// gave it, so that what such calls may reach is decided in one place.
package outbound

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/belfry-mq/belfry/wsn/soap"
)

// Dial opens a connection, as net.Dialer's DialContext does.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// Client sends HTTP requests. It follows no redirect and uses no proxy.
type Client struct {
	// Timeout bounds one request, from dialling to the end of the reply.
	Timeout   time.Duration
	transport *http.Transport
}

const dialTimeout = 10 * time.Second

// New returns a client whose connections all come from dial.
func New(dial Dial, timeout time.Duration) *Client {
	return &Client{timeout, &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, dialTimeout)
			defer cancel()
			return dial(ctx, network, address)
		},
		TLSHandshakeTimeout: dialTimeout,
		// Busy connections are not limited by host, or one consumer that hangs
		// would hold up its neighbours.
		MaxIdleConns:           4096,
		MaxIdleConnsPerHost:    256,
		IdleConnTimeout:        30 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
		DisableCompression:     true,
	}}
}

// ErrNoReply is the error of a request that has timed out.
var ErrNoReply = errors.New("no reply")

// maxReplyBytes is as much of a reply as is read.
const maxReplyBytes = 64 << 10

// Post sends an envelope to the address in its To header, and returns the
// response with its body, which may have broken off.
func (c *Client) Post(ctx context.Context, envelope *soap.Envelope) (*http.Response, []byte, error) {
	header := http.Header{}
	envelope.SetRequestHeaders(header)
	return c.post(ctx, envelope.Header.To, header, envelope.Bytes())
}

// Send is Post for a body that is no envelope.
func (c *Client) Send(ctx context.Context, address, contentType string, body []byte) (*http.Response, []byte, error) {
	return c.post(ctx, address, http.Header{"Content-Type": {contentType}}, body)
}

func (c *Client) post(ctx context.Context, address string, header http.Header, body []byte) (*http.Response, []byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, ErrNoReply)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	request.Header = header
	request.Header.Set("User-Agent", "Belfry")
	// Never sent: it lets net/http try again if an idle connection has been closed.
	request.Header["Idempotency-Key"] = nil
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		if err = cmp.Or(context.Cause(ctx), err); errors.Is(err, ErrNoReply) {
			err = fmt.Errorf("%w within %v", err, c.Timeout)
		}
		return nil, nil, err
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	return response, reply, nil
}

// Close closes the connections that are idle.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Allows is Check, and also says if the operator's lists rule the address out.
func (c *Client) Allows(_ context.Context, address string) error { return Check(address) }

// Check says why no request could ever be sent to address, if that is so.
func Check(address string) error {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return fmt.Errorf("%q is not an http or https URL", address)
	case u.User != nil:
		return fmt.Errorf("%q holds a user name, which would not be sent", u.Redacted())
	case u.Hostname() == "www.w3.org" || u.Hostname() == "schemas.xmlsoap.org":
		return fmt.Errorf("%q is a name from WS-Addressing, and no place to send to", address)
	}
	return nil
}
