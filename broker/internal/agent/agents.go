// Package agent runs workflows. A process is deployed at one home, where its coordinator runs, and the homes'
// bulletins spread it to all. An agent is a mailbox that its own topic fills. It takes some inputs, and one
// commit settles them, writes its new state, sets its timers and publishes what it has to say.
package agent

import (
	"context"
	"log/slog"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/service"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/cluster/overlay"
)

// Config is what a home's agents need of their node.
type Config struct {
	Name     string // the home's
	Node     *overlay.Node
	Services *service.Services
	Work     *service.Work
	// Allows is the outbound guard.
	Allows func(ctx context.Context, address string) error
	Ended  *prometheus.CounterVec
	Random func(n int) []byte
	Log    *slog.Logger
}

// NewEnded registers the counter for a Config.
func NewEnded(registry prometheus.Registerer) *prometheus.CounterVec {
	return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "process_instances_ended_total", Help: "Instances of processes that have ended: completed or faulted.",
	}, []string{"process", "outcome"})
}

// The keys of the records, and of their timers. Each goes on with the name of a process.
const (
	processPrefix = "process/" // and its version
	casePrefix    = "case/"    // and the id of an instance
	runPrefix     = "run/"     // and that id, the serial of a run, and an agent
	keyPrefix     = "key/"     // and its version, a correlation key, and that id
	// callingPrefix marks the record, whose key follows, of a state that has calls to make.
	callingPrefix = "calling/"
)

// maxCalls bounds those that a home has under way. Others wait their turn.
const maxCalls = 1024

// Agents are those of one home, for one term of leadership.
type Agents struct {
	config    Config
	home      *home.Home
	shard     *shard.Leader
	directory directory
	calling   chan struct{}

	// term ends with the function that Start returns, which waits for the chores.
	term   context.Context
	end    context.CancelFunc
	chores sync.WaitGroup

	mu      sync.Mutex
	workers map[name]*worker
	// callers wait for the replies to their requests.
	callers map[string]chan engine.Reply
}

// New returns agents that can heed notices. Call Start when their home is open.
func New(config Config) *Agents {
	a := &Agents{config: config, calling: make(chan struct{}, maxCalls), workers: map[name]*worker{}, callers: map[string]chan engine.Reply{}}
	a.term, a.end = context.WithCancel(context.Background())
	return a
}

// Start must come before the home's own, and stop after that has been stopped.
func (a *Agents) Start(h *home.Home, leader *shard.Leader) (stop func()) {
	a.home, a.shard = h, leader
	for d := range shard.Records[Deployment](leader.Reader, processPrefix, "") {
		a.post(d)
	}
	for key := range leader.Records(casePrefix, "") {
		process, id, _ := strings.Cut(key, "/")
		a.worker(name{process, ""}).kept[versionOf(id)]++
	}
	for key, value := range leader.Records(runPrefix, "") {
		if run := decode[engine.Run](value); !run.Forgotten {
			a.worker(nameIn(runPrefix + key)).kept[run.Place.Version]++
		}
	}
	for key := range leader.Records(callingPrefix, "") {
		a.worker(nameIn(key)).inject(input{resume: key})
	}
	return func() {
		a.mu.Lock()
		a.end()
		a.mu.Unlock()
		a.chores.Wait()
	}
}

// chore runs f beside the caller, unless the term is over.
func (a *Agents) chore(f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.term.Err() == nil {
		a.chores.Go(f)
	}
}

// Wake implements home.Feature.
func (a *Agents) Wake(p home.Own) {
	if rest, ok := strings.CutPrefix(p.Name, home.AgentPrefix); ok {
		process, agent, _ := strings.Cut(rest, "/")
		a.worker(name{process, agent}).open(p)
	}
}

// Due implements home.Feature.
func (a *Agents) Due(key string) {
	if strings.HasPrefix(key, casePrefix) || strings.HasPrefix(key, runPrefix) {
		a.worker(nameIn(key)).inject(input{due: key})
	}
}

// Running counts the instances of each process that is deployed at this home.
func (a *Agents) Running() map[string]int64 {
	counts := map[string]int64{}
	for _, d := range a.directory.latest() {
		if d.Home == a.config.Name {
			counts[d.Name] = a.worker(name{d.Name, ""}).count(0)
		}
	}
	return counts
}
