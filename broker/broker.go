// Package broker runs a Belfry node inside a Go program, as "belfry serve" does.
package broker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/agent"
	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/broker/internal/service"
	"github.com/belfry-mq/belfry/broker/internal/soapapi"
	"github.com/belfry-mq/belfry/broker/internal/source"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn/chores"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// Broker is a running node.
type Broker struct {
	config    Config
	env       Env
	address   net.Addr
	addresses soapapi.Addresses
	// stored has the part of config that the manager keeps.
	stored *manager.Command

	store         *store.Store
	disk          *disk
	node          *overlay.Node
	relay         *relay.Relay
	shards        shards
	servers       *servers
	soap          *soapapi.API
	calls         *service.Work
	agentMetrics  *agent.Metrics
	sourceMetrics *source.Metrics
	client        *outbound.Client
	gate          *access.Gate
	tls           *tlsFiles // nil without TLS
	metrics       *metrics
	rules         rulesCache
	ready         chan struct{}

	// undo has what stops each part, in the order in which they started.
	undo  []func() error
	close func() error
}

// Start starts a node. One that is alone serves clients when Start returns. One
// that has peers is a member of their overlay by then, and may still be waiting
// for them: see [Broker.Ready].
func Start(config Config, env Env) (*Broker, error) {
	return StartContext(context.Background(), config, env)
}

// StartContext is Start that gives up when ctx ends, as while it waits for other nodes.
func StartContext(ctx context.Context, config Config, env Env) (*Broker, error) {
	addresses := soapapi.Addresses{Advertised: config.AdvertiseURL, BrokerPaths: config.BrokerPaths, PullPointPaths: config.PullPointPaths}
	if err := errors.Join(config.complete(), addresses.Complete()); err != nil {
		return nil, err
	}
	stored, err := readConfig(&config)
	if err != nil {
		return nil, err
	}
	env.complete()
	b := &Broker{config: config, env: env, addresses: addresses, stored: stored, ready: make(chan struct{})}
	if b.client, err = b.newClient(); err != nil {
		return nil, err
	}
	if b.gate, err = b.newGate(); err != nil {
		return nil, err
	}
	b.metrics, b.close = newMetrics(b), sync.OnceValue(b.stop)
	b.calls, b.agentMetrics = service.NewWork(b.metrics.registerer), agent.NewMetrics(b.metrics.registerer)
	b.sourceMetrics = source.NewMetrics(b.metrics.registerer)
	for _, start := range []func(context.Context) error{b.openStore, b.join, b.shareStats, b.storeConfig, b.open} {
		if err := start(ctx); err != nil {
			return nil, errors.Join(err, b.Close())
		}
	}
	return b, nil
}

// URL returns where the node listens, as in http://127.0.0.1:8470.
func (b *Broker) URL() string { return b.scheme() + b.address.String() }

// PeerAddress returns what other nodes can join through, or "" if the node runs alone.
func (b *Broker) PeerAddress() string { return b.servers.peerAddress }

// Ready is closed the first time that the node can serve clients.
func (b *Broker) Ready() <-chan struct{} { return b.ready }

// Removed is closed when the node learns that an operator has removed it from
// its overlay. All that is left to do then is to close it, which gives an error if
// it still holds what it had: if it was removed by force, or its cluster declared lost.
func (b *Broker) Removed() <-chan struct{} { return b.node.Removed() }

// Close hands what the node leads to its backups, lets requests and pushes that
// are under way finish, for a few seconds, and stops the node. It is safe to repeat.
func (b *Broker) Close() error { return b.close() }

func (b *Broker) stop() (err error) {
	for _, undo := range slices.Backward(b.undo) {
		err = errors.Join(err, undo())
	}
	b.client.Close()
	return err
}

// background runs f until the node stops.
func (b *Broker) background(f func(context.Context)) {
	running := chores.New()
	running.Go(func() { f(running) })
	b.undo = append(b.undo, func() error { running.Stop(); return nil })
}

// openStore sets a damaged database aside, if other nodes may refill this one.
func (b *Broker) openStore(context.Context) (err error) {
	open := func() (*store.Store, error) {
		return store.OpenWatched(b.env.Disk.FS, b.config.DataDir, b.config.Log, b.env.Damaged)
	}
	b.store, err = open()
	if damage := err; errors.Is(damage, store.ErrDamaged) && b.config.Overlay.PeerListen != "" {
		var aside string
		if aside, err = store.SetAside(b.env.Disk.FS, b.config.DataDir); err == nil {
			b.config.Log.Error("starting empty, to be refilled by the other nodes", "cause", damage, "damaged_data", aside)
			b.store, err = open()
		}
	}
	if err != nil {
		return err
	}
	b.undo = append(b.undo, b.store.Close)
	b.disk = &disk{store: b.store, keepFree: b.config.Limits.FreeDiskBytes, log: b.config.Log}
	b.store.Full = b.disk.isAllButFull
	return nil
}

// join listens first: a node that waits for others is healthy, and it tells them its URL.
func (b *Broker) join(ctx context.Context) error {
	clients, err := b.listen()
	if err != nil {
		return err
	}
	b.servers = b.serve(clients)
	b.undo = append(b.undo, func() error {
		b.calls.Stop(requestGrace)
		if b.servers.stop(); b.node != nil { // in this order, since requests under way need it
			b.node.Stop()
		}
		return nil
	})
	o := b.config.Overlay
	var peers net.Listener
	if o.PeerListen != "" {
		if peers, err = b.env.Listen("tcp", o.PeerListen); err != nil {
			return fmt.Errorf("cannot listen for peers on %s: %w", o.PeerListen, err)
		}
	}
	proxy, _ := o.proxy() // which has been checked
	self, err := b.self(peers)
	if err == nil {
		b.node, err = overlay.New(overlay.Config{
			Store: b.store, Self: self, DefaultName: hostName(), Routing: o.Routing, Host: host{b},
			Listener: peers, Token: o.Token, Join: o.Join, Expect: o.Expect, JoinTimeout: o.JoinTimeout, ElectionTimeout: o.ElectionTimeout,
			Proxy: proxy, Dial: b.env.Dial, LookupHost: b.env.LookupHost, Random: b.random, Log: b.config.Log,
		})
	}
	if err != nil {
		if peers != nil {
			_ = peers.Close()
		}
		return err
	}
	b.servers.peerAddress = self.Address
	b.relay = &relay.Relay{Node: b.node, Leading: b.shards.leading, Forwarded: b.metrics.forwarded}
	b.servers.router = b.handler()
	return b.node.Start(ctx)
}

func (b *Broker) alone() bool { return len(b.node.Roster().Nodes) == 1 }

// open lets clients in.
func (b *Broker) open(ctx context.Context) error {
	if err := b.checkExposure(); err != nil {
		return err
	}
	if b.config.Overlay.PeerListen != "" {
		b.background(b.shareNonces)
	}
	b.background(b.followRules)
	b.background(b.watchOverlay)
	b.servers.member.Store(true)
	b.background(func(ctx context.Context) {
		for b.unready(ctx) != nil || b.alone() && !b.node.Registered() {
			if retry.Wait(ctx, overlay.SearchEvery/4) != nil {
				return
			}
		}
		close(b.ready)
	})
	b.undo = append(b.undo, b.retire)
	if self := b.node.Self(); !b.alone() || !self.GetAccess() || self.Draining {
		return nil
	}
	select {
	case <-b.ready:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// retire makes a stop one that no client notices.
func (b *Broker) retire() error {
	b.servers.door.closing.Store(true)
	select {
	case <-b.Removed():
		if b.node.Ousted() {
			return manager.ErrRemoved
		}
	default:
		if !b.alone() {
			delay := time.After(b.config.Overlay.StopDelay)
			ctx, cancel := context.WithTimeout(context.Background(), b.node.Patience())
			defer cancel()
			b.node.Retire(ctx)
			<-delay
		}
	}
	return nil
}

func (b *Broker) random(n int) []byte {
	bytes := make([]byte, n)
	if _, err := io.ReadFull(b.env.Rand, bytes); err != nil {
		panic(fmt.Errorf("belfry: no randomness: %w", err))
	}
	return bytes
}
