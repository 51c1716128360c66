package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/belfry-mq/belfry/wsn/retry"
)

var errRemoved = Refusal("the node has been removed from the overlay")

// Reach has the node connected to another, in the background, for that one to use.
func (n *Network) Reach(node string) {
	ended, cancel := context.WithCancel(n.ctx)
	cancel()
	_, _ = n.session(ended, node, Control) // the next call tries again
}

// connect dials a node or, failing that, asks it to dial over a connection that it has made.
func (n *Network) connect(node string, lane Lane) error {
	err := n.dialPeer(node, lane)
	if err == nil || lane == Control || !n.Connected(node) {
		return err
	}
	if !errors.Is(err, errHidden) && n.ctx.Err() == nil && n.dueToWarn() {
		n.config.Log.Warn("cannot dial a node that has dialled this one: check its --peer-advertise, or give it --outbound-only", "cause", err)
	}
	ctx, cancel := context.WithTimeout(n.ctx, handshakeTimeout)
	defer cancel()
	err = n.askToDial(ctx, node, lane)
	for err == nil && !n.remote(node).connected(lane) { // this end may be a little behind
		err = retry.Wait(ctx, time.Millisecond)
	}
	return err
}

const dialService = "dial"

var errCannotDial = Refusal("the node cannot dial this one")

func (n *Network) askToDial(ctx context.Context, node string, lane Lane) error {
	s, err := n.OpenDirect(ctx, node, Control, dialService)
	if err != nil {
		return err
	}
	return Ask(ctx, s, &Hello{Lane: uint32(lane)}, new(Hello))
}

func (n *Network) dialBack(_ context.Context, s *Stream, asked *Hello) (*Hello, error) {
	if Lane(asked.Lane) >= lanes || n.dialPeer(s.Node, Lane(asked.Lane)) != nil {
		return nil, errCannotDial
	}
	return new(Hello), nil
}

// CannotBeDialledBy reports whether a node that answers has just tried that in vain.
func (n *Network) CannotBeDialledBy(ctx context.Context, node string) bool {
	return errors.Is(n.askToDial(ctx, node, Data), errCannotDial)
}

var errHidden = errors.New("the node is outbound only, and has not dialled this one")

func (n *Network) dialPeer(node string, lane Lane) error {
	p := n.remote(node)
	p.mu.Lock()
	addresses, hidden := slices.Compact([]string{p.heard, p.told}), p.hidden
	p.mu.Unlock()
	if hidden {
		return errHidden
	}
	err := errors.New("the node's address is not known")
	for _, address := range addresses {
		if address == "" || n.config.Listener == nil {
			continue
		}
		var conn *tls.Conn
		if conn, err = n.dial(n.ctx, address, memberProtocol); err != nil {
			continue
		}
		if err = n.introduce(conn, node, lane); err == nil {
			return nil
		}
		_ = conn.Close()
	}
	return err
}

func nodeAt(conn *tls.Conn) string {
	return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
}

// introduce begins a connection that this node has dialled.
func (n *Network) introduce(conn *tls.Conn, node string, lane Lane) error {
	if nodeAt(conn) != node {
		return fmt.Errorf("another node is at %s", conn.RemoteAddr())
	}
	theirs := new(Hello)
	if err := errors.Join(Send(conn, &Hello{Address: n.config.Address, Lane: uint32(lane)}), receive(conn, theirs, smallFrameBytes)); err != nil {
		return err
	}
	if theirs.LockedOut {
		n.lockOut()
		return errRemoved
	}
	return n.keep(conn, lane, theirs, yamux.Client)
}

// welcome is the other end of introduce.
func (n *Network) welcome(conn *tls.Conn) error {
	theirs, removed := new(Hello), n.isRemoved(nodeAt(conn))
	switch err := errors.Join(receive(conn, theirs, smallFrameBytes), Send(conn, &Hello{Address: n.config.Address, LockedOut: removed})); {
	case err != nil:
		return err
	case removed:
		return errRemoved
	case Lane(theirs.Lane) >= lanes:
		return errVersion
	}
	return n.keep(conn, Lane(theirs.Lane), theirs, yamux.Server)
}
