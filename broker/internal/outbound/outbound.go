// Package outbound makes every call from the broker to an address that a client
// gave it, so that what such calls may reach is decided in one place.
package outbound

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/belfry-mq/belfry/wsn/buffers"
	"github.com/belfry-mq/belfry/wsn/http1"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// Config is what a client needs of its node. broker.Outbound describes the operator's part.
type Config struct {
	Allow, Deny            []string
	CAFile, Proxy, NoProxy string
	Destinations           []Destination

	Timeout    time.Duration
	Dial       func(ctx context.Context, network, address string) (net.Conn, error)
	LookupHost func(ctx context.Context, host string) ([]string, error)
	// Doors returns the [Doors] of all the overlay's nodes.
	Doors func() []*url.URL
	Log   *slog.Logger
}

// Client sends HTTP requests. It follows no redirect.
type Client struct {
	// Timeout bounds one request, from dialling to the end of the reply.
	Timeout time.Duration

	config   Config
	guard    guard
	routes   []*route // the narrowest first
	usual    *route
	verdicts verdicts
}

// New checks config, and reads the files that it names.
func New(config Config) (*Client, error) {
	allow, allowErr := parseRules("--outbound-allow", config.Allow)
	deny, denyErr := parseRules("--outbound-deny", config.Deny)
	c := &Client{Timeout: config.Timeout, config: config, guard: guard{allow, deny}}
	if err := errors.Join(allowErr, denyErr, c.addRoutes()); err != nil {
		return nil, err
	}
	return c, nil
}

// Allows is Check, and also says if the guard rules the address out. It looks no
// name up, so a call may still be denied.
func (c *Client) Allows(_ context.Context, address string) error {
	if err := Check(address); err != nil {
		return err
	}
	u, _ := url.Parse(address) // as Check has
	t, err := targetOf(u)
	if err != nil {
		return err
	}
	return c.checkUnresolved(t, c.adminRoute(u.Path))
}

var (
	// ErrNoReply is the error of a request that has timed out.
	ErrNoReply = errors.New("no reply")
	// ErrUnsent marks that of a request which has had no connection.
	ErrUnsent = errors.New("not sent")
)

// unsent is an ErrUnsent in the words of its cause.
type unsent struct{ error }

func (u unsent) Unwrap() []error { return []error{u.error, ErrUnsent} }

// readStart reads as much of a reply as it takes to judge it.
var readStart = http1.UpTo(64 << 10)

// Post sends an envelope to the address in its To header, and returns the response,
// which must not be changed, with its body, which may have broken off.
func (c *Client) Post(ctx context.Context, envelope *soap.Envelope) (*http.Response, []byte, error) {
	header := http.Header{}
	envelope.SetRequestHeaders(header)
	buffer := buffers.Get(envelope.Size())
	defer buffer.Free()
	return c.Send(ctx, envelope.Header.To, header, envelope.Append(buffer.B))
}

// Send is Post for a body that is no envelope. It adds to header, and is done with body when it returns.
func (c *Client) Send(ctx context.Context, address string, header http.Header, body []byte) (*http.Response, []byte, error) {
	response, reply, err := c.Do(ctx, Request{Method: http.MethodPost, Address: address, Header: header, Body: body, Timeout: c.Timeout, Read: readStart})
	if response != nil {
		return response, reply, nil
	}
	return nil, nil, err
}

// Request is a POST or a GET.
type Request struct {
	Method, Address string
	Header          http.Header
	Body            []byte
	Timeout         time.Duration
	Read            http1.Reader
	// Once says that it must not be sent again, even if a kept connection has closed without a word.
	Once bool
}

// Do is Send for a request whose whole reply matters. If that cannot be read, it returns the response with an error.
func (c *Client) Do(ctx context.Context, request Request) (*http.Response, []byte, error) {
	call := call{Request: request, deadline: time.Now().Add(request.Timeout)}
	if err := c.prepare(ctx, &call); err != nil {
		return nil, nil, unsent{err}
	}
	response, reply, err := c.exchange(ctx, &call)
	if response != nil && response.StatusCode/100 != 2 {
		response.Status, reply = string(call.id.hide([]byte(response.Status))), call.id.hide(reply)
	}
	switch {
	case err == nil:
		return response, reply, nil
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case !time.Now().Before(call.deadline):
		err = fmt.Errorf("%w within %v", ErrNoReply, request.Timeout)
	}
	if !call.sent {
		err = unsent{err}
	}
	return response, reply, err
}

// Reach returns how long it takes to connect to an address. It sends no request.
func (c *Client) Reach(ctx context.Context, address string, timeout time.Duration) (time.Duration, error) {
	began := time.Now()
	call := call{Request: Request{Address: address, Header: http.Header{}}, deadline: began.Add(timeout)}
	if err := c.prepare(ctx, &call); err != nil {
		return 0, err
	}
	conn, err := c.connect(ctx, &call)
	if err != nil {
		return 0, err
	}
	return time.Since(began), conn.Close()
}

// prepare gives a call its credentials, and chooses its line.
func (c *Client) prepare(ctx context.Context, call *call) error {
	u, err := url.Parse(call.Address)
	if err != nil || usualPorts[u.Scheme] == "" {
		return Check(call.Address)
	}
	t, err := targetOf(u)
	if err != nil {
		return err
	}
	r := c.routeTo(u, t)
	call.url, call.id, call.way = u, r.identity(), way{adminRoute: c.adminRoute(u.Path), proxy: r.proxy(u)}
	call.Header.Set("User-Agent", "Belfry")
	if call.id.authorization != "" {
		// Or a client could have them sent in the clear, by its choice of an address.
		if u.Scheme == "http" && r.scheme == "" && !t.isLocalhost() {
			return fmt.Errorf("the credentials of the destination %s are for https: to send them in the clear, begin it with http://", r.To)
		}
		call.Header.Set("Authorization", call.id.authorization)
	}
	if call.forwarded = call.proxy != nil && u.Scheme == "http" && c.leftToProxy(t); call.forwarded {
		return c.checkForProxy(ctx, t, call.adminRoute)
	}
	call.target, call.secure = t, u.Scheme == "https"
	return nil
}

// Close closes the connections that are idle.
func (c *Client) Close() {
	c.usual.current.Load().idle.close()
	for _, r := range c.routes {
		r.current.Load().idle.close()
	}
}
