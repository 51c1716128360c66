package peer

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/belfry-mq/belfry/pde/sched"
)

// Lane is a kind of traffic. Each has a connection of its own to a peer, so that
// nothing urgent queues behind something large.
type Lane uint32

// The lanes.
const (
	Control Lane = iota // heartbeats, votes, gossip, small requests
	Data                // log entries, links, forwarded requests
	Bulk                // snapshots
	urgent              // and above: the messages of one class that ranks above the default
	lanes   = urgent + Lane(sched.Default)
)

// LaneFor returns the one for messages of a class.
func LaneFor(class sched.Lane) Lane {
	if class < sched.Default {
		return urgent + Lane(class)
	}
	return Data
}

// class returns whose share of a Limit the lane has.
func (l Lane) class() sched.Lane {
	if l >= urgent {
		return sched.Lane(l - urgent)
	}
	return sched.Default
}

// redialAfter is how long a failure to dial stands for the next tries too.
const redialAfter = 100 * time.Millisecond

// remote is what is known of one peer.
type remote struct {
	limit atomic.Pointer[Limit]
	sent  atomic.Int64

	mu sync.Mutex
	// told is the address in the roster, and heard one that the peer has given since.
	told, heard string
	// hidden says that it cannot be dialled from here.
	hidden bool
	// routed has the streams that this node has opened to it.
	routed map[*Stream]Lane
	lanes  [lanes]struct {
		sessions []*yamux.Session // two, if both ends dialled at once
		dialling chan struct{}
		failure  error
		failedAt time.Time
	}
}

func (n *Network) remote(node string) *remote {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.peers[node] == nil {
		n.peers[node] = &remote{routed: map[*Stream]Lane{}}
	}
	return n.peers[node]
}

// Tell gives the address that the roster has for a node.
func (n *Network) Tell(node, address string) {
	p := n.remote(node)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.told = address
}

// SetHidden says whether a node is one that cannot be dialled from here, and must dial itself.
func (n *Network) SetHidden(node string, hidden bool) {
	p := n.remote(node)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hidden = hidden
}

// Hear gives an address that a node has named itself. The roster cannot follow
// such changes while the manager is down.
func (n *Network) Hear(node, address string) {
	p := n.remote(node)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heard = address
}

// Connected reports whether there is a connection to a node.
func (n *Network) Connected(node string) bool { return n.remote(node).connected(Control) }

// Failing reports whether a node has no connection, and could not be dialled a moment ago.
func (n *Network) Failing(node string) bool {
	p := n.remote(node)
	if p.connected(Control) {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range p.lanes {
		if time.Since(p.lanes[i].failedAt) < 2*handshakeTimeout {
			return true
		}
	}
	return false
}

func (p *remote) connected(lane Lane) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.lanes[lane].sessions, func(s *yamux.Session) bool { return !s.IsClosed() })
}

// HangUp closes the connections to a node.
func (n *Network) HangUp(node string) { n.remote(node).hangUp() }

func (p *remote) hangUp() {
	p.mu.Lock()
	var sessions []*yamux.Session
	for i := range p.lanes {
		sessions = append(sessions, p.lanes[i].sessions...)
	}
	p.mu.Unlock()
	for _, session := range sessions {
		_ = session.Close()
	}
}

// session returns a connection to a node. All who need one wait for the same dial.
func (n *Network) session(ctx context.Context, node string, lane Lane) (*yamux.Session, error) {
	if n.isRemoved(node) {
		return nil, errRemoved
	}
	p := n.remote(node)
	l := &p.lanes[lane]
	for {
		p.mu.Lock()
		l.sessions = slices.DeleteFunc(l.sessions, (*yamux.Session).IsClosed)
		if count := len(l.sessions); count > 0 { // the newest, as a peer that restarts leaves the old one dangling
			defer p.mu.Unlock()
			return l.sessions[count-1], nil
		}
		if time.Since(l.failedAt) < redialAfter {
			defer p.mu.Unlock()
			return nil, l.failure
		}
		first := l.dialling == nil
		if first {
			l.dialling = make(chan struct{})
		}
		dialling := l.dialling
		p.mu.Unlock()
		if first && !n.background(func() { p.dialled(lane, n.connect(node, lane)) }) {
			p.dialled(lane, net.ErrClosed)
		}
		select {
		case <-dialling:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (p *remote) dialled(lane Lane, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := &p.lanes[lane]
	if close(l.dialling); err != nil {
		l.failure, l.failedAt = err, time.Now()
	}
	l.dialling = nil
}

// background runs f, unless the network is closed.
func (n *Network) background(f func()) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ctx.Err() != nil {
		return false
	}
	n.running.Go(f)
	return true
}

func (n *Network) sessionConfig(lane Lane) *yamux.Config {
	config := yamux.DefaultConfig()
	config.LogOutput, config.AcceptBacklog, config.StreamCloseTimeout = io.Discard, 4096, 10*time.Second
	if lane == Control { // which tells for all lanes whether the peer is there, since theirs may be slow
		config.KeepAliveInterval, config.ConnectionWriteTimeout = n.config.Patience/5, n.config.Patience
	} else {
		config.KeepAliveInterval, config.ConnectionWriteTimeout = 5*time.Second, 30*time.Second
		config.MaxStreamWindowSize = 2 << 20
	}
	return config
}

// keep has a connection carry streams, in both directions, until it breaks.
func (n *Network) keep(conn *tls.Conn, lane Lane, theirs *Hello, side func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error)) error {
	if err := conn.SetDeadline(time.Time{}); err != nil {
		return err
	}
	session, err := side(abruptly{conn}, n.sessionConfig(lane))
	if err != nil {
		return err
	}
	node := nodeAt(conn)
	p := n.remote(node)
	p.mu.Lock()
	l := &p.lanes[lane]
	p.heard, l.sessions = theirs.Address, append(slices.DeleteFunc(l.sessions, (*yamux.Session).IsClosed), session)
	p.mu.Unlock()
	n.running.Go(func() {
		defer context.AfterFunc(n.ctx, func() { _ = session.Close() })()
		for stream, err := session.AcceptStream(); err == nil; stream, err = session.AcceptStream() {
			n.running.Go(func() { n.opened(&Stream{Conn: p.meter(stream, lane), Node: node}, lane) })
		}
		if _ = session.Close(); lane == Control && !p.connected(Control) {
			p.hangUp()
		}
	})
	return nil
}

// abruptly closes a connection without the farewell of TLS, which waits for a peer that has hung.
type abruptly struct{ *tls.Conn }

func (a abruptly) Close() error { return a.NetConn().Close() }
