// Package sdk is the Go client of Belfry. It speaks WS-Notification over SOAP, so
// it works with other brokers too, without the guarantees that need Belfry.
//
// While the broker is unreachable or busy, every call keeps trying until its
// context ends. Trying again never makes a duplicate.
package sdk

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/belfry-mq/belfry/wsn/soap"
)

const brokerPath = "/wsn/NotificationBroker"

// Client talks to one broker. If that is a cluster, it learns of the other nodes,
// and goes on at another when its own fails. It is safe for concurrent use.
type Client struct {
	endpoint, pullPoints string
	http                 http.Client
	version              soap.Version
	log                  *slog.Logger
	compass              *compass
	credentials          credentials

	mu   sync.Mutex
	idle []*soap.Session // that no Publish is using
}

// An Option changes a [Client].
type Option func(*Client)

// WithHTTPClient sends requests through client, which must allow a reply to take a minute.
func WithHTTPClient(client *http.Client) Option { return func(c *Client) { c.http = *client } }

// WithLogger reports retries and dead letters to log, and not to slog's default.
func WithLogger(log *slog.Logger) Option { return func(c *Client) { c.log = log } }

// WithSOAP12 speaks SOAP 1.2, and not 1.1.
func WithSOAP12() Option { return func(c *Client) { c.version = soap.V12 } }

// WithPullPointURL names the CreatePullPoint endpoint of a broker that does not
// have it beside its NotificationBroker.
func WithPullPointURL(url string) Option { return func(c *Client) { c.pullPoints = url } }

// New returns a client of the broker at address: its root, as in
// http://127.0.0.1:8470, or its NotificationBroker endpoint. It does not connect.
func New(address string, options ...Option) (*Client, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, fmt.Errorf("%w: %q is not an http or https URL", ErrInvalid, address)
	} else if u.User != nil {
		return nil, fmt.Errorf("%w: %s holds a user name, which would show in logs: give the credentials apart", ErrInvalid, u.Redacted())
	}
	if strings.Trim(u.Path, "/") == "" {
		u.Path = brokerPath
	}
	c := &Client{endpoint: u.String(), version: soap.V11, log: slog.Default(), http: http.Client{Transport: sharedTransport()}}
	c.compass = newCompass(c, *u)
	if stem, ok := strings.CutSuffix(u.Path, "/NotificationBroker"); ok {
		u.Path = stem + "/CreatePullPoint"
	}
	c.pullPoints = u.String()
	for _, option := range options {
		option(c)
	}
	if err := c.credentials.fit(&c.http); err != nil {
		return nil, err
	}
	// A redirect can turn a POST into a GET, whose 200 would pass for an acknowledgement.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c, nil
}

// Endpoint returns the URL of the broker's NotificationBroker.
func (c *Client) Endpoint() string { return c.endpoint }

// sharedTransport keeps more idle connections than net/http's two, so that
// concurrent publishers do not dial for each request.
var sharedTransport = sync.OnceValue(func() http.RoundTripper {
	usual, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return http.DefaultTransport
	}
	transport := usual.Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	return transport
})
