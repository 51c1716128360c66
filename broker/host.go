package broker

import (
	"context"
	"slices"
	"sync"

	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/gossip"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/store"
)

// host is the node as an overlay.Host. It keeps those methods out of Broker's own.
type host struct{ *Broker }

func (b host) Shard(g *manager.Group, stored *store.Replica) (cluster.Machine, func()) {
	r := &replica{name: g.Name}
	r.Shard = shard.New(shard.Config{Replica: stored, Now: b.env.Now, Lead: func(ctx context.Context, leader *shard.Leader) {
		b.lead(ctx, r, g.Kind, leader)
	}})
	return r.Machine(), b.shards.add(r)
}

// Policy has the defaults in place of what this build cannot read.
func (host) Policy(state *manager.State) manager.Policy {
	values, err := settings.Parse(settings.Effective(state.Settings))
	if err != nil {
		values, _ = settings.Parse(nil)
	}
	return values.Policy
}

func (host) Check(state *manager.State, command *manager.Command) error {
	return settings.Check(state, command)
}

func (host) Summarise(document string) ([]byte, error) { return settings.Summarise(document) }

// Enforce also waits for the other shards to hear of what a changed aggregate makes the homes want.
func (b host) Enforce(ctx context.Context) {
	b.currentRules()
	var enforcing sync.WaitGroup
	for _, t := range b.shards.terms() {
		enforcing.Go(func() {
			if b.enforce(t) == nil && t.home != nil { // or the term ends, and the next begins with it
				t.home.Confirm(ctx, "")
			}
		})
	}
	enforcing.Wait()
}

func (b host) Links() (links []*overlay.Link) {
	for _, t := range b.shards.terms() {
		for _, p := range t.Peers() {
			state := p.Waiting()
			links = append(links, &overlay.Link{
				From: t.Name, To: p.Name, Informed: p.Informed(), Gap: p.Gap(),
				Backlog: state.Count(), Dropped: state.GetTally().GetExpired() + state.GetTally().GetEvicted(),
			})
		}
	}
	return links
}

func (b host) Evacuating() bool {
	return slices.ContainsFunc(b.shards.homes(), func(t *term) bool { return t.placer.Evacuating() })
}

func (b host) Load() *gossip.Load {
	return &gossip.Load{RequestsPerSecond: b.servers.requests.perSecond(), DiskFull: b.disk.isFull(), DiskPressure: b.disk.pressure()}
}
