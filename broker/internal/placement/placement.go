// Package placement has agents choose their homes. There is no planner: each home watches its own agents,
// estimates what each would cost at a few others, and moves it if a goal, a pin or a drain calls for that.
package placement

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/agent"
	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn/chores"
)

// Config is what a home's placement needs.
type Config struct {
	Name    string // the home's
	Node    *overlay.Node
	Shard   *shard.Leader
	Agents  *agent.Agents
	Client  *outbound.Client
	Rules   func() *settings.Rules
	Metrics *agent.Metrics
	Log     *slog.Logger
}

// lookEvery is how often a home looks at its agents, while any of them may have to move.
const lookEvery = 250 * time.Millisecond

// Placer is that of one home, for one term of leadership.
type Placer struct {
	Config
	estimators estimators

	term *chores.Group

	mu      sync.Mutex
	watches map[agent.Name]*watch
}

// Start must come after that of the agents, and stop before theirs.
func Start(config Config) (p *Placer, stop func()) {
	p = &Placer{Config: config, term: chores.New(), watches: map[agent.Name]*watch{}}
	p.term.OnStop(
		p.Node.Offer(p.Name, probeService, peer.Answering(p.probed)),
		p.Node.Offer(p.Name, pingService, p.pinged),
		p.Node.Offer(p.Name, pushService, peer.Answering(p.pushed)),
	)
	p.term.Go(p.run)
	return p, p.term.Stop
}

func (p *Placer) run() {
	for p.term.Err() == nil {
		_, rosterChanged := p.Node.State()
		agentsChanged, again := p.Agents.Changed(), (<-chan time.Time)(nil)
		if p.look() {
			again = time.After(lookEvery)
		}
		select {
		case <-again:
		case <-rosterChanged:
		case <-agentsChanged:
		case <-p.term.Done():
		}
	}
}

// look has each agent that may have to move do what is due, and reports whether there is one.
func (p *Placer) look() bool {
	drained, refugees, watched := p.drained(), p.Agents.Refugees(), map[agent.Name]bool{}
	for _, process := range p.Agents.Deployed() {
		if !drained && p.Agents.SLA(process) == nil && !slices.Contains(refugees, process) {
			continue
		}
		for _, n := range p.Agents.Residents(process) {
			w := p.watch(n)
			watched[n] = true
			w.inTurn(w.act, w.pushBack)
		}
	}
	for _, n := range p.Agents.Strays() {
		w := p.watch(n)
		watched[n] = true
		w.inTurn(w.goBack, func() {})
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for n, w := range p.watches {
		if !watched[n] {
			delete(p.watches, n)
			p.term.Go(w.withdraw)
		}
	}
	return len(watched) > 0
}

// inTurn runs one function in the agent's turn and then another, beside the caller, unless somebody has that turn.
func (w *watch) inTurn(during, after func()) {
	if w.turn.TryLock() && !w.term.Go(func() { during(); w.turn.Unlock(); after() }) {
		w.turn.Unlock()
	}
}

// watch returns that of an agent, which begins anew each time that the agent comes.
func (p *Placer) watch(n agent.Name) *watch {
	epoch := p.Agents.Where(n).Epoch
	p.mu.Lock()
	defer p.mu.Unlock()
	if w := p.watches[n]; w == nil || w.epoch != epoch {
		p.watches[n] = &watch{Placer: p, agent: n, epoch: epoch, began: time.Now()}
	}
	return p.watches[n]
}

// watching is watch for those who only ask. It may return nil.
func (p *Placer) watching(n agent.Name) *watch {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.watches[n]
}

func (p *Placer) drained() bool {
	roster := p.Node.Roster()
	return roster.Node(roster.Group(p.Name).GetOwner()).GetDraining()
}

// Evacuating reports whether the home's node is drained, and an agent is still to leave that may be able to.
func (p *Placer) Evacuating() bool {
	if !p.drained() {
		return false
	}
	for _, process := range p.Agents.Deployed() {
		if slices.ContainsFunc(p.Agents.Residents(process), func(n agent.Name) bool { return !p.watching(n).now().stranded }) {
			return true
		}
	}
	return p.Agents.Moving()
}
