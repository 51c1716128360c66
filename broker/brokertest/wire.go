package brokertest

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// port stays open for the whole test, so that nobody takes it while its node is
// down. Meanwhile it hangs up on whoever calls.
type port struct {
	socket  net.Listener
	current atomic.Pointer[listener]
}

func openPort(t testing.TB) *port {
	t.Helper()
	socket, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("listen on loopback: %v", err)
	}
	p := &port{socket: socket}
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for conn, err := socket.Accept(); err == nil; conn, err = socket.Accept() {
			if l := p.current.Load(); l == nil || !l.offer(conn) {
				_ = conn.Close()
			}
		}
	})
	t.Cleanup(func() {
		_ = socket.Close()
		accepting.Wait()
	})
	return p
}

func (p *port) address() string { return p.socket.Addr().String() }

// wire is the network of one run of a node, which can be cut.
type wire struct {
	ports []*port
	whole context.Context
	cut   func()

	mu    sync.Mutex
	conns map[net.Conn]bool
}

func newWire(ports ...*port) *wire {
	whole, cancel := context.WithCancel(context.Background())
	w := &wire{ports: ports, whole: whole, conns: map[net.Conn]bool{}}
	w.cut = func() { // nothing may get out once it has returned
		cancel()
		w.mu.Lock()
		defer w.mu.Unlock()
		for conn := range w.conns {
			_ = conn.Close()
		}
	}
	return w
}

func (w *wire) carry(conn net.Conn) net.Conn {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.conns[conn] = true; w.whole.Err() != nil {
		_ = conn.Close()
	}
	return carried{conn, w}
}

type carried struct {
	net.Conn
	wire *wire
}

func (c carried) Close() error {
	c.wire.mu.Lock()
	defer c.wire.mu.Unlock()
	delete(c.wire.conns, c.Conn)
	return c.Conn.Close()
}

func (w *wire) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if w.whole.Err() != nil {
		return nil, net.ErrClosed
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return w.carry(conn), nil
}

func (w *wire) listen(network, address string) (net.Listener, error) {
	for _, p := range w.ports {
		if p != nil && p.address() == address {
			l := &listener{Listener: p.socket, wire: w, conns: make(chan net.Conn)}
			l.open, l.close = context.WithCancel(context.Background())
			p.current.Store(l)
			return l, nil
		}
	}
	return nil, &net.OpError{Op: "listen", Net: network, Err: net.InvalidAddrError("brokertest chooses the addresses")}
}

// listener is one run's use of a port.
type listener struct {
	net.Listener
	wire  *wire
	conns chan net.Conn
	open  context.Context
	close context.CancelFunc
}

func (l *listener) offer(conn net.Conn) bool {
	select {
	case l.conns <- conn:
		return true
	case <-l.open.Done():
		return false
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return l.wire.carry(conn), nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.close()
	return nil
}

// whileWhole silences a node that has been killed.
type whileWhole struct {
	slog.Handler
	wire *wire
}

func (h whileWhole) Enabled(ctx context.Context, level slog.Level) bool {
	return h.wire.whole.Err() == nil && h.Handler.Enabled(ctx, level)
}
