// Package peer connects the nodes of an overlay. All their traffic runs as
// streams over mutual-TLS connections, which either end may have dialled, on
// one port.
//
// It is Belfry's own, and no part of the offered API.
package peer

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// Config describes a node's end of the network.
type Config struct {
	Key ed25519.PrivateKey
	// Listener is nil for a node that runs alone. Address is where peers find it.
	Listener net.Listener
	Address  string
	Token    string
	// Patience is how long a peer may be silent before its connections are closed.
	Patience time.Duration
	Dial     Dialer
	// Route returns the nodes that are to relay a stream to a node. If it is nil, none ever do.
	Route func(node string, lane Lane) (relays []string, err error)
	Log   *slog.Logger
}

// Network is a node's connections, and the services that it offers over them.
type Network struct {
	// ID is the node's own.
	ID string

	config    Config
	secret    []byte
	identity  atomic.Pointer[identity]
	weights   atomic.Pointer[sched.Weights]
	lockedOut chan struct{}
	lockOut   func()
	warned    atomic.Int64 // when, in seconds

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	peers    map[string]*remote
	removed  []string
	services map[string]*listener
}

// Start starts to take connections. Until SetCredentials, they can only be greetings.
func Start(config Config) (*Network, error) {
	n := &Network{
		ID: IDOf(config.Key.Public().(ed25519.PublicKey)), config: config,
		lockedOut: make(chan struct{}), peers: map[string]*remote{}, services: map[string]*listener{},
	}
	n.SetWeights(new(sched.Weights))
	n.lockOut = sync.OnceFunc(func() { close(n.lockedOut) })
	stranger, err := selfSigned("", config.Key)
	if err == nil && config.Listener != nil {
		n.secret, err = stretch(config.Token)
	}
	if err != nil {
		return nil, err
	}
	n.identity.Store(&identity{certificate: tls.Certificate{Certificate: [][]byte{stranger}, PrivateKey: config.Key}, authority: x509.NewCertPool()})
	n.ctx, n.cancel = context.WithCancel(context.Background())
	if config.Listener != nil {
		n.running.Go(n.listen)
		stop := n.Serve(dialService, Answering(n.dialBack))
		n.running.Go(func() { <-n.ctx.Done(); stop() })
	}
	return n, nil
}

// Close closes the listener and every connection.
func (n *Network) Close() {
	n.mu.Lock()
	n.cancel()
	n.mu.Unlock()
	if n.config.Listener != nil {
		_ = n.config.Listener.Close()
	}
	n.running.Wait()
}

// LockedOut is closed once a peer has said that this node was removed from the overlay.
func (n *Network) LockedOut() <-chan struct{} { return n.lockedOut }

// LockOut closes that, for a peer that has said so in another way.
func (n *Network) LockOut() { n.lockOut() }

// lastWords is how long a removed node has to finish what it was passing on.
const lastWords = 2 * time.Second

// Remove locks nodes out. It replaces the list.
func (n *Network) Remove(nodes []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.removed = nodes
	for id, p := range n.peers {
		if slices.Contains(nodes, id) {
			delete(n.peers, id)
			time.AfterFunc(lastWords, p.hangUp)
		}
	}
}

func (n *Network) isRemoved(node string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Contains(n.removed, node)
}

// maxStrangers bounds the connections that have not shown who they are. More have to wait.
const maxStrangers = 256

func (n *Network) listen() {
	strangers := make(chan struct{}, maxStrangers)
	for n.ctx.Err() == nil {
		raw, err := n.config.Listener.Accept()
		if err != nil { // closed, or out of descriptors for now
			_ = retry.Wait(n.ctx, 50*time.Millisecond)
			continue
		}
		strangers <- struct{}{}
		n.running.Go(func() {
			defer func() { <-strangers }()
			defer context.AfterFunc(n.ctx, func() { _ = raw.Close() })()
			if err := n.admit(raw); err != nil {
				_ = raw.Close()
				n.turnedAway(raw.RemoteAddr(), err)
			}
		})
	}
}

func (n *Network) admit(raw net.Conn) error {
	conn, err := n.accept(raw)
	switch {
	case err != nil:
		return err
	case conn.ConnectionState().NegotiatedProtocol == greetingProtocol:
		return n.greeted(conn)
	}
	return n.welcome(conn)
}

// turnedAway does not warn of a mere check of the port.
func (n *Network) turnedAway(from net.Addr, cause error) {
	level := slog.LevelDebug
	if (Refused(cause) || errors.As(cause, new(x509.CertificateInvalidError))) && n.dueToWarn() {
		level = slog.LevelWarn
	}
	n.config.Log.Log(n.ctx, level, "turned a peer away", "from", from.String(), "cause", cause)
}

// dueToWarn is true every ten seconds at most.
func (n *Network) dueToWarn() bool {
	last, now := n.warned.Load(), time.Now().Unix()
	return now >= last+10 && n.warned.CompareAndSwap(last, now)
}
