package http1

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"
)

// handover is the listener from which net/http gets the connections that leave the lane.
type handover struct {
	net.Listener
	offers chan accepted
	closed chan struct{}
	once   sync.Once
	last   accepted
}

type accepted struct {
	ctx  context.Context
	conn net.Conn
	err  error
}

func newHandover(l net.Listener) *handover {
	return &handover{Listener: l, offers: make(chan accepted), closed: make(chan struct{})}
}

func (h *handover) offer(a accepted) (taken bool) {
	select {
	case h.offers <- a:
		return true
	case <-h.closed:
		return false
	}
}

func (h *handover) Accept() (net.Conn, error) {
	select {
	case h.last = <-h.offers:
		return h.last.conn, h.last.err
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

// connContext is called after each Accept, by the same goroutine.
func (h *handover) connContext(context.Context, net.Conn) context.Context { return h.last.ctx }

func (h *handover) Close() error {
	h.once.Do(func() { close(h.closed) })
	return h.Listener.Close()
}

// resumed is a connection with the bytes that the lane has read and not used.
type resumed struct {
	net.Conn
	unread []byte
	// timed says that the time for a head is running, and must not begin anew.
	timed bool
}

func (r *resumed) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		return r.Conn.Read(p)
	}
	n := copy(p, r.unread)
	if r.unread, r.timed = r.unread[n:], false; len(r.unread) == 0 {
		r.unread = nil
	}
	return n, nil
}

func (r *resumed) SetReadDeadline(t time.Time) error {
	if r.timed {
		return nil
	}
	return r.Conn.SetReadDeadline(t)
}

func (r *resumed) CloseWrite() error { return closeWrite(r.Conn) }

func closeWrite(c net.Conn) error {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// resumedTLS has the method by which net/http fills in a request's TLS.
type resumedTLS struct{ *resumed }

func (r resumedTLS) ConnectionState() tls.ConnectionState {
	return r.Conn.(*tls.Conn).ConnectionState()
}
