package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
)

// Stream is a connection to a service. Whoever opened it speaks first.
type Stream struct {
	net.Conn
	// Node is the id of the other end.
	Node string
	// Hops has, at the end that opened it, each node that it passes, and then the other end.
	Hops []Hop

	// forget, if set, is called when it is closed.
	forget   func()
	onRead   func()
	openedAt time.Time
}

// Hop is a step of a stream's way.
type Hop struct {
	Node string
	// Trip is the round trip from the node before, when the stream was opened.
	Trip time.Duration
}

// OnRead has f called after each read. It must come before the first.
func (s *Stream) OnRead(f func()) { s.onRead = f }

func (s *Stream) Read(data []byte) (int, error) {
	if s.onRead != nil {
		defer s.onRead()
	}
	return s.Conn.Read(data)
}

// CloseWrite lets the other end read to the end, while this one goes on reading.
func (s *Stream) CloseWrite() error { return s.Conn.Close() }

// Close ends reads and writes that are under way too, which yamux alone does not.
func (s *Stream) Close() error {
	if s.forget != nil {
		s.forget()
	}
	_ = s.SetDeadline(time.Now()) // it fails only if the stream is closed
	return s.Conn.Close()
}

var errNotOffered = errors.New("the node does not offer that at the moment")

// Open returns a stream to a service, once the node has said that it offers
// that. So after an error nothing has been sent. The node may be this one.
func (n *Network) Open(ctx context.Context, node string, lane Lane, service string) (*Stream, error) {
	relays, err := n.route(node, lane)
	if err != nil {
		return nil, err
	}
	s, err := n.open(ctx, append(relays, node), lane, &Opening{Service: service})
	if err == nil && node != n.ID {
		n.remember(s, lane)
	}
	return s, err
}

// OpenDirect is Open with no relay, whatever the route is.
func (n *Network) OpenDirect(ctx context.Context, node string, lane Lane, service string) (*Stream, error) {
	return n.open(ctx, []string{node}, lane, &Opening{Service: service})
}

// open goes through some nodes, of which the last has the service.
func (n *Network) open(ctx context.Context, way []string, lane Lane, opening *Opening) (*Stream, error) {
	conn, err := n.stream(ctx, way[0], lane)
	if err != nil {
		return nil, err
	}
	s, opened := &Stream{Conn: conn, Node: way[len(way)-1], openedAt: time.Now()}, new(Opened)
	stop := context.AfterFunc(ctx, func() { _ = s.Close() })
	opening.Onward = way[1:]
	if err = exchange(s, opening, opened, smallFrameBytes); !stop() {
		err = ctx.Err()
	}
	if err == nil && len(opened.Waits) != len(opening.Onward) {
		err = errVersion
	}
	if err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("open %s: %w", opening.Service, err)
	}
	waits := slices.Concat([]int64{int64(time.Since(s.openedAt))}, opened.Waits, []int64{0})
	for i, node := range way {
		s.Hops = append(s.Hops, Hop{node, time.Duration(waits[i] - waits[i+1])})
	}
	return s, nil
}

// stream begins one to a neighbour.
func (n *Network) stream(ctx context.Context, node string, lane Lane) (net.Conn, error) {
	if node == n.ID {
		ours, theirs := net.Pipe()
		if !n.background(func() { n.opened(&Stream{Conn: theirs, Node: node}, lane) }) {
			return nil, net.ErrClosed
		}
		return ours, nil
	}
	session, err := n.session(ctx, node, lane)
	if err != nil {
		return nil, err
	}
	stream, err := session.Open()
	if err != nil {
		return nil, err
	}
	return n.remote(node).meter(stream, lane), nil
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
func (n *Network) opened(s *Stream, lane Lane) {
	opening := new(Opening)
	err := receive(s, opening, smallFrameBytes)
	sender := s.Node
	switch s.Node = cmp.Or(opening.Origin, sender); {
	case err != nil:
	case opening.Service == Greetings || n.isRemoved(sender) || n.isRemoved(s.Node):
		err = errNotOffered
	case len(opening.Onward) > 0:
		n.relay(s, lane, opening)
		return
	case !n.offer(opening.Service, s):
		err = errNotOffered
	}
	if _ = respond(s, new(Opened), err); err != nil { // or the service finds the stream broken
		_ = s.Close()
	}
}
