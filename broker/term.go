package broker

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/link"
	"github.com/belfry-mq/belfry/broker/internal/push"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/internal/source"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// term is what runs while the node leads a home.
type term struct {
	name    string
	shard   *shard.Shard
	home    *home.Home
	pushers *push.Pushers
	sources *source.Sources
	// enforcing keeps older settings from being committed after newer ones.
	enforcing sync.Mutex
}

// pushGrace is how long pushes may go on after a term has ended. A handover waits for them.
const pushGrace = time.Second

func (b *Broker) lead(ctx context.Context, r *replica, leader *shard.Leader) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	name, log := r.name, b.config.Log
	h, err := home.Open(ctx, leader, home.Config{
		Name: name, Rules: b.currentRules, Random: b.random, Log: log,
		Room: func(bytes int64) (func(), error) { return b.room(name, bytes) },
		Ask: func(ctx context.Context, other string, q *home.Question) (*home.Answer, error) {
			return link.Ask(ctx, b.node, other, q)
		},
		Down: b.node.Down, Gone: func(other string) bool { return b.node.Roster().Gone(other) },
	})
	if err != nil {
		log.Warn("could not open a home", "home", name, "error", err)
		return
	}
	backoff := retry.Backoff{First: 100 * time.Millisecond, Max: b.config.Limits.RetryMax}
	jitter := func() float64 { return float64(b.random(1)[0]) / 256 }
	t := &term{
		name: name, shard: r.Shard, home: h,
		pushers: push.New(h, push.Config{Client: b.client, Backoff: backoff, Jitter: jitter, Requests: b.metrics.pushes, Log: log}),
		sources: source.New(h, leader, source.Config{Client: b.client, Backoff: backoff, Jitter: jitter, Random: b.random, Log: log}),
	}
	defer t.pushers.Stop(pushGrace)
	defer t.sources.Stop()
	// Before anything expires or is evicted under limits that no longer hold.
	if b.enforce(t) != nil {
		return
	}
	defer h.Start(t.pushers, t.sources)()
	t.sources.Sweep()
	defer link.Start(h, link.Config{Name: name, Node: b.node, Metrics: b.metrics.links, Log: log})()
	h.CatchUp()
	defer r.term.Store(nil)
	r.term.Store(t)
	defer b.servers.servePeers(b.relay.Listen(name))()
	defer end()
	if !b.alone() {
		log.Info("leading a home", "home", name)
		defer log.Info("no longer leading a home", "home", name)
	}
	b.followManager(ctx, t)
}

// shareEvery is how often the homes on a node share out its disk budget anew.
const shareEvery = 5 * time.Second

// followManager runs until the term ends.
func (b *Broker) followManager(ctx context.Context, t *term) {
	for {
		_, changed := b.node.State()
		if b.enforce(t) != nil {
			return
		}
		select {
		case <-changed:
		case <-time.After(shareEvery):
		case <-ctx.Done():
			return
		}
	}
}

// enforce has the home's routes, mailboxes and peers follow the manager's state.
func (b *Broker) enforce(t *term) error {
	t.enforcing.Lock()
	defer t.enforcing.Unlock()
	rules := b.currentRules()
	t.home.Reroute(rules.Catalog)
	var names []string
	for _, g := range b.node.Roster().Homes() {
		names = append(names, g.Name)
	}
	if err := t.home.Meet(names); err != nil {
		return err
	}
	return t.home.SetLimits(&mailbox.Limits{
		QuotaBytes: rules.MailboxQuota, BudgetBytes: b.budget(t.name, rules),
		LifetimeMs: (rules.MessageLifetime + time.Millisecond - 1).Milliseconds(),
	})
}

// budget gives a home what the others on this node leave of the disk budget, and
// at least an equal share. It moves in steps, since each change is a commit.
func (b *Broker) budget(name string, rules *settings.Rules) int64 {
	_, total := b.disk.volume()
	whole, all, used := rules.DiskBudget(total), b.homes.all(), int64(0)
	for _, r := range all {
		if r.name != name {
			used += r.HeldBytes()
		}
	}
	return max(whole-used+used%max(whole/100, 1), whole/int64(max(len(all), 1)), min(whole, 1))
}

// room is disk.room for all the voters of a home.
func (b *Broker) room(name string, bytes int64) (done func(), err error) {
	if node := b.node.FullVoter(name); node != "" {
		return nil, fmt.Errorf("the disk of the backup node %s is nearly full: %w", node, home.ErrBusy)
	}
	return b.disk.room(bytes)
}
