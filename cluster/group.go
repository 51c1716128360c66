// Package cluster runs Raft groups on a node's store. A group has a state
// machine on every replica, and a leader on one.
//
// It is Belfry's own, and no part of the offered API.
package cluster

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/store"
)

// Config is what a group needs of its node.
type Config struct {
	// Replica is this node's copy of the group. Its ID is the node's, a dot, and
	// something that is never used again: a replica that has been emptied must
	// not vote in the name of its former self.
	Replica *store.Replica
	ID      string
	Network *peer.Network
	// Plan returns the members that the group is to have. Nil leaves it as it is.
	Plan func() []Member
	// ElectionTimeout is how long a leader may be silent. Zero is the default.
	ElectionTimeout time.Duration
	Log             *slog.Logger
}

// DefaultElectionTimeout replaces a dead leader in a little over a second, and
// rides out the pauses of a busy machine.
const DefaultElectionTimeout = 500 * time.Millisecond

// Machine is a group's state machine.
type Machine interface {
	// Load builds what the machine keeps in memory from the replica's state:
	// at the start, and when a snapshot has replaced the state.
	Load()
	// Apply carries out a command, with no clock and no randomness. The
	// proposer gets the result.
	Apply(txn *store.Txn, command []byte) any
	// Lead is called when this replica leads and has applied all that was
	// committed before. It returns once ctx ends, and its proposals have.
	Lead(ctx context.Context, leader *Leader)
}

// Group is this node's replica of a Raft group, running.
type Group struct {
	config    Config
	machine   Machine
	raft      *raft.Raft
	transport *transport

	leadingSince       atomic.Pointer[time.Time] // nil unless it leads
	changing, retiring atomic.Bool
	// No leadership is handed over before this time. Only followLeadership uses it.
	nextHandOver time.Time

	stop    func()
	running sync.WaitGroup
}

// never disables Raft's own snapshot timer, which counts entries, not bytes.
const never = 100 * 365 * 24 * time.Hour

// Start starts a replica. One that is empty waits for a leader to fill it.
func Start(config Config, machine Machine) (*Group, error) {
	config.ElectionTimeout = cmp.Or(config.ElectionTimeout, DefaultElectionTimeout)
	machine.Load()
	fsm := &fsm{replica: config.Replica, machine: machine, grown: make(chan struct{}, 1)}
	g := &Group{config: config, machine: machine, transport: newTransport(config)}
	var err error
	if g.raft, err = raft.NewRaft(raftOptions(config), fsm, g.transport.log, config.Replica, config.Replica, g.transport); err != nil {
		_ = g.transport.Close()
		return nil, fmt.Errorf("start a group: %w", err)
	}
	g.transport.group.Store(g)
	// A shorter time-out makes Raft look for a leader at once, which the only
	// voter has no reason to wait for.
	if voters := g.Voters(); len(voters) == 1 && voters[0] == config.ID {
		options := g.raft.ReloadableConfig()
		options.HeartbeatTimeout--
		store.Must(g.raft.ReloadConfig(options))
	}

	ctx, cancel := context.WithCancel(context.Background())
	stopAnswering := config.Network.Serve(willingService+config.ID, peer.Answering(g.willing))
	g.stop = func() { cancel(); stopAnswering() }
	g.running.Go(func() { g.followLeadership(ctx) })
	g.running.Go(func() { g.compactLog(ctx, fsm) })
	return g, nil
}

func raftOptions(config Config) *raft.Config {
	options := raft.DefaultConfig()
	options.LocalID = raft.ServerID(config.ID)
	options.HeartbeatTimeout, options.ElectionTimeout = config.ElectionTimeout, config.ElectionTimeout
	// No promise rests on the lease, so it may be as long as Raft allows.
	options.LeaderLeaseTimeout = config.ElectionTimeout - time.Millisecond
	options.CommitTimeout = commitTimeout
	options.MaxAppendEntries = 16 // of about half a MiB
	options.ShutdownOnRemove = false
	options.NoSnapshotRestoreOnStart = true
	// compactLog does both.
	options.SnapshotInterval, options.TrailingLogs = never, 1<<62
	options.Logger = raftLogger(config.Log)
	options.NoLegacyTelemetry = true
	return options
}

// commitTimeout is how soon a follower hears of a commit that no entry follows.
const commitTimeout = 200 * time.Millisecond

// Stop ends the machine's leadership, if it leads, and then the replica.
func (g *Group) Stop() error {
	g.stop()
	g.running.Wait()
	_ = g.transport.Close() // first, or Raft would wait for calls to peers that hang
	return g.raft.Shutdown().Error()
}

// Leader returns the replica that seems to lead, or "".
func (g *Group) Leader() string {
	_, id := g.raft.LeaderWithID()
	return string(id)
}

// Voters returns those that this replica knows of.
func (g *Group) Voters() (ids []string) {
	for _, server := range g.servers() {
		if server.Suffrage == raft.Voter {
			ids = append(ids, string(server.ID))
		}
	}
	return ids
}

func (g *Group) servers() []raft.Server { return g.raft.GetConfiguration().Configuration().Servers }
