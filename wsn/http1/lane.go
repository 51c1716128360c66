package http1

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// These are as net/http has them.
const (
	// maxUnread is as much of a body as is skipped to keep its connection.
	maxUnread = 256 << 10
	// linger lets a client read a refusal, before the rest of its request causes a reset.
	linger = 500 * time.Millisecond
)

// conn is a connection on the lane.
type conn struct {
	net.Conn
	server *Server
	// idle is true between requests. Whoever makes it false has the connection: to serve, or to close.
	idle  atomic.Bool
	tls   *tls.ConnectionState
	in    *bufio.Reader
	head  *head // the latest
	reply response
}

// serve returns the connection for net/http to go on with, or nil if it is to be closed.
func (c *conn) serve(ctx context.Context) net.Conn {
	limits := c.server.full
	headTimeout := cmp.Or(limits.ReadHeaderTimeout, limits.ReadTimeout)
	if !c.shakeHands(ctx, headTimeout) {
		c.idle.Store(false)
		return c.Conn
	}
	ctx, cancel := context.WithCancel(context.WithValue(ctx, http.LocalAddrContextKey, c.LocalAddr()))
	defer cancel()
	defer c.survive()
	c.in = bufio.NewReader(c.Conn)
	for wait := headTimeout; ; wait = cmp.Or(limits.IdleTimeout, limits.ReadTimeout) {
		first := c.head == nil
		data, ok := c.await(wait, first)
		if !ok {
			return nil
		}
		length, ok := c.readHead(data)
		if !ok {
			return c.resume(data, first)
		}
		if !c.answer(ctx, length) {
			return nil
		}
		c.idle.Store(true)
	}
}

// shakeHands reports whether HTTP/1.1 can follow. If TLS has failed, net/http gets the same error, and deals with it.
func (c *conn) shakeHands(ctx context.Context, timeout time.Duration) bool {
	secure, ok := c.Conn.(*tls.Conn)
	if !ok {
		return true
	}
	_ = c.SetDeadline(after(timeout)) // as everywhere, a failure shows in what follows
	if secure.HandshakeContext(ctx) != nil {
		return false
	}
	_ = c.SetDeadline(time.Time{})
	c.tls = new(secure.ConnectionState())
	return c.tls.NegotiatedProtocol == "" || c.tls.NegotiatedProtocol == "http/1.1"
}

func after(timeout time.Duration) time.Time {
	if timeout <= 0 {
		return time.Time{}
	}
	return time.Now().Add(timeout)
}

// await returns the first bytes of a request. A head that is not all among them is left to net/http.
func (c *conn) await(timeout time.Duration, first bool) (data []byte, ok bool) {
	if c.server.stopping.Err() != nil {
		return nil, false
	}
	_ = c.SetReadDeadline(after(timeout))
	start, err := c.in.Peek(4)
	if err != nil || !c.idle.Swap(false) {
		return nil, false
	}
	if !first { // some clients end a body with a line break that they do not count
		_, _ = c.in.Discard(len(start) - len(bytes.TrimLeft(start, "\r\n")))
	}
	data, _ = c.in.Peek(c.in.Buffered())
	return data, true
}

// readHead takes a head that is for the lane, and returns the length of its body.
func (c *conn) readHead(data []byte) (length int64, ok bool) {
	size, length, ok := c.head.match(data)
	if !ok {
		c.head = parseHead(data)
		if size, length, ok = c.head.match(data); !ok || !c.server.takes(c.head.request.URL.Path) {
			return 0, false
		}
		c.head.request.RemoteAddr, c.head.request.TLS = c.RemoteAddr().String(), c.tls
	}
	_, _ = c.in.Discard(size)
	return length, true
}

func (c *conn) resume(unread []byte, timed bool) net.Conn {
	r := &resumed{Conn: c.Conn, unread: bytes.Clone(unread), timed: timed}
	if c.tls != nil {
		return resumedTLS{r}
	}
	return r
}

// answer serves one request, and reports whether another may follow.
func (c *conn) answer(ctx context.Context, length int64) bool {
	limits := c.server.full
	if length > int64(c.in.Buffered()) {
		_ = c.SetReadDeadline(after(limits.ReadTimeout))
	}
	_ = c.SetWriteDeadline(after(limits.WriteTimeout))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	own := &struct {
		url  url.URL
		body body
	}{*c.head.request.URL, body{c.in, length}}
	r := c.head.request.WithContext(ctx)
	r.URL, r.Body, r.ContentLength = &own.url, &own.body, length

	c.reply.begin(c, &own.body, r.Close)
	limits.Handler.ServeHTTP(&c.reply, r)
	cancel()
	keep := c.reply.finish()
	_ = c.SetWriteDeadline(time.Time{})
	if own.body.left >= maxUnread {
		_ = closeWrite(c.Conn)
		time.Sleep(linger)
	}
	return own.body.skip() && keep
}

// survive ends a handler's panic, and only its connection with it.
func (c *conn) survive() {
	if cause := recover(); cause != nil && cause != http.ErrAbortHandler { //nolint:errorlint // It is raised bare.
		cmp.Or(c.server.full.ErrorLog, log.Default()).Printf("http: panic serving %v: %v\n%s", c.RemoteAddr(), cause, debug.Stack())
	}
}

func (c *conn) end() {
	_ = c.Close()
	if tell := c.server.full.ConnState; tell != nil {
		tell(c.Conn, http.StateClosed)
	}
}

// body is that of a request.
type body struct {
	in   *bufio.Reader
	left int64
}

func (b *body) Read(p []byte) (int, error) {
	if b.left == 0 {
		return 0, io.EOF
	}
	n, err := b.in.Read(p[:min(int64(len(p)), b.left)])
	if b.left -= int64(n); b.left == 0 {
		return n, io.EOF
	} else if err == io.EOF {
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

func (b *body) Close() error { return nil }

// skip reads what is left, unless that is much, and reports whether it has come to the end.
func (b *body) skip() bool {
	if 0 < b.left && b.left < maxUnread {
		_, _ = io.Copy(io.Discard, b)
	}
	return b.left == 0
}
