// Package brokertest runs a Belfry broker or a cluster inside a test. It listens
// on loopback, keeps its data in memory, and stops when the test ends.
package brokertest

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// An Option changes the configuration of each node, before it first starts.
type Option func(*broker.Config)

// Node is a broker. Its methods must be called from the goroutine of the test.
type Node struct {
	// URL is its root, as the SDK takes it. It stays the same through restarts.
	URL string

	t              testing.TB
	config         broker.Config
	disk           *vfs.MemFS
	clients, peers *port
	running        *broker.Broker
	wire           *wire
	dying          sync.WaitGroup
}

// Start returns a broker that runs alone, once it serves.
func Start(t testing.TB, options ...Option) *Node {
	t.Helper()
	n := newNode(t, broker.Overlay{}, options)
	n.Restart()
	return n
}

func newNode(t testing.TB, overlay broker.Overlay, options []Option) *Node {
	t.Helper()
	n := &Node{t: t, disk: vfs.NewCrashableMem(), clients: openPort(t)}
	n.URL = "http://" + n.clients.address()
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	n.config = broker.Config{Listen: n.clients.address(), Overlay: overlay, Log: log}
	if overlay.Node != "" {
		n.peers = openPort(t)
		n.config.Overlay.PeerListen, n.config.Log = n.peers.address(), log.With("at", overlay.Node)
	}
	for _, option := range options {
		option(&n.config)
	}
	t.Cleanup(func() {
		n.Kill()
		n.dying.Wait()
	})
	return n
}

// Stop stops the node as SIGTERM would: in a cluster, it hands over first.
func (n *Node) Stop() {
	n.t.Helper()
	if b := n.running; b != nil {
		n.running = nil
		if err := b.Close(); err != nil {
			n.t.Errorf("stop a broker: %v", err)
		}
	}
}

// Kill stops the node as a power cut would: its connections break, and what it
// has not synced is lost.
func (n *Node) Kill() {
	if b := n.running; b != nil {
		n.wire.cut()
		n.running, n.disk = nil, n.disk.CrashClone(vfs.CrashCloneCfg{})
		n.dying.Go(func() { _ = b.Close() }) // nothing that it does now can be seen
	}
}

// Restart starts the node again on its data, and stops it first if it runs. For
// a node of a cluster, call [Cluster.Settle] next.
func (n *Node) Restart() {
	n.t.Helper()
	n.Stop()
	n.wire = newWire(n.clients, n.peers)
	config := n.config
	config.Log = slog.New(whileWhole{config.Log.Handler(), n.wire})
	ctx, cancel := context.WithTimeout(context.Background(), waittest.Patience)
	defer cancel()
	var err error
	if n.running, err = broker.StartContext(ctx, config, broker.Env{Disk: store.Disk{FS: n.disk}, Listen: n.wire.listen, Dial: n.wire.dial}); err != nil {
		n.t.Fatalf("start a broker: %v", err)
	}
}

// Cluster is several nodes, which serve as one broker.
type Cluster struct {
	Nodes []*Node
}

// StartCluster returns a cluster of so many nodes, once it has settled. It takes
// three to survive the loss of one.
func StartCluster(t testing.TB, size int, options ...Option) *Cluster {
	t.Helper()
	if size < 1 {
		t.Fatalf("a cluster cannot have %d nodes", size)
	}
	c, token := new(Cluster), rand.Text()
	for i := range size {
		overlay := broker.Overlay{Node: fmt.Sprint("n", i+1), Token: token, Expect: 1, StopDelay: time.Millisecond}
		if i > 0 {
			overlay.Join, overlay.Expect = []string{c.Nodes[0].peers.address()}, 0
		}
		n := newNode(t, overlay, options)
		n.Restart()
		c.Nodes = append(c.Nodes, n)
	}
	t.Cleanup(func() { // all at once, or each would wait for the others to take over
		for _, n := range c.Nodes {
			n.Kill()
		}
	})
	c.Settle()
	return c
}

// Settle waits until every home is on all its nodes, and led by its own. All nodes must be running.
func (c *Cluster) Settle() {
	for _, n := range c.Nodes {
		n.t.Helper()
		waittest.For(n.t, "the cluster to settle", func() bool { return topology.Settled(context.Background(), n.URL, len(c.Nodes)) })
	}
}
