// Package manager is the Raft group that holds what a whole overlay shares: the
// operator's settings, and which home belongs to which node. The package is
// the server's own.
package manager

import (
	"context"
	"maps"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/store"
)

var stateKey = []byte("state")

// Manager is this node's replica of the manager.
type Manager struct {
	replica *store.Replica
	group   *cluster.Group

	mu      sync.Mutex
	state   *State          // replaced, never changed
	leader  *cluster.Leader // nil unless this replica leads
	changed chan struct{}   // closed and replaced when either of the two changes
	// proposing lets Lead outlast the proposals of its term.
	proposing sync.WaitGroup
}

// Start starts the replica.
func Start(config cluster.Config) (*Manager, error) {
	m := &Manager{replica: config.Replica, changed: make(chan struct{})}
	var err error
	m.group, err = cluster.Start(config, machine{m})
	return m, err
}

// Stop stops the replica.
func (m *Manager) Stop() error { return m.group.Stop() }

// State returns what this replica knows, which the caller must not change, and
// a channel that is closed when there may be more. It needs no leader.
func (m *Manager) State() (*State, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state, m.changed
}

// Do commits a command. It waits for this replica to lead until ctx ends.
func (m *Manager) Do(ctx context.Context, command *Command) error {
	for {
		m.mu.Lock()
		leader, changed := m.leader, m.changed
		if leader != nil {
			m.proposing.Add(1)
		}
		m.mu.Unlock()
		if leader != nil {
			_, _, err := leader.Propose(store.Encode(command), nil)
			m.proposing.Done()
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return cluster.ErrNotLeader
		}
	}
}

func (m *Manager) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	close(m.changed)
	m.changed = make(chan struct{})
}

// machine keeps the methods that only the group calls out of Manager's own.
type machine struct{ *Manager }

func (m machine) Load() {
	state := new(State)
	m.replica.View().Read(stateKey, state)
	m.update(func() { m.state = state })
}

func (m machine) Apply(txn *store.Txn, data []byte) any {
	command := new(Command)
	store.Must(proto.Unmarshal(data, command))
	old, _ := m.State()
	state := old.After(command)
	txn.Write(stateKey, state)
	txn.After(func() { m.update(func() { m.state = state }) })
	return nil
}

// After returns the state that a command would leave.
func (x *State) After(c *Command) *State {
	state := &State{Version: x.Version, Settings: merge(x.Settings, c.Settings), Definitions: merge(x.Definitions, c.Definitions), Homes: merge(c.Homes, x.Homes)}
	if !maps.Equal(state.Settings, x.Settings) || !maps.Equal(state.Definitions, x.Definitions) {
		state.Version++
	}
	return state
}

// merge lays over on top of under, and leaves out empty values.
func merge(under, over map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, under)
	maps.Copy(merged, over)
	maps.DeleteFunc(merged, func(_, value string) bool { return value == "" })
	return merged
}

func (m machine) Lead(ctx context.Context, leader *cluster.Leader) {
	m.update(func() { m.leader = leader })
	<-ctx.Done()
	m.update(func() { m.leader = nil })
	m.proposing.Wait()
}
