package overlay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn/retry"
)

const (
	joinEvery = 200 * time.Millisecond
	// listenFirst is how long a first node waits to be called by an overlay that
	// it belonged to before it was wiped.
	listenFirst = 3 * callEvery
	// warnEvery paces the log of a node that is waiting.
	warnEvery = 10 * time.Second
)

// join makes a newcomer a member: of an overlay that it finds, or else of one that it founds.
func (n *Node) join(ctx context.Context) error {
	aside := n.config.Store.Aside()
	if n.config.Listener == nil && aside == "" {
		return n.found()
	}
	warned := time.Now().Add(2*listenFirst - warnEvery) // nodes that start together miss each other at first
	for began := time.Now(); ; {
		seeds := slices.Concat(n.config.Join, n.newcomer.callers())
		err := n.tryJoining(ctx, seeds, aside == "")
		switch waited := time.Since(began); {
		case err == nil || peer.Refused(err):
			return err
		case len(seeds) == 0 && aside != "":
			err = fmt.Errorf("no node has come to refill this one, whose damaged data is at %s: start it with --join, "+
				"or restore a backup, or delete that folder to begin afresh", aside)
			if n.config.Listener == nil || waited > n.config.JoinTimeout {
				return err
			}
		case len(seeds) == 0:
			if err = nil; waited > listenFirst {
				return n.found()
			}
		case waited > n.config.JoinTimeout && n.config.Expect == 0:
			return fmt.Errorf("gave up joining after %v: %w", n.config.JoinTimeout, err)
		}
		if err != nil && time.Since(warned) > warnEvery {
			n.config.Log.Warn("cannot join yet, and will keep trying", "cause", err)
			warned = time.Now()
		}
		if err := retry.Wait(ctx, joinEvery); err != nil {
			return err
		}
	}
}

func (n *Node) tryJoining(ctx context.Context, seeds []string, mayFound bool) error {
	var members, newcomers, failures []answer
	for _, a := range n.greetAll(ctx, seeds, &Greeting{Card: n.card()}) {
		switch {
		case a.err != nil:
			failures = append(failures, a)
		case a.Card.Overlay == "":
			newcomers = append(newcomers, a)
		case len(members) > 0 && a.Card.Overlay != members[0].Card.Overlay:
			return peer.Refusef("%s and %s belong to different overlays: give --join the nodes of one", a.address, members[0].address)
		default:
			members = append(members, a)
		}
	}
	if len(members) > 0 {
		err := n.applyThrough(ctx, members[0].address)
		if err == nil {
			n.config.Log.Info("joined an overlay", "overlay", n.Roster().Overlay, "node", n.Self().Name, "cluster", n.Self().Cluster)
		}
		return err
	}
	if i := slices.IndexFunc(failures, func(a answer) bool { return peer.Refused(a.err) }); i >= 0 && len(newcomers) == 0 {
		return fmt.Errorf("cannot join through %s: %w", failures[i].address, failures[i].err)
	}
	if n.config.Expect > 0 && mayFound {
		return n.foundAmong(ctx, newcomers)
	}
	if len(newcomers) > 0 || len(failures) == 0 {
		return errors.New("no --join address has a member of an overlay: start one node without --join, or give all of them --expect")
	}
	causes := make([]string, len(failures))
	for i, a := range failures {
		causes[i] = fmt.Sprintf("%s is unreachable (%v)", a.address, a.err)
	}
	advice := "check that a node runs there, and that --join has its --peer-listen address"
	if n.config.Proxy != nil {
		advice = "check the proxy's password, and that it allows CONNECT to that port; then " + advice
	}
	return fmt.Errorf("%s: %s", strings.Join(causes, "; "), advice)
}

// applyThrough has the member at an address put this node's application to the manager.
func (n *Node) applyThrough(ctx context.Context, address string) error {
	a := n.greet(ctx, address, &Greeting{Card: n.card(), Application: n.application()})
	if a.err != nil {
		return fmt.Errorf("cannot join through %s: %w", address, a.err)
	}
	if a.Reply.GetState().GetRoster().Node(n.Network.ID) == nil {
		return fmt.Errorf("%s is no member of an overlay any more", address)
	}
	return n.accept(a.Reply)
}

// checkSeeds keeps a member from starting with the --join of another overlay, or
// beside a copy of itself. Addresses that do not answer are no reason not to start.
func (n *Node) checkSeeds(ctx context.Context) (err error) {
	if n.replaced(ctx) {
		n.lockOut()
		return manager.ErrRemoved
	}
	names, met := n.config.Join, false
	if last := n.Self().Address; n.config.Listener != nil && last != "" && last != n.config.Self.Address {
		names = append([]string{last}, names...)
	}
	for _, a := range n.greetAll(ctx, names, &Greeting{Card: n.card()}) {
		switch {
		case a.GetCard().GetNode() == n.Network.ID:
			return fmt.Errorf("the node at %s runs on a copy of this data folder: start a new node with an empty one", a.address)
		case a.GetCard().GetOverlay() != "":
			n.meet(a.Card)
			met = true
		case a.address != n.Self().Address: // which may have gone to anybody since
			err = cmp.Or(err, otherOverlay(a))
		}
	}
	if met {
		return nil
	}
	return err
}

// replaced asks a few nodes of other clusters whether this one has been locked out. The
// nodes of a cluster that was declared lost would otherwise come back as a majority, and serve.
func (n *Node) replaced(ctx context.Context) bool {
	const few = 6
	addresses := n.addressesOutside()
	rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	ctx, answered := context.WithTimeout(ctx, probeTimeout)
	defer answered()
	var replaced atomic.Bool
	var asking sync.WaitGroup
	for _, address := range addresses[:min(len(addresses), few)] {
		asking.Go(func() {
			if a := n.greet(ctx, address, &Greeting{Card: n.card()}); a.GetLockedOut() {
				replaced.Store(true)
				answered()
			} else if a.GetCard().GetOverlay() != "" {
				time.AfterFunc(joinEvery, answered) // it may be behind, but the rest may be down
			}
		})
	}
	asking.Wait()
	return replaced.Load()
}

func otherOverlay(a answer) error {
	if !errors.As(a.err, new(peer.OtherOverlay)) {
		return nil
	}
	return fmt.Errorf("cannot join through %s: %w. Overlays cannot be merged: correct --join, or start with an empty data folder", a.address, a.err)
}

// Nodes that are not connected are called this often, and the --join addresses now and then.
const (
	callEvery  = 300 * time.Millisecond
	seedsEvery = 7 * callEvery
)

// seekTheMissing finds members that have changed their addresses, and tells a
// wiped one where its overlay is.
func (n *Node) seekTheMissing() {
	var seeded, warned time.Time
	for retry.Wait(n.ctx, callEvery) == nil {
		var names []string
		nodes := n.Roster().Nodes
		for _, node := range nodes {
			if !node.Leaving && node.Id != n.Network.ID && node.Cluster == n.Self().GetCluster() && !n.Network.Connected(node.Id) {
				names = append(names, node.Address)
			}
		}
		cutOff := len(names) > 0 || len(nodes) == 1 || n.leaders.missing(Service(n.Roster().Manager().Name, stateService))
		if cutOff && time.Since(seeded) > seedsEvery {
			names, seeded = append(names, n.config.Join...), time.Now()
		}
		for _, a := range n.greetAll(n.ctx, names, &Greeting{Card: n.card()}) {
			if err := otherOverlay(a); err != nil && time.Since(warned) > warnEvery {
				n.config.Log.Error("a node of another overlay is at a peer's address", "cause", err)
				warned = time.Now()
			}
			n.meet(a.GetCard())
		}
	}
}

// callTheLost tells the nodes of lost clusters that they are, since they cannot ask a node that is outbound only.
func (n *Node) callTheLost() {
	for retry.Wait(n.ctx, seedsEvery) == nil {
		if roster := n.Roster(); n.config.Self.OutboundOnly {
			n.greetAll(n.ctx, roster.LostAddresses, &Greeting{Card: n.card(), Removed: roster.Removed})
		}
	}
}
