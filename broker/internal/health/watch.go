// Package health keeps silence from looking healthy. The leader of each shard keeps a
// Watch, which publishes events on the system topics, and says how the shard is doing
// when somebody asks for the overlay's status.
package health

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/push"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/status"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn/chores"
)

const (
	// tick is how often a watch looks.
	tick = 500 * time.Millisecond
	// askFor is how long another node has to answer.
	askFor = 2 * time.Second
	// lately is how long a loss, or a message that was withheld, stays in the status.
	lately = 15 * time.Minute
)

var overseer = access.Overseeing(access.As(context.Background(), access.System))

// Config is what a watch needs of its shard and its node.
type Config struct {
	Node     *overlay.Node
	Leader   *shard.Leader
	Exchange *exchange.Exchange
	// These are of no use in a gateway, which publishes at the home that OwnHome names.
	Services, Partners, Goals, Sources func() []status.Problem
	Home                               *home.Home
	Pushers                            *push.Pushers
	OwnHome                            func() (string, error)
	Rules                              func() *settings.Rules
}

// Watch is kept over one shard, for one term.
type Watch struct {
	Config
	began   time.Time
	losses  *lossBook
	denials denialBook
	// quiet has the registered publishers that are so.
	quiet atomic.Pointer[[]silence]
	// latest is the last Checkup that was made in the background.
	latest atomic.Pointer[Checkup]
}

// Watches has those of a node. Its zero value is ready.
type Watches struct {
	mu  sync.Mutex
	all map[*Watch]bool
}

// Start keeps a watch until stop is called.
func (ws *Watches) Start(config Config) (stop func()) {
	w := &Watch{Config: config, began: config.Leader.Now(), losses: newLossBook()}
	w.quiet.Store(new([]silence))
	term := chores.New()
	term.Every(tick, w.lossTeller().look) // first, since it counts on taking the term's first losses
	term.Every(examineEvery, func(context.Context) { w.latest.Store(w.examine()) })
	if w.Home != nil {
		term.OnStop(w.Node.Offer(w.Exchange.Name, eventService, peer.Answering(w.sent)))
		term.OnStop(w.Node.Offer(w.Exchange.Name, heardService, peer.Answering(w.enquired)))
		term.Every(tick, w.consumers().look)
		term.Every(tick, w.publishers().look)
		term.Every(2*tick, w.members().look)
	}
	ws.set(w, true)
	return func() {
		ws.set(w, false)
		term.Stop()
	}
}

func (ws *Watches) set(w *Watch, kept bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.all == nil {
		ws.all = map[*Watch]bool{}
	}
	if delete(ws.all, w); kept {
		ws.all[w] = true
	}
}

// Checkups returns those of the shards that the node leads.
func (ws *Watches) Checkups() (checkups []*Checkup) {
	ws.mu.Lock()
	all := slices.Collect(maps.Keys(ws.all))
	ws.mu.Unlock()
	for _, w := range all {
		if c := w.checkup(); c != nil && !w.Exchange.Ended() {
			checkups = append(checkups, c)
		}
	}
	return checkups
}
