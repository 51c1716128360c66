// Package source makes the broker the subscriber of ONVIF devices and other producers, and
// publishes what they send. The manager keeps each source's definition, which names a home.
// Whoever leads that home follows the source, and the home's records have the subscription.
package source

import (
	"log/slog"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/internal/signal"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/chores"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// Config is what sources need of their node.
type Config struct {
	Node    *overlay.Node
	Client  *outbound.Client
	Backoff retry.Backoff
	// Jitter returns a random number in [0, 1), and Random so many random bytes.
	Jitter  func() float64
	Random  func(n int) []byte
	Metrics *Metrics
	Log     *slog.Logger
}

// The keys of a source's records, before its name.
const recordPrefix, topicsPrefix = "source/", "source-topics/"

// grace is how long a subscription that is being made as the term ends may take to be undone.
const grace = time.Second

// Sources has those of a home, for one term.
type Sources struct {
	config Config
	home   *home.Home
	shard  *shard.Leader
	term   *chores.Group
	// changed is raised when one has a new state.
	changed signal.Signal

	mu sync.Mutex
	// rules and roster are those that it follows.
	rules     *settings.Rules
	roster    *manager.Roster
	followers map[string]*follower
	// pushing has them by the ids in their consumers' addresses.
	pushing map[string]*follower
}

// Start follows the sources that some rules give a home.
func Start(h *home.Home, leader *shard.Leader, rules *settings.Rules, config Config) *Sources {
	s := &Sources{config: config, home: h, shard: leader, term: chores.New(), followers: map[string]*follower{}, pushing: map[string]*follower{}}
	s.term.OnStop(config.Node.Offer(h.Exchange.Name, topicsService, peer.Answering(s.answer)))
	s.Follow(rules)
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range leader.Records(recordPrefix, "") { // which may have been deleted meanwhile
		s.start(name, nil)
	}
	return s
}

// Follow starts, changes and ends its followers as the rules say.
func (s *Sources) Follow(rules *settings.Rules) {
	s.mu.Lock()
	defer s.mu.Unlock()
	roster := s.config.Node.Roster()
	if s.rules == rules && s.roster == roster {
		return
	}
	s.rules, s.roster = rules, roster
	for name, f := range s.followers {
		f.assign(s.definitionOf(name))
	}
	for name := range rules.Sources {
		if definition := s.definitionOf(name); definition != nil {
			s.start(name, definition)
		}
	}
}

// definitionOf returns nil unless this home is to hold the source. The caller holds s.mu.
func (s *Sources) definitionOf(name string) *settings.Source {
	if definition, ok := s.rules.Sources[name]; ok && definition.HomeIn(s.roster) == s.home.Exchange.Name {
		return &definition
	}
	return nil
}

// start does nothing if the source has a follower. The caller holds s.mu.
func (s *Sources) start(name string, definition *settings.Source) {
	if s.followers[name] == nil && s.term.Err() == nil {
		f := &follower{Sources: s, name: name, record: new(Record), id: s.home.NewID(home.AsBroker, "source", name)}
		s.shard.Record(recordPrefix+name, f.record)
		f.assign(definition)
		s.followers[name], s.pushing[f.id] = f, f
		s.term.Go(f.run)
	}
}

// Stop leaves the subscriptions to the next term.
func (s *Sources) Stop() { s.term.StopWithin(grace) }

// find returns the follower of a source that this home holds.
func (s *Sources) find(name string) (*follower, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.followers[name]; f != nil && f.wanted != nil {
		return f, nil
	}
	return nil, Unknown(name)
}

// Unknown returns the fault for a name that no source has.
func Unknown(name string) *wsn.Fault {
	return wsn.ResourceUnknown.Faultf("there is no source %.80q", name)
}

// Pushed publishes what a source has sent to the address with an id.
func (s *Sources) Pushed(id string, messages []soap.Notification, unreadable []error) error {
	s.mu.Lock()
	f := s.pushing[id]
	s.mu.Unlock()
	if f == nil {
		return errNoSource()
	}
	return f.publish(messages, unreadable)
}

func errNoSource() error {
	return wsn.ResourceUnknown.Faultf("no source pushes to this address: it has been deleted, or never was")
}
