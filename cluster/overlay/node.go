// Package overlay makes a node a member of an overlay. It joins or founds one,
// follows the manager's state, runs the replicas that this gives it, and finds
// the leaders of the rest. A node that runs alone is an overlay of one.
//
// It is Belfry's own, and no part of the offered API.
package overlay

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/gossip"
	"github.com/belfry-mq/belfry/cluster/heads"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/store"
)

// Config describes a node.
type Config struct {
	Store *store.Store
	// Self is the node as it wants to be in the roster. An empty name or cluster
	// stays as it is there; in a newcomer, the name is DefaultName.
	Self        *manager.Node
	DefaultName string
	// Routing is as in a manager.Application.
	Routing string

	// Listener is nil for a node that runs alone.
	Listener net.Listener
	Token    string
	// Join has addresses of members. If Expect is above 0, they may all be
	// newcomers too, and found an overlay once so many have met.
	Join                         []string
	Expect                       int
	JoinTimeout, ElectionTimeout time.Duration

	// Proxy, if set, is the HTTP proxy through which other clusters are dialled.
	Proxy      *url.URL
	Dial       peer.Dialer
	LookupHost func(ctx context.Context, host string) ([]string, error)
	Random     func(n int) []byte
	Log        *slog.Logger

	Host Host
}

// Host is the rest of the node.
type Host interface {
	// Shard returns the machine of a home or a gateway, and what to call when it has stopped.
	Shard(g *manager.Group, replica *store.Replica) (machine cluster.Machine, stopped func())
	// Policy reads a state's settings, and Check says what would be wrong with them after a command.
	Policy(*manager.State) manager.Policy
	Check(*manager.State, *manager.Command) error
	// Summarise is the PDE service, which runs at the manager's leader. It instantiates priority rules.
	Summarise(document string) ([]byte, error)
	// Enforce returns once the shards that this node leads follow its state.
	Enforce(context.Context)
	// Links returns those from the shards that it leads.
	Links() []*Link
	// Evacuating reports whether one of them has work left for a drain.
	Evacuating() bool
	Load() *gossip.Load
}

// Node is this node's membership.
type Node struct {
	Network *peer.Network
	Map     *heads.Map

	config Config
	key    ed25519.PrivateKey
	// latest is nil until the node is a member.
	latest atomic.Pointer[edition]
	pool   atomic.Pointer[gossip.Pool]
	// ahead has the id of a node that is said to know a later state.
	ahead   chan string
	removed chan struct{}

	own struct {
		sync.Mutex
		*Own
	}
	newcomer newcomer
	replicas replicas
	leaders  leaders

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	undo    []func()
}

// New opens the node's end of the network. Call Start next, and Stop in any case.
func New(config Config) (*Node, error) {
	n := &Node{config: config, ahead: make(chan string, 1), removed: make(chan struct{})}
	n.own.Own = new(Own)
	if found, err := config.Store.ReadOwn(n.own.Own); err != nil {
		return nil, err
	} else if !found {
		if len(config.Store.Replicas()) > 0 {
			return nil, errors.New("the data folder holds replicas, but not whose they are: start with an empty one")
		}
		n.own.Seed = config.Random(ed25519.SeedSize)
		config.Store.WriteOwn(n.own.Own)
	}
	n.key = ed25519.NewKeyFromSeed(n.own.Seed)
	var err error
	n.Network, err = peer.Start(peer.Config{
		Key: n.key, Listener: config.Listener, Address: config.Self.Address, Token: config.Token,
		Patience: 5 * config.ElectionTimeout, Dial: n.dial, Log: config.Log,
		Route: func(node string, lane peer.Lane) ([]string, error) { return n.Map.Route(node, lane) },
	})
	n.Map = heads.New(heads.Config{
		Network: n.Network, Round: config.ElectionTimeout, Heard: n.Heard, Log: config.Log, Leads: n.replicas.leads,
		Dead: func(node string) bool { _, dead := n.news(node); return dead },
	})
	n.ctx, n.cancel = context.WithCancel(context.Background())
	return n, err
}

// Start returns once the node is a member, and its replicas run. For a node that
// has been one before, that takes nobody else.
func (n *Node) Start(ctx context.Context) error {
	if n.own.State != nil {
		if err := n.resume(); err != nil {
			return err
		}
	}
	n.undo = append(n.undo,
		n.Network.Serve(peer.Greetings, peer.Answering(n.greeted)),
		n.Network.Serve(stateService, peer.Answering(n.watched)),
		n.Network.Serve(reportService, peer.Answering(n.inquired)),
		n.Network.Serve(recoverService, peer.Answering(n.recovering)))
	enter := n.checkSeeds
	if n.latest.Load() == nil {
		enter = n.join
	}
	if err := enter(ctx); err != nil {
		return err
	}
	n.undo = append(n.undo, n.stopReplicas)
	if err := n.host(); err != nil {
		return err
	}
	n.running.Go(n.keepHosting)
	n.running.Go(n.keepRegistered)
	if n.config.Listener == nil {
		return nil
	}
	n.running.Go(n.followManager)
	n.running.Go(n.followPeers)
	n.running.Go(n.seekTheMissing)
	n.running.Go(n.callTheLost)
	n.running.Go(func() { n.Map.Run(n.ctx) })
	return n.startGossip()
}

// Node returns the id of the node whose record it is.
func (x *Own) Node() string {
	return peer.IDOf(ed25519.NewKeyFromSeed(x.Seed).Public().(ed25519.PublicKey))
}

// resume takes up a membership that is stored.
func (n *Node) resume() error {
	roster := n.own.State.Roster
	switch {
	case n.own.LockedOut:
		return manager.ErrRemoved
	case len(roster.Nodes) > 1 && n.config.Listener == nil:
		return errors.New("this data folder belongs to an overlay of several nodes: start it with --peer-listen and --token-file")
	}
	id, self := n.Network.ID, n.config.Self
	if err := cmp.Or(roster.CheckMove(id, self.Cluster), roster.CheckRename(id, self.Name),
		roster.CheckRouting(id, roster.Node(id).Cluster, n.config.Routing), n.Network.SetCredentials(n.own.Credentials)); err != nil {
		return err
	}
	n.publish(n.own.State)
	return nil
}

// Stop stops the node's replicas, and hangs up on its peers.
func (n *Node) Stop() {
	n.cancel()
	n.running.Wait()
	for _, undo := range slices.Backward(n.undo) {
		undo()
	}
	n.Network.Close()
	if pool := n.pool.Load(); pool != nil { // last, so that it waits for no peer
		pool.Stop()
	}
}

// Removed is closed when the node learns that it is a member no more.
func (n *Node) Removed() <-chan struct{} { return n.removed }

// Ousted reports whether that has come without warning, so that its replicas have not moved.
func (n *Node) Ousted() bool {
	n.own.Lock()
	defer n.own.Unlock()
	return n.own.LockedOut && !n.own.State.GetRoster().Node(n.Network.ID).GetLeaving()
}
