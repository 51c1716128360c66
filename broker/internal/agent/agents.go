// Package agent runs workflows. A process is deployed at one home, its door, and the homes' bulletins spread it to all.
// An agent is a mailbox that its own topic fills. It takes some inputs, and one commit settles them, writes its
// new state, sets its timers and publishes what it has to say. It can move to another home, with all that it has.
package agent

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/broker/internal/service"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/internal/signal"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn/chores"
)

// Config is what a home's agents need of their node.
type Config struct {
	Name     string // the home's
	Node     *overlay.Node
	Services *service.Services
	Work     *service.Work
	Client   *outbound.Client
	Metrics  *Metrics
	Random   func(n int) []byte
	Log      *slog.Logger
}

// maxCalls bounds those that a home has under way. Others wait their turn.
const maxCalls = 1024

// Agents are those of one home, for one term of leadership.
type Agents struct {
	config    Config
	home      *home.Home
	shard     *shard.Leader
	directory directory
	calling   chan struct{}
	changed   signal.Signal

	// term ends with the function that Start returns.
	term *chores.Group

	mu      sync.Mutex
	workers map[Name]*worker
	// callers wait for the replies to their requests.
	callers map[string]chan engine.Reply
	// moving has the processes of which an agent is coming or going.
	moving map[string]bool
	// lent has the calls that agents had under way when they left.
	lent map[string]*call
}

// New returns agents that can heed notices. Call Start when their home is open.
func New(config Config) *Agents {
	return &Agents{
		config: config, calling: make(chan struct{}, maxCalls), term: chores.New(),
		workers: map[Name]*worker{}, callers: map[string]chan engine.Reply{}, moving: map[string]bool{}, lent: map[string]*call{},
	}
}

// Start must come before the home's own, and stop after that has been stopped.
func (a *Agents) Start(h *home.Home, leader *shard.Leader) (stop func()) {
	a.home, a.shard = h, leader
	for d := range shard.Records[Deployment](leader.Reader, processPrefix, "") {
		a.post(d)
	}
	for t := range shard.Records[Terms](leader.Reader, termsPrefix, "") {
		a.postTerms(t)
	}
	for record := range shard.Records[Whereabouts](leader.Reader, whereaboutsPrefix, "") {
		a.worker(ParseName(record.Last.Agent)).note(record)
	}
	for n := range a.stored {
		a.worker(n)
	}
	for _, w := range a.all() {
		w.begin()
	}
	node, name := a.config.Node, a.config.Name
	a.term.OnStop(node.Offer(name, moveService, a.receive), node.Offer(name, questionService, peer.Answering(a.respond)))
	return a.term.Stop
}

// stored yields the agents that have records here.
func (a *Agents) stored(yield func(Name) bool) {
	for after, more := "", true; more; {
		more = false
		for key := range a.shard.Records(agentPrefix, after) {
			after, more = ParseName(key).String()+"/~", yield(ParseName(key)) // which is above all its parts
			break
		}
	}
}

func (a *Agents) all() []*worker {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Values(a.workers))
}

// Changed returns a channel that is closed when a process, an SLA or a residence has, or an agent has begun here.
func (a *Agents) Changed() <-chan struct{} { return a.changed.Next() }

// Wake implements home.Feature.
func (a *Agents) Wake(p home.Own) {
	if mailbox, ok := strings.CutPrefix(p.Name, home.AgentPrefix); ok {
		a.worker(nameOf(mailbox, a.config.Name)).open(p)
	}
}

// Due implements home.Feature.
func (a *Agents) Due(key string) {
	if rest, ok := strings.CutPrefix(key, agentPrefix); ok {
		if w := a.worker(ParseName(rest)); w.resident() {
			w.ring(key)
		}
	}
}

// Heed implements home.Feature.
func (a *Agents) Heed(notice *exchange.Notice) func() {
	var undo func()
	switch kind, _, _ := strings.Cut(notice.Key, " "); kind {
	case deploymentKind:
		undo = a.directory.put(decode[Deployment](notice.Value))
	case termsKind:
		undo = a.directory.putTerms(decode[Terms](notice.Value))
	case residenceKind:
		a.directory.hear(decode[Residence](notice.Value))
	default:
		return nil
	}
	a.changed.Raise()
	return func() {
		if undo != nil {
			undo()
			a.changed.Raise()
		}
	}
}

// Running counts the instances of each process whose coordinator is at this home.
func (a *Agents) Running() map[string]int64 {
	counts := map[string]int64{}
	for _, d := range a.directory.latest() {
		if n := d.coordinator(); a.Where(n).Home == a.config.Name {
			counts[d.Name] = a.worker(n).count(0)
		}
	}
	return counts
}
