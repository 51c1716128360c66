package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
)

// Stream is a connection to a service. Whoever opened it speaks first.
type Stream struct {
	net.Conn
	// Node is the id of the other end.
	Node string
}

// CloseWrite lets the other end read to the end, while this one goes on reading.
func (s *Stream) CloseWrite() error { return s.Conn.Close() }

// Close ends reads and writes that are under way too, which yamux alone does not.
func (s *Stream) Close() error {
	_ = s.SetDeadline(time.Now()) // it fails only if the stream is closed
	return s.Conn.Close()
}

var errNotOffered = errors.New("the node does not offer that at the moment")

// Open returns a stream to a service, once the node has said that it offers
// that. So after an error nothing has been sent. The node may be this one.
func (n *Network) Open(ctx context.Context, node string, lane Lane, service string) (*Stream, error) {
	s := &Stream{Node: node}
	if node == n.ID {
		var other net.Conn
		if s.Conn, other = net.Pipe(); !n.background(func() { n.opened(&Stream{Conn: other, Node: node}) }) {
			return nil, net.ErrClosed
		}
	} else {
		session, err := n.session(ctx, node, lane)
		if err != nil {
			return nil, err
		}
		if s.Conn, err = session.Open(); err != nil {
			return nil, err
		}
	}
	stop := context.AfterFunc(ctx, func() { _ = s.Close() })
	err := exchange(s, &Opening{Service: service}, new(Opening), smallFrameBytes)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("open %s: %w", service, err)
	}
	return s, nil
}

// Call sends a request to a service that is Answering, and reads the reply.
func (n *Network) Call(ctx context.Context, node string, lane Lane, service string, request, reply proto.Message) error {
	s, err := n.Open(ctx, node, lane, service)
	if err != nil {
		return err
	}
	return Ask(ctx, s, request, reply)
}

// opened is the other end of Open.
func (n *Network) opened(s *Stream) {
	opening := new(Opening)
	err := receive(s, opening, smallFrameBytes)
	if err == nil && (opening.Service == Greetings || n.isRemoved(s.Node) || !n.offer(opening.Service, s)) {
		err = errNotOffered
	}
	if _ = respond(s, new(Opening), err); err != nil { // or the service finds the stream broken
		_ = s.Close()
	}
}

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
