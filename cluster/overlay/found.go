package overlay

import (
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/store"
)

// found makes this node the one member of a new overlay.
func (n *Node) found() error {
	if !n.config.Self.Manager {
		return peer.Refusal("the first node of an overlay needs the role manager: add it to --roles, or give --join")
	}
	application, roster := n.application(), &manager.Roster{Overlay: "b" + hex.EncodeToString(n.config.Random(4))}
	if err := roster.Admit(application, nil, nil); err != nil {
		return err
	}
	policy := n.config.Host.Policy(new(manager.State))
	roster.Place(policy, nil)
	authority, err := peer.NewAuthority(roster.Overlay, n.config.Random(ed25519.SeedSize))
	if err != nil {
		return err
	}
	credentials, err := authority.Sign(application.Key, policy.CertificateLifetime)
	if err != nil {
		return err
	}
	for _, name := range n.config.Store.Replicas() { // of a founding that a crash cut short
		n.config.Store.Drop(name)
	}
	id, command := roster.Manager().Founder, &manager.Command{Roster: roster, Authority: authority}
	replica, err := n.config.Store.Replica(id)
	if err != nil {
		return err
	}
	defer replica.Close()
	if err := cluster.Found(replica, id, store.Encode(command)); err != nil {
		return err
	}
	if n.config.Listener != nil {
		n.config.Log.Info("founded an overlay", "overlay", roster.Overlay)
	}
	return n.accept(&manager.Reply{State: new(manager.State).After(command), Credentials: credentials})
}

// foundAmong founds an overlay if this node has the lowest id among the
// newcomers that could, and as many as are expected back it. Each backs one
// founder at a time, so fewer than twice that many cannot found two.
func (n *Node) foundAmong(ctx context.Context, newcomers []answer) error {
	card, met := n.card(), map[string]string{}
	for _, a := range newcomers {
		met[a.Card.Node] = a.address
	}
	if len(met)+1 < n.config.Expect {
		return fmt.Errorf("waiting for the --expect of %d nodes, or for a member: %d have met through --join", n.config.Expect, len(met)+1)
	}
	greeting := &Greeting{Card: card, Founding: true}
	outranked := slices.ContainsFunc(newcomers, func(a answer) bool { return a.Card.Manager && a.Card.Node < card.Node })
	if backers := 1; card.Manager && !outranked && n.newcomer.greeted(greeting) {
		for _, address := range met {
			if n.greet(ctx, address, greeting).GetBacking() {
				backers++
			}
		}
		if backers >= n.config.Expect {
			return n.found()
		}
	}
	return errors.New("waiting for a node with the role manager to found the overlay")
}

// newcomer is what a node that is no member remembers of greetings.
type newcomer struct {
	mu       sync.Mutex
	members  []string // the addresses of those that have called
	backed   string
	backedAt time.Time
}

// A founder is backed for longer than it takes to ask the others and to found.
const backFor = 10 * time.Second

// greeted reports whether the node backs the sender as the founder.
func (c *newcomer) greeted(greeting *Greeting) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	card := greeting.Card
	if card.GetOverlay() != "" && !slices.Contains(c.members, card.Address) {
		c.members = append(c.members, card.Address)
	}
	if !greeting.Founding || len(c.members) > 0 || c.backed != card.GetNode() && time.Since(c.backedAt) < backFor {
		return false
	}
	c.backed, c.backedAt = card.GetNode(), time.Now()
	return true
}

func (c *newcomer) callers() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.members)
}
