package outbound

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"time"
)

// way is all that the check of a connection depends on, beside its target.
// Only requests of one way share connections.
type way struct {
	adminRoute string
	proxy      *url.URL
	// forwarded says that the proxy takes the requests themselves, and makes no tunnel.
	forwarded bool
}

func (c *Client) transport(id *identity, w way) *http.Transport {
	transport, ok := id.transports.Load(w)
	if !ok {
		transport, _ = id.transports.LoadOrStore(w, c.newTransport(id, w))
	}
	return transport.(*http.Transport)
}

func (c *Client) newTransport(id *identity, w way) *http.Transport {
	transport := &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, dialTimeout)
			defer cancel()
			if w.forwarded { // so this is the proxy, which the operator has chosen
				return c.config.Dial(ctx, network, address)
			}
			host, port, _ := net.SplitHostPort(address)
			t, err := parseTarget(host, port)
			if err != nil {
				return nil, err
			}
			return c.dial(ctx, w, t)
		},
		TLSHandshakeTimeout: dialTimeout,
		// Busy connections are not limited by host, or one consumer that hangs
		// would hold up its neighbours.
		MaxIdleConns:           4096,
		MaxIdleConnsPerHost:    256,
		IdleConnTimeout:        30 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
		DisableCompression:     true,
	}
	if w.forwarded {
		transport.Proxy = http.ProxyURL(w.proxy)
	} else {
		transport.TLSClientConfig = id.tls
	}
	return transport
}

func (id *identity) closeIdle() {
	for _, transport := range id.transports.Range {
		transport.(*http.Transport).CloseIdleConnections()
	}
}
