package overlay

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
)

var errStarting = errors.New("the node is still starting")

func (n *Node) card() *Card {
	card := &Card{Node: n.Network.ID, Address: n.config.Self.Address, Manager: n.config.Self.Manager}
	if n.latest.Load() != nil {
		_, ends := n.Certificate()
		state, _ := n.State()
		card.Overlay, card.Revision, card.Certified = state.Roster.Overlay, state.Revision, time.Now().Before(ends)
	}
	return card
}

func (n *Node) greeted(ctx context.Context, s *peer.Stream, greeting *Greeting) (*Welcome, error) {
	welcome := &Welcome{Card: n.card()}
	if welcome.Card.Overlay == "" {
		welcome.Backing = n.newcomer.greeted(greeting)
		return welcome, nil
	}
	state, _ := n.State()
	welcome.LockedOut = slices.Contains(state.Roster.Removed, greeting.Card.GetNode())
	if state.Roster.Node(greeting.Card.GetNode()) != nil && greeting.Card.Revision < state.Revision {
		welcome.State = state
	}
	if slices.Contains(greeting.Removed, n.Network.ID) {
		n.Network.LockOut()
	}
	n.meet(greeting.Card)
	if greeting.Application == nil {
		return welcome, nil
	}
	greeting.Application.Source, _, _ = net.SplitHostPort(s.RemoteAddr().String())
	greeting.Application.SponsorCluster = n.Self().GetCluster()
	var err error
	welcome.Reply, err = n.Ask(ctx, &manager.Request{What: &manager.Request_Apply{Apply: greeting.Application}})
	return welcome, err
}

// meet notes where a fellow member is now.
func (n *Node) meet(card *Card) {
	if card.GetOverlay() == n.Roster().Overlay {
		n.Network.Hear(card.Node, card.Address)
	}
}

// answer is how one address took a greeting.
type answer struct {
	*Welcome
	address string
	err     error
}

// probeTimeout bounds a greeting that asks nothing of the manager.
const probeTimeout = 2 * time.Second

// greetAll greets every node behind some names, which it resolves anew. It
// leaves out this node itself.
func (n *Node) greetAll(ctx context.Context, names []string, greeting *Greeting) (answers []answer) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var mu sync.Mutex
	var greetings sync.WaitGroup
	note := func(a answer) {
		mu.Lock()
		defer mu.Unlock()
		if card := a.GetCard(); card.GetNode() != n.Network.ID || card.Address != n.config.Self.Address {
			answers = append(answers, a)
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		greetings.Go(func() {
			host, port, _ := net.SplitHostPort(name)
			hosts, err := n.config.LookupHost(ctx, host)
			if err != nil && n.config.Proxy != nil { // which may know the name
				hosts = []string{host}
			} else if err != nil {
				note(answer{address: name, err: err})
			}
			for _, host := range hosts {
				greetings.Go(func() { note(n.greet(ctx, net.JoinHostPort(host, port), greeting)) })
			}
		})
	}
	greetings.Wait()
	return answers
}

func (n *Node) greet(ctx context.Context, address string, greeting *Greeting) answer {
	welcome := new(Welcome)
	if err := n.Network.Greet(ctx, address, greeting, welcome); err != nil {
		return answer{address: address, err: err}
	}
	if welcome.LockedOut {
		n.Network.LockOut()
	} else if n.latest.Load() != nil && welcome.State.GetRoster().GetOverlay() == n.Roster().Overlay {
		n.adopt(welcome.State)
	}
	return answer{Welcome: welcome, address: address}
}
