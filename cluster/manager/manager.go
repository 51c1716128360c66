// Package manager is the Raft group that holds what a whole overlay shares: its
// nodes, the places of its replicas, the authority that signs certificates, and
// the operator's settings.
//
// It is Belfry's own, and no part of the offered API.
package manager

import (
	"context"
	"maps"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/store"
)

var stateKey, authorityKey = []byte("state"), []byte("authority")

// Machine is one replica of the manager.
type Machine struct {
	Replica *store.Replica
	// Changed is told each state, which nobody may change.
	Changed func(*State)
	// Serve is called for each term in which this replica leads, and must return soon after ctx ends.
	Serve func(ctx context.Context, leader *Leader)

	state atomic.Pointer[State]
}

// Authority returns nil until the replica has been filled.
func (m *Machine) Authority() *peer.Authority {
	if authority := new(peer.Authority); m.Replica.View().Read(authorityKey, authority) {
		return authority
	}
	return nil
}

// Load implements cluster.Machine.
func (m *Machine) Load() {
	state := new(State)
	m.Replica.View().Read(stateKey, state)
	m.adopt(state)
}

func (m *Machine) adopt(state *State) {
	m.state.Store(state)
	m.Changed(state)
}

// Apply implements cluster.Machine.
func (m *Machine) Apply(txn *store.Txn, data []byte) any {
	command := new(Command)
	store.Must(proto.Unmarshal(data, command))
	if command.Piece != nil {
		if command = m.assemble(txn, command.Piece); command == nil {
			return nil
		}
	}
	if command.Authority != nil {
		txn.Write(authorityKey, command.Authority)
	}
	state := m.state.Load().After(command)
	txn.Write(stateKey, state)
	if command.Priorities != nil {
		state.Priorities.remember(txn)
	}
	txn.After(func() { m.adopt(state) })
	return nil
}

// Lead implements cluster.Machine.
func (m *Machine) Lead(ctx context.Context, leader *cluster.Leader) {
	m.Serve(ctx, &Leader{machine: m, leader: leader})
}

// After returns the state that a command would leave.
func (x *State) After(c *Command) *State {
	if c.Restore != nil {
		return c.Restore
	}
	state := &State{
		Revision: x.Revision + 1, Version: x.Version, Roster: x.Roster,
		Settings: merge(x.Settings, c.Settings), Definitions: merge(x.Definitions, c.Definitions), Priorities: x.Priorities.after(c.Priorities),
	}
	if !maps.Equal(state.Settings, x.Settings) || !maps.Equal(state.Definitions, x.Definitions) || state.Priorities != x.Priorities {
		state.Version++
	}
	if c.Roster != nil {
		state.Roster = c.Roster
	}
	return state
}

// RulesChangedBy reports whether a command would change a setting, a definition or the priorities.
func (x *State) RulesChangedBy(c *Command) bool {
	return (len(c.Settings)+len(c.Definitions) > 0 || c.Priorities != nil) && x.After(c).Version != x.Version
}

// merge lays over on top of under, and leaves out empty values.
func merge(under, over map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, under)
	maps.Copy(merged, over)
	maps.DeleteFunc(merged, func(_, value string) bool { return value == "" })
	return merged
}
