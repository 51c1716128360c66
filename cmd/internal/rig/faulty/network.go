package faulty

import (
	"context"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/belfry-mq/belfry/wsn/retry"
)

// Dial opens a connection that heeds the conditions in both directions. Only the
// end that dials knows the other by its address, so listeners need no wrapping.
func (w *World) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	out := func(c *Conditions) bool { return slices.Contains(c.Mute, address) }
	in := func(c *Conditions) bool { return slices.Contains(c.Deaf, address) }
	if err := w.pass(ctx, func(c *Conditions) bool { return out(c) || in(c) }); err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	remote, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	go w.carry(remote, far, out)
	go w.carry(far, remote, in)
	return conn{near, remote}, nil
}

// pass waits until a way is open.
func (w *World) pass(ctx context.Context, blocked func(*Conditions) bool) error {
	for c := w.conditions.Load(); blocked(c); c = w.conditions.Load() {
		if c.Reset {
			return syscall.ECONNRESET
		}
		if err := retry.Wait(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// carry copies one direction. The end of the stream is held up as its bytes are.
func (w *World) carry(to, from net.Conn, blocked func(*Conditions) bool) {
	defer to.Close()
	defer from.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if w.pass(context.Background(), blocked) != nil || err != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// conn is a pipe with the addresses of the connection behind it.
type conn struct {
	net.Conn
	remote net.Conn
}

func (c conn) LocalAddr() net.Addr  { return c.remote.LocalAddr() }
func (c conn) RemoteAddr() net.Addr { return c.remote.RemoteAddr() }
