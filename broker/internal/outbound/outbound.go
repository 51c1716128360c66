// Package outbound makes every call from the broker to an address that a client
// gave it, so that what such calls may reach is decided in one place.
package outbound

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"
)

// Dial opens a connection, as net.Dialer's DialContext does.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// Client sends HTTP requests. It follows no redirect and uses no proxy.
type Client struct {
	transport *http.Transport
}

const dialTimeout = 10 * time.Second

// New returns a client whose connections all come from dial.
func New(dial Dial) *Client {
	return &Client{&http.Transport{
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

// Do sends one request, which its context must bound.
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("User-Agent", "Belfry")
	return c.transport.RoundTrip(request)
}

// Close closes the connections that are idle.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Check says why no request could ever be sent to address, if that is so.
func Check(address string) error {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return fmt.Errorf("%q is not an http or https URL", address)
	case u.User != nil:
		return fmt.Errorf("%q holds a user name, which would not be sent", u.Redacted())
	case u.Hostname() == "www.w3.org":
		return fmt.Errorf("%q is a name from WS-Addressing, and no place to send to", address)
	}
	return nil
}
