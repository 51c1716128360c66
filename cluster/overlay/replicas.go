package overlay

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// replicas has those that this node runs.
type replicas struct {
	mu       sync.Mutex
	running  []*replica
	retiring bool
}

type replica struct {
	*cluster.Group
	id, group string
	manager   *manager.Machine // nil in a shard
	stopped   func()
}

func (r *replicas) all() []*replica {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.running
}

func (r *replicas) leads(group string) bool {
	return slices.ContainsFunc(r.all(), func(running *replica) bool { return running.group == group && running.Leader() == running.id })
}

func (r *replicas) authority() *peer.Authority {
	for _, running := range r.all() {
		if running.manager != nil {
			return running.manager.Authority()
		}
	}
	return nil
}

func (n *Node) keepHosting() {
	for {
		_, changed := n.State()
		if n.Self() == nil {
			close(n.removed)
			return
		}
		store.Must(n.host())
		select {
		case <-changed:
		case <-n.Network.LockedOut():
			n.lockOut()
			close(n.removed)
			return
		case <-n.ctx.Done():
			return
		}
	}
}

// host starts the replicas that the roster gives this node, and deletes all others.
func (n *Node) host() error {
	state, _ := n.State()
	if state.Roster.Node(n.Network.ID) == nil { // it keeps all, to be salvaged
		return nil
	}
	wanted, stored := map[string]*manager.Group{}, map[string]bool{}
	for _, g := range state.Roster.Groups {
		for _, id := range g.Hosted() {
			if cluster.NodeOf(id) == n.Network.ID {
				wanted[id], stored[cluster.StoredAs(id)] = g, true
			}
		}
	}
	missing := maps.Clone(wanted)
	for _, r := range n.replicas.all() {
		if delete(missing, r.id); wanted[r.id] == nil {
			n.stopReplica(r)
		}
	}
	for _, id := range n.config.Store.Replicas() {
		if !stored[id] {
			n.config.Store.Drop(id)
		}
	}
	for id, g := range missing {
		if err := n.startReplica(id, g, state); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) startReplica(id string, g *manager.Group, state *manager.State) error {
	stored, err := n.config.Store.Replica(cluster.StoredAs(id))
	if err == nil && id == g.Founder && g.Kind == manager.Kind_KIND_MANAGER { // which has been founded, unless it is being recovered
		err = cluster.Found(stored, id, store.Encode(&manager.Command{Restore: state}))
	} else if err == nil && id == g.Founder {
		err = cluster.Found(stored, id)
	}
	if err != nil {
		return err
	}
	r := &replica{id: id, group: g.Name, stopped: stored.Close}
	var machine cluster.Machine
	if g.Kind == manager.Kind_KIND_MANAGER {
		r.manager = &manager.Machine{Replica: stored, Changed: n.adopt}
		r.manager.Serve = func(ctx context.Context, leader *manager.Leader) { n.govern(ctx, leader, r.manager.Authority()) }
		machine = r.manager
	} else {
		var stopped func()
		machine, stopped = n.config.Host.Shard(g, stored)
		r.stopped = func() { stopped(); stored.Close() }
	}
	r.Group, err = cluster.Start(cluster.Config{
		Replica: stored, ID: id, Network: n.Network, ElectionTimeout: n.config.ElectionTimeout, Log: n.config.Log.With("group", g.Name),
		Plan: func() []cluster.Member { roster := n.Roster(); return roster.Plan(roster.Group(g.Name)) },
	}, machine)
	if err != nil {
		return err
	}
	n.replicas.mu.Lock()
	defer n.replicas.mu.Unlock()
	if n.replicas.running = append(slices.Clip(n.replicas.running), r); n.replicas.retiring {
		r.Retire()
	}
	return nil
}

func (n *Node) stopReplica(r *replica) {
	n.replicas.mu.Lock()
	n.replicas.running = slices.DeleteFunc(slices.Clone(n.replicas.running), func(other *replica) bool { return other == r })
	n.replicas.mu.Unlock()
	if err := r.Stop(); err != nil {
		n.config.Log.Warn("a replica did not stop cleanly", "group", r.group, "error", err)
	}
	r.stopped()
}

func (n *Node) stopReplicas() {
	var stopping sync.WaitGroup
	for _, r := range n.replicas.all() {
		stopping.Go(func() { n.stopReplica(r) })
	}
	stopping.Wait()
}

// Retire hands every group that this node leads to another, and takes on no more.
// It returns when that is done, or ctx ends.
func (n *Node) Retire(ctx context.Context) {
	n.replicas.mu.Lock()
	n.replicas.retiring = true
	n.replicas.mu.Unlock()
	for _, r := range n.replicas.all() {
		r.Retire()
	}
	for slices.ContainsFunc(n.replicas.all(), n.needed) && retry.Wait(ctx, 10*time.Millisecond) == nil {
		continue
	}
}

// needed reports whether a replica leads, or is about to have led, and could be relieved.
func (n *Node) needed(r *replica) bool {
	others, alive := 0, 0
	for _, id := range r.Voters() {
		if id != r.id {
			if others++; !n.Dead(cluster.NodeOf(id)) {
				alive++
			}
		}
	}
	leader := r.Leader()
	return (leader == "" || leader == r.id) && 2*alive > others+1
}
