package broker

import (
	"context"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/push"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/internal/source"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// term is what runs while the node leads its home.
type term struct {
	home    *home.Home
	pushers *push.Pushers
	sources *source.Sources
	// enforcing keeps older settings from being committed after newer ones.
	enforcing sync.Mutex
}

// pushGrace is how long pushes may go on after a term has ended.
const pushGrace = 2 * time.Second

func (b *Broker) lead(ctx context.Context, leader *shard.Leader) {
	h, err := home.Open(ctx, leader, home.Config{
		Name: b.homeName, Rules: b.currentRules, Room: b.disk.room, Random: b.random, Log: b.config.Log,
	})
	if err != nil {
		b.config.Log.Warn("could not open the home", "error", err)
		return
	}
	backoff := retry.Backoff{First: 100 * time.Millisecond, Max: b.config.Limits.RetryMax}
	jitter := func() float64 { return float64(b.random(1)[0]) / 256 }
	t := &term{
		home:    h,
		pushers: push.New(h, push.Config{Client: b.client, Backoff: backoff, Jitter: jitter, Requests: b.metrics.pushes, Log: b.config.Log}),
		sources: source.New(h, leader, source.Config{Client: b.client, Backoff: backoff, Jitter: jitter, Random: b.random, Log: b.config.Log}),
	}
	defer t.pushers.Stop(pushGrace)
	defer t.sources.Stop()
	// Before anything expires or is evicted under limits that no longer hold.
	if b.enforce(t) != nil {
		return
	}
	defer h.Start(t.pushers, t.sources)()
	t.sources.Sweep()
	defer b.term.Store(nil)
	b.term.Store(t)
	b.once.Do(func() { close(b.ready) })
	b.followSettings(ctx, t)
}

// followSettings runs until the term ends.
func (b *Broker) followSettings(ctx context.Context, t *term) {
	for {
		_, changed := b.manager.State()
		if b.enforce(t) != nil {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// enforce has the home's routes and mailboxes follow the rules.
func (b *Broker) enforce(t *term) error {
	t.enforcing.Lock()
	defer t.enforcing.Unlock()
	values := b.currentRules()
	t.home.Reroute(values.Catalog)
	_, total := b.disk.volume()
	return t.home.SetLimits(&mailbox.Limits{
		QuotaBytes: values.MailboxQuota, BudgetBytes: values.DiskBudget(total),
		LifetimeMs: (values.MessageLifetime + time.Millisecond - 1).Milliseconds(),
	})
}

func (b *Broker) currentHome() (*home.Home, error) {
	if t := b.term.Load(); t != nil {
		return t.home, nil
	}
	return nil, cluster.ErrNotLeader
}
