package outbound

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/belfry-mq/belfry/wsn/buffers"
	"github.com/belfry-mq/belfry/wsn/http1"
)

// way is all that the check of a connection depends on, beside its target.
type way struct {
	adminRoute string
	proxy      *url.URL
	// forwarded says that the proxy takes the requests themselves, and makes no tunnel.
	forwarded bool
}

// line is what requests have in common if they may share a connection.
type line struct {
	way
	// These are zero if it is forwarded.
	target target
	secure bool
}

// call is a request that is ready to go.
type call struct {
	Request
	line
	id       *identity
	url      *url.URL
	deadline time.Time
	sent     bool
}

// surelyOpen is for how long a connection can be idle without its server being about to close it.
const surelyOpen = 900 * time.Millisecond

// exchange tries again if a kept connection turns out to have been closed.
func (c *Client) exchange(ctx context.Context, call *call) (*http.Response, []byte, error) {
	buffer := buffers.Get(0)
	defer buffer.Free()
	head, err := call.appendHead(buffer.B)
	if err != nil {
		return nil, nil, err
	}
	mostIdle := idleLifetime
	if call.Once {
		mostIdle = surelyOpen
	}
	for ctx.Err() == nil {
		conn := call.id.idle.take(call.line, mostIdle)
		kept := conn != nil
		if !kept {
			if conn, err = c.connect(ctx, call); err != nil {
				return nil, nil, err
			}
		}
		_ = conn.SetDeadline(call.deadline) // or the request fails too
		detach := context.AfterFunc(ctx, func() { _ = conn.Close() })
		call.sent = true
		response, reply, err := conn.Exchange(head, call.Body, call.Read)
		stale := kept && !call.Once && !conn.Answered() && !errors.Is(err, os.ErrDeadlineExceeded)
		if detach() && conn.Reusable() {
			call.id.idle.keep(call.line, conn)
		} else {
			_ = conn.Close()
		}
		if response != nil || !stale {
			return response, reply, err
		}
	}
	return nil, nil, ctx.Err()
}

func (call *call) appendHead(dst []byte) ([]byte, error) {
	for name, values := range call.Header {
		for _, value := range values {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				return nil, fmt.Errorf("the header %.80q cannot be sent in HTTP", name)
			}
		}
	}
	host, err := httpguts.PunycodeHostPort(hostOf(call.url))
	target := call.url.RequestURI()
	if call.forwarded {
		target = "http://" + host + target
		if user := call.proxy.User; user != nil {
			password, _ := user.Password()
			call.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
		}
	}
	return http1.AppendHead(dst, call.Method, target, host, call.Header), err
}

// hostOf leaves out an empty port, and the zone of an address, which means nothing elsewhere.
func hostOf(u *url.URL) string {
	host := strings.TrimSuffix(u.Host, ":")
	if zone, end := strings.Index(host, "%"), strings.LastIndex(host, "]"); 0 <= zone && zone < end {
		return host[:zone] + host[end:]
	}
	return host
}

func (c *Client) connect(ctx context.Context, call *call) (*http1.Conn, error) {
	ctx, cancel := context.WithDeadline(ctx, call.deadline)
	defer cancel()
	dialling, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	var conn net.Conn
	var err error
	if call.forwarded { // to the proxy, which the operator has chosen
		if conn, err = c.config.Dial(dialling, "tcp", call.proxy.Host); err != nil {
			err = fmt.Errorf("reach the proxy: %w", err)
		} else if call.proxy.Scheme == "https" {
			conn, err = shakeHands(ctx, conn, &tls.Config{}, call.proxy.Hostname())
		}
	} else if conn, err = c.dial(dialling, call.way, call.target); err == nil && call.secure {
		conn, err = shakeHands(ctx, conn, call.id.tls.Clone(), call.target.host())
	}
	if err != nil {
		return nil, err
	}
	return http1.NewConn(conn), nil
}

func shakeHands(ctx context.Context, raw net.Conn, config *tls.Config, host string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	config.ServerName = host
	conn := tls.Client(raw, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = raw.Close()
		if ctx.Err() != nil {
			err = errors.New("the TLS handshake has timed out")
		}
		return nil, err
	}
	return conn, nil
}
