package sdk

import (
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
)

type credentials struct {
	authorization string
	tls           *tls.Config
}

// WithPassword signs in by HTTP Basic. Without TLS, others on the network can read it.
func WithPassword(name, password string) Option {
	return func(c *Client) {
		c.credentials.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(name+":"+password))
	}
}

// WithToken signs in by a bearer token. Without TLS, others on the network can read it.
func WithToken(token string) Option {
	return func(c *Client) { c.credentials.authorization = "Bearer " + strings.TrimSpace(token) }
}

// WithTLS sets the authorities that the broker's certificate may be from, and the certificate to sign in with.
func WithTLS(config *tls.Config) Option { return func(c *Client) { c.credentials.tls = config } }

func (c credentials) fit(client *http.Client) error {
	if c.tls == nil {
		return nil
	}
	transport, ok := cmp.Or(client.Transport, http.DefaultTransport).(*http.Transport)
	if !ok {
		return fmt.Errorf("%w: WithTLS needs an HTTP client whose transport is an *http.Transport", ErrInvalid)
	}
	transport = transport.Clone()
	transport.TLSClientConfig, client.Transport = c.tls.Clone(), transport
	return nil
}

// sign keeps credentials that were meant for TLS from an address without it.
func (c *Client) sign(request *http.Request) {
	if c.credentials.authorization != "" && (request.URL.Scheme == "https" || !strings.HasPrefix(c.endpoint, "https:")) {
		request.Header.Set("Authorization", c.credentials.authorization)
	}
}
