package peer

import (
	"context"
	"net"
	"sync"
)

func (n *Network) offer(service string, s *Stream) bool {
	n.mu.Lock()
	l := n.services[service]
	n.mu.Unlock()
	if l == nil {
		return false
	}
	select {
	case l.streams <- s:
		return true
	case <-l.closed:
	case <-n.ctx.Done():
	}
	return false
}

// Listen offers a service. Its connections are Streams, and outlive the listener.
func (n *Network) Listen(service string) net.Listener {
	l := &listener{network: n, service: service, streams: make(chan *Stream), closed: make(chan struct{})}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.services[service] = l
	return l
}

type listener struct {
	network *Network
	service string
	streams chan *Stream
	closed  chan struct{}
	closing sync.Once
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case s := <-l.streams:
		return s, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.network.services[l.service] == l {
		delete(l.network.services, l.service)
	}
	return nil
}

func (l *listener) Addr() net.Addr { return &net.UnixAddr{Net: "peer", Name: l.service} }

// Handler serves one stream, which is closed when it returns or ctx ends.
type Handler func(ctx context.Context, s *Stream)

// Serve offers a service until stop is called, which waits for its handlers.
func (n *Network) Serve(service string, handle Handler) (stop func()) {
	l := n.Listen(service)
	ctx, cancel := context.WithCancel(context.Background())
	var handlers sync.WaitGroup
	handlers.Go(func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			handlers.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
				handle(ctx, conn.(*Stream))
			})
		}
	})
	return func() {
		_ = l.Close()
		cancel()
		handlers.Wait()
	}
}
