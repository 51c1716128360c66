package broker

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/backup"
	"github.com/belfry-mq/belfry/broker/internal/agent"
	"github.com/belfry-mq/belfry/broker/internal/demand"
	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/link"
	"github.com/belfry-mq/belfry/broker/internal/placement"
	"github.com/belfry-mq/belfry/broker/internal/push"
	"github.com/belfry-mq/belfry/broker/internal/reliable"
	"github.com/belfry-mq/belfry/broker/internal/replay"
	"github.com/belfry-mq/belfry/broker/internal/service"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/internal/source"
	"github.com/belfry-mq/belfry/broker/salvage"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// term is what runs while the node leads a shard.
type term struct {
	*exchange.Exchange
	leader *shard.Leader
	// These are nil in a gateway.
	home      *home.Home
	pushers   *push.Pushers
	onDemand  *demand.Publishers
	sources   *source.Sources
	services  *service.Services
	agents    *agent.Agents
	sequences *reliable.Sequences
	replays   *replay.Replays
	placer    *placement.Placer
	// enforcing keeps older settings from being committed after newer ones.
	enforcing sync.Mutex
}

// pushGrace is how long pushes may go on after a term has ended. A handover waits for them.
const pushGrace = time.Second

func (b *Broker) lead(ctx context.Context, r *replica, kind manager.Kind, leader *shard.Leader) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	log, t := b.config.Log, &term{leader: leader}
	config := exchange.Config{
		Name: r.name, Roster: b.node.Roster, Down: b.node.Down, Log: log,
		Room: func(bytes int64, tolerance float64) (func(), error) { return b.room(r.name, bytes, tolerance) },
	}
	if kind == manager.Kind_KIND_GATEWAY {
		t.Exchange = exchange.New(ctx, leader, config, nil)
		t.Load()
	} else if err := b.openHome(ctx, t, config); err != nil {
		log.Warn("could not open a home", "home", r.name, "error", err)
		return
	}
	defer t.Losses.Start(log)()
	// Before anything expires or is evicted under limits that no longer hold.
	if b.enforce(t) != nil {
		return
	}
	defer b.startWork(t)()
	defer link.Start(t.Exchange, link.Config{Node: b.node, Metrics: b.metrics.links})()
	defer salvage.Offer(b.node, leader, t.Exchange, t.home)()
	defer backup.Offer(b.node, leader, t.Exchange, t.home)()
	defer b.watchShard(ctx, t)()
	defer r.term.Store(nil)
	r.term.Store(t)
	if t.home != nil {
		defer b.servers.servePeers(b.relay.Listen(r.name))()
	}
	defer end()
	if g := b.node.Roster().Group(r.name); g != nil && !b.alone() {
		log.Info("leading a shard", "shard", g.Describe())
		defer log.Info("no longer leading a shard", "shard", g.Describe())
	}
	b.followManager(ctx, t)
}

func (b *Broker) openHome(ctx context.Context, t *term, config exchange.Config) (err error) {
	t.services = b.newServices(config.Name)
	t.agents = b.newAgents(config.Name, t.services)
	t.replays = replay.New(replay.Config{Name: config.Name, Node: b.node, Log: config.Log})
	t.sequences = reliable.New(reliable.Config{Name: config.Name, Random: b.random, Log: config.Log})
	t.home, err = home.Open(ctx, t.leader, home.Config{
		Config: config, Features: []home.Feature{t.services, t.agents, t.sequences}, HomesOfProcess: t.agents.HomesOf,
		Rules: b.rulesInForce, Random: b.random, Allows: b.client.Allows,
		Detour: t.replays.Wake, StampOf: t.replays.StampOf,
		Lag: func(ctx context.Context, topic wsn.Topic) int64 {
			return link.Trace(ctx, b.node, config.Name, &link.Probe{Topic: string(topic), Lag: true}).Lag
		},
		Ask: func(ctx context.Context, other string, q *home.Question) (*home.Answer, error) {
			return link.Ask(ctx, b.node, other, q)
		},
	})
	if err == nil {
		t.Exchange = t.home.Exchange
	}
	return err
}

// startWork has messages expire, and a home serve its consumers, its publishers and the other homes.
func (b *Broker) startWork(t *term) (stop func()) {
	if t.home == nil {
		return t.leader.Watch(t.Exchange)
	}
	backoff := retry.Backoff{First: 100 * time.Millisecond, Max: b.config.Limits.RetryMax}
	jitter := func() float64 { return float64(b.random(1)[0]) / 256 }
	t.pushers = push.New(t.home, push.Config{Client: b.client, Backoff: backoff, Jitter: jitter, Random: b.random, Requests: b.metrics.pushes, Log: t.Log})
	t.onDemand = demand.New(t.home, t.leader, demand.Config{Client: b.client, Backoff: backoff, Jitter: jitter, Random: b.random, Log: t.Log})
	stopServices, stopAgents := t.services.Start(t.home, t.leader), t.agents.Start(t.home, t.leader)
	t.sequences.Start(t.home, t.leader)
	stopReplays := t.replays.Start(t.home, t.leader)
	stopHome, stopAnswering := t.home.Start(t.pushers, t.onDemand), link.Answer(b.node, t.home)
	stopPlacer := b.startPlacer(t)
	t.replays.Resume()
	t.onDemand.Sweep()
	t.sources = source.Start(t.home, t.leader, b.currentRules(), source.Config{
		Node: b.node, Client: b.client, Backoff: backoff, Jitter: jitter, Random: b.random, Metrics: b.sourceMetrics, Log: t.Log,
	})
	return func() {
		t.sources.Stop()
		stopReplays()
		stopPlacer()
		stopAnswering()
		stopHome()
		stopAgents()
		stopServices()
		t.onDemand.Stop()
		t.pushers.Stop(pushGrace)
	}
}

// shareEvery is how often the shards on a node share out its disk budget anew.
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

// enforce has the shard's routes, mailboxes and peers follow the manager's state.
func (b *Broker) enforce(t *term) error {
	t.enforcing.Lock()
	defer t.enforcing.Unlock()
	rules := b.currentRules()
	if t.home != nil {
		t.home.Reroute(rules.Catalog)
	}
	if t.sources != nil {
		t.sources.Follow(rules)
	}
	classes := rules.Classes()
	t.leader.SetWeights(classes.Weights())
	t.Expect(classes.Used)
	if err := t.Meet(); err != nil {
		return err
	}
	limits := &mailbox.Limits{QuotaBytes: rules.MailboxQuota, BudgetBytes: b.budget(t.Name, rules), LifetimeMs: home.Millis(rules.MessageLifetime)}
	for lane := range sched.Lane(sched.Lanes) {
		c := classes.Of(lane)
		limits.Classes = append(limits.Classes, &mailbox.Class{Name: c.Name, LifetimeMs: home.Millis(c.Lifetime), DeadlineMs: home.Millis(c.Deadline)})
	}
	return t.leader.SetLimits(limits)
}

// budget gives a shard what the others on this node leave of the disk budget, and
// at least an equal share. It moves in steps, since each change is a commit.
func (b *Broker) budget(name string, rules *settings.Rules) int64 {
	_, total := b.disk.volume()
	whole, sharers, used := rules.DiskBudget(total), int64(1), int64(0)
	for _, r := range b.shards.all() {
		if r.name != name && r.HeldBytes() > 0 {
			sharers, used = sharers+1, used+r.HeldBytes()
		}
	}
	return max(whole-used+used%max(whole/100, 1), whole/sharers, min(whole, 1))
}

// room is disk.room for all the voters of a shard.
func (b *Broker) room(name string, bytes int64, tolerance float64) (done func(), err error) {
	if node := b.node.FullVoter(name, tolerance); node != "" {
		return nil, fmt.Errorf("the disk of the backup node %s is nearly full: %w", node, home.ErrBusy)
	}
	return b.disk.room(bytes, tolerance)
}

// featureOf makes a function that returns a part of the term of a home that this node leads.
func featureOf[F any](b *Broker, part func(*term) F) func(*home.Home) (F, error) {
	return func(h *home.Home) (none F, _ error) {
		if t := b.shards.term(h.Exchange.Name); t != nil {
			return part(t), nil
		}
		return none, cluster.ErrNotLeader
	}
}
