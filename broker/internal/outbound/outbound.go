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
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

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

// Post sends an envelope to the address in its To header, and returns the
// response with its body, which may have broken off.
func (c *Client) Post(ctx context.Context, envelope *soap.Envelope) (*http.Response, []byte, error) {
	header := http.Header{}
	envelope.SetRequestHeaders(header)
	return c.Send(ctx, envelope.Header.To, header, envelope.Bytes())
}

// Send is Post for a body that is no envelope. It adds to header.
func (c *Client) Send(ctx context.Context, address string, header http.Header, body []byte) (*http.Response, []byte, error) {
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
	id, w, err := c.prepare(request)
	if err != nil {
		return nil, nil, err
	}
	response, err := c.transport(id, w).RoundTrip(request)
	if err != nil {
		if err = cmp.Or(context.Cause(ctx), err); errors.Is(err, ErrNoReply) {
			err = fmt.Errorf("%w within %v", err, c.Timeout)
		}
		return nil, nil, err
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if response.StatusCode/100 != 2 {
		response.Status, reply = string(id.hide([]byte(response.Status))), id.hide(reply)
	}
	return response, reply, nil
}

// prepare gives a request its credentials, and chooses its way.
func (c *Client) prepare(request *http.Request) (*identity, way, error) {
	u := request.URL
	t, err := targetOf(u)
	if err != nil {
		return nil, way{}, err
	}
	r := c.routeTo(u, t)
	id, w := r.identity(), way{adminRoute: c.adminRoute(u.Path), proxy: r.proxy(u)}
	if id.authorization != "" {
		// Or a client could have them sent in the clear, by its choice of an address.
		if u.Scheme == "http" && r.scheme == "" && !t.isLocalhost() {
			return nil, w, fmt.Errorf("the credentials of the destination %s are for https: to send them in the clear, begin it with http://", r.To)
		}
		request.Header.Set("Authorization", id.authorization)
	}
	if w.forwarded = w.proxy != nil && u.Scheme == "http" && c.leftToProxy(t); w.forwarded {
		err = c.checkForProxy(request.Context(), t, w.adminRoute)
	}
	return id, w, err
}

// Close closes the connections that are idle.
func (c *Client) Close() {
	c.usual.current.Load().closeIdle()
	for _, r := range c.routes {
		r.current.Load().closeIdle()
	}
}
