// Package cluster runs Raft groups on a node's store. A group has a state
// machine on every replica, and a leader on one. The package is the server's own.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/belfry-mq/belfry/store"
)

// Config is what a group needs of its node.
type Config struct {
	// Replica is this node's copy of the group, and ID its name in the group.
	Replica *store.Replica
	ID      string
	// Transport reaches the other replicas. A group that has none needs none.
	Transport raft.Transport
	// Found makes this replica the group's first voter, if the replica is new.
	Found bool
	Log   *slog.Logger
}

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
	config  Config
	machine Machine
	raft    *raft.Raft

	stop    context.CancelFunc
	running sync.WaitGroup
}

const (
	heartbeatTimeout = 300 * time.Millisecond
	// never disables Raft's own snapshot timer, which counts entries, not bytes.
	never = 100 * 365 * 24 * time.Hour
)

// Start starts a replica.
func Start(config Config, machine Machine) (*Group, error) {
	if config.Transport == nil {
		_, config.Transport = raft.NewInmemTransport(raft.ServerAddress(config.ID))
	}
	options := raftOptions(config)
	if config.Found {
		if err := found(config, options); err != nil {
			return nil, fmt.Errorf("found a group: %w", err)
		}
	}
	machine.Load()
	fsm := &fsm{replica: config.Replica, machine: machine, grown: make(chan struct{}, 1)}
	r, err := raft.NewRaft(options, fsm, config.Replica, config.Replica, config.Replica, config.Transport)
	if err != nil {
		return nil, fmt.Errorf("start a group: %w", err)
	}
	g := &Group{config: config, machine: machine, raft: r}
	// A shorter time-out makes Raft look for a leader at once, which a replica
	// that is alone has no reason to wait for.
	if g.alone() {
		g.reconfigure(func(c *raft.ReloadableConfig) { c.HeartbeatTimeout-- })
	}

	ctx, stop := context.WithCancel(context.Background())
	g.stop = stop
	g.running.Go(func() { g.followLeadership(ctx) })
	g.running.Go(func() { g.compactLog(ctx, fsm.grown) })
	return g, nil
}

func raftOptions(config Config) *raft.Config {
	options := raft.DefaultConfig()
	options.LocalID = raft.ServerID(config.ID)
	options.HeartbeatTimeout = heartbeatTimeout
	options.ElectionTimeout = heartbeatTimeout
	options.LeaderLeaseTimeout = heartbeatTimeout / 2
	options.NoSnapshotRestoreOnStart = true
	options.SnapshotInterval = never
	options.Logger = raftLogger(config.Log)
	options.NoLegacyTelemetry = true
	return options
}

// found writes the group's first entry. Raft's BootstrapCluster would write the
// term first, and a crash between the two leaves a group with no members.
func found(config Config, options *raft.Config) error {
	replica := config.Replica
	if last, err := replica.LastIndex(); err != nil || last > 0 || replica.Applied() > 0 {
		return err
	}
	members := raft.Configuration{Servers: []raft.Server{{ID: options.LocalID, Address: config.Transport.LocalAddr()}}}
	return replica.StoreLog(&raft.Log{Index: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(members)})
}

// Stop ends the machine's leadership, if it leads, and then the replica.
func (g *Group) Stop() error {
	g.stop()
	g.running.Wait()
	return g.raft.Shutdown().Error()
}

func (g *Group) alone() bool {
	return len(g.raft.GetConfiguration().Configuration().Servers) == 1
}

func (g *Group) reconfigure(change func(*raft.ReloadableConfig)) {
	options := g.raft.ReloadableConfig()
	change(&options)
	if err := g.raft.ReloadConfig(options); err != nil {
		panic(errors.Join(errors.New("belfry: Raft refuses its configuration"), err))
	}
}
