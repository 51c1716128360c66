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

// ErrNoReply is the error of a request that has timed out.
var ErrNoReply = errors.New("no reply")

// maxReplyBytes is as much of a reply as is read.
const maxReplyBytes = 64 << 10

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
	call := call{header: header, deadline: time.Now().Add(c.Timeout)}
	if err := c.prepare(ctx, &call, address); err != nil {
		return nil, nil, err
	}
	response, reply, err := c.exchange(ctx, &call, body)
	switch {
	case err != nil && ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil && !time.Now().Before(call.deadline):
		err = fmt.Errorf("%w within %v", ErrNoReply, c.Timeout)
	case err == nil && response.StatusCode/100 != 2:
		response.Status, reply = string(call.id.hide([]byte(response.Status))), call.id.hide(reply)
	}
	return response, reply, err
}

// prepare gives a call its credentials, and chooses its line.
func (c *Client) prepare(ctx context.Context, call *call, address string) error {
	u, err := url.Parse(address)
	if err != nil || usualPorts[u.Scheme] == "" {
		return Check(address)
	}
	t, err := targetOf(u)
	if err != nil {
		return err
	}
	r := c.routeTo(u, t)
	call.url, call.id, call.way = u, r.identity(), way{adminRoute: c.adminRoute(u.Path), proxy: r.proxy(u)}
	call.header.Set("User-Agent", "Belfry")
	if call.id.authorization != "" {
		// Or a client could have them sent in the clear, by its choice of an address.
		if u.Scheme == "http" && r.scheme == "" && !t.isLocalhost() {
			return fmt.Errorf("the credentials of the destination %s are for https: to send them in the clear, begin it with http://", r.To)
		}
		call.header.Set("Authorization", call.id.authorization)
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
