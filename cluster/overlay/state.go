package overlay

import (
	"context"
	"time"

	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// edition is a state, and a channel that is closed when there is a later one.
type edition struct {
	state    *manager.State
	outdated chan struct{}
}

// State returns the manager's state as far as this node knows it, which nobody
// may change, and a channel that is closed when it knows more. It needs no manager.
func (n *Node) State() (*manager.State, <-chan struct{}) {
	latest := n.latest.Load()
	return latest.state, latest.outdated
}

// Roster returns that of State.
func (n *Node) Roster() *manager.Roster { return n.latest.Load().state.Roster }

// Self returns the node's entry in the roster, or nil once it has been removed.
func (n *Node) Self() *manager.Node { return n.Roster().Node(n.Network.ID) }

// adopt takes a state that is later than the one that the node has. It is on
// disk before anything acts on it, so that no restart goes back on a decision.
func (n *Node) adopt(state *manager.State) {
	n.own.Lock()
	defer n.own.Unlock()
	if n.own.LockedOut || state.GetRevision() <= n.own.State.GetRevision() {
		return
	}
	if n.own.State != nil {
		n.logChanges(n.own.State, state)
	}
	// A node that is out keeps the last state that says what its replicas are, for a salvage.
	if n.own.LockedOut = state.Roster.Node(n.Network.ID) == nil; !n.own.LockedOut {
		n.own.State = state
	}
	n.config.Store.WriteOwn(n.own.Own)
	n.publish(state)
}

// accept takes the manager's reply.
func (n *Node) accept(reply *manager.Reply) error {
	if reply.GetCredentials() != nil {
		if err := n.Network.SetCredentials(reply.Credentials); err != nil {
			return err
		}
		n.own.Lock()
		n.own.Credentials = reply.Credentials
		n.config.Store.WriteOwn(n.own.Own)
		n.own.Unlock()
	}
	n.adopt(reply.GetState())
	return nil
}

// lockOut keeps the node from serving after a restart too, when it may find nobody to ask.
func (n *Node) lockOut() {
	n.own.Lock()
	defer n.own.Unlock()
	n.own.LockedOut = true
	n.config.Store.WriteOwn(n.own.Own)
}

// Heard has the node fetch another's state, in the background, if its revision is later.
func (n *Node) Heard(node string, revision uint64) {
	if state, _ := n.State(); revision > state.Revision {
		select {
		case n.ahead <- node:
		default:
		}
	}
}

func (n *Node) publish(state *manager.State) {
	for _, node := range state.Roster.Nodes {
		n.Network.Tell(node.Id, node.Address)
	}
	n.Network.Remove(state.Roster.Removed)
	n.Map.Follow(state, n.config.Host.Policy(state))
	if old := n.latest.Swap(&edition{state, make(chan struct{})}); old != nil {
		close(old.outdated)
	}
}

// await returns the first state whose revision is above after, or nil if ctx ends first.
func (n *Node) await(ctx context.Context, after uint64) *manager.State {
	for {
		state, changed := n.State()
		if state.Revision > after {
			return state
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// Every node offers its state under this name, and the manager's leader under that of its group too.
const stateService = "state"

// watchFor is how long one Watch waits.
const watchFor = 10 * time.Second

func (n *Node) watched(ctx context.Context, _ *peer.Stream, watch *Watch) (*manager.State, error) {
	ctx, cancel := context.WithTimeout(ctx, watchFor)
	defer cancel()
	if n.latest.Load() == nil {
		return nil, errStarting
	}
	if !watch.Wait {
		cancel()
	}
	state := n.await(ctx, watch.After)
	if state.GetPriorities() != nil && state.Priorities.Is(watch.Has) { // which may be large
		state = &manager.State{
			Revision: state.Revision, Version: state.Version, Settings: state.Settings, Definitions: state.Definitions, Roster: state.Roster, Priorities: watch.Has,
		}
	}
	return state, nil
}

// Refresh brings the node's state up to the manager's.
func (n *Node) Refresh(ctx context.Context) error { return n.watchManager(ctx, false) }

func (n *Node) watchManager(ctx context.Context, wait bool) error {
	s, err := n.Open(ctx, n.Roster().Manager().Name, peer.Data, stateService)
	if err != nil {
		return err
	}
	return n.fetch(ctx, s, wait)
}

func (n *Node) fetch(ctx context.Context, from *peer.Stream, wait bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(2*watchFor, cancel)
	defer silence.Stop()
	from.OnRead(func() { silence.Reset(2 * watchFor) }) // a large state may take minutes on a thin link
	known, _ := n.State()
	state := new(manager.State)
	if err := peer.Ask(ctx, from, &Watch{After: known.Revision, Wait: wait, Has: known.Priorities.Name()}, state); err != nil {
		return err
	}
	if state.Priorities.Is(known.Priorities) {
		state.Priorities = known.Priorities
	}
	n.adopt(state)
	return nil
}

func (n *Node) followManager() {
	for n.ctx.Err() == nil {
		if n.watchManager(n.ctx, true) != nil {
			_ = retry.Wait(n.ctx, 100*time.Millisecond)
		}
	}
}

// followPeers spreads what the manager decided just before it went down, and
// finds a manager that has moved to other nodes while this one was away.
func (n *Node) followPeers() {
	for {
		select {
		case <-n.ctx.Done():
			return
		case node := <-n.ahead:
			_ = n.fetchFrom(n.ctx, node) // or the next news brings another try
		}
	}
}

func (n *Node) fetchFrom(ctx context.Context, node string) error {
	opening, cancel := context.WithTimeout(ctx, 2*watchFor)
	defer cancel()
	open := n.open
	if n.Network.Connected(node) { // the routes that this node knows may be just what has changed
		open = n.Network.OpenDirect
	}
	s, err := open(opening, node, peer.Data, stateService)
	if err != nil {
		return err
	}
	return n.fetch(ctx, s, false)
}
