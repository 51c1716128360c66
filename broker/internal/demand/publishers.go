// Package demand serves publishers that publish on demand: it subscribes at them
// while somebody wants their topics, and pauses or unsubscribes when nobody does.
package demand

import (
	"cmp"
	"log/slog"
	"strconv"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/broker/internal/producer"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/chores"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// Config is what it needs of its node.
type Config struct {
	Client  *outbound.Client
	Backoff retry.Backoff
	// Jitter returns a random number in [0, 1), and Random so many random bytes.
	Jitter func() float64
	Random func(n int) []byte
	Log    *slog.Logger
}

// recordPrefix comes before a registration's id, a slash, and the number of one of its topics.
const recordPrefix = "upstream/"

// maxCalls bounds the requests to publishers that are under way.
const maxCalls = 1024

// Publishers has one upstream for each topic of each registration, since some
// publishers take only one topic in a subscription.
type Publishers struct {
	config Config
	home   *home.Home
	shard  *shard.Leader
	calls  chan struct{}
	term   *chores.Group

	mu sync.Mutex
	// stored has the records that no registration has claimed.
	stored    map[string]*Upstream
	upstreams map[string]*upstream
}

// New loads those of a home.
func New(h *home.Home, leader *shard.Leader, config Config) *Publishers {
	s := &Publishers{
		config: config, home: h, shard: leader, term: chores.New(), calls: make(chan struct{}, maxCalls),
		stored: map[string]*Upstream{}, upstreams: map[string]*upstream{},
	}
	for key, value := range leader.Records(recordPrefix, "") {
		s.stored[key] = new(Upstream)
		store.Must(proto.Unmarshal(value, s.stored[key]))
	}
	return s
}

// Serve implements home.OnDemand.
func (s *Publishers) Serve(r *home.Registration, ended <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	registered := r.Request()
	for i, expression := range registered.Topics {
		if covered(registered.Topics, i) { // or its messages would come twice
			continue
		}
		key := upstreamKey(r.Id, i)
		s.start(&upstream{key: key, ended: ended, publisher: *registered.Publisher, manner: r.Manner, request: &soap.Subscribe{
			Consumer: wsn.Endpoint{Address: r.Address}, Topics: []topics.Expression{expression}, Style: registered.Styles[i],
			Name: key, // so that with another Belfry, a retry makes no second one
		}})
	}
}

// covered reports whether another expression of list selects all that the one at i
// does. Of equal ones, the first is not. In a long list only plain topics are tried.
func covered(list []topics.Expression, i int) bool {
	const long = 16
	if paths := list[i].Paths(); len(list) > long && (len(paths) > 1 || !paths[0].Exact()) {
		return false
	}
	for j, other := range list {
		if j != i && other.Covers(list[i]) && (j < i || !list[i].Covers(other)) {
			return true
		}
	}
	return false
}

func upstreamKey(registration string, topic int) string {
	return registration + "/" + strconv.Itoa(topic)
}

// Sweep unsubscribes for the registrations that have ended. Call it once the home has started.
func (s *Publishers) Sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	ended := make(chan struct{})
	close(ended)
	for key := range s.stored {
		s.start(&upstream{key: key, ended: ended})
	}
}

// start is called with s.mu held.
func (s *Publishers) start(u *upstream) {
	if s.term.Err() != nil {
		return
	}
	u.Publishers, u.record, s.upstreams[u.key] = s, s.stored[u.key], u
	u.remote = &producer.Producer{Client: s.config.Client, Random: s.config.Random, Now: s.home.Now}
	delete(s.stored, u.key)
	s.term.Go(func() {
		u.run()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.upstreams, u.key)
	})
}

// Stop returns when all requests have ended. It leaves the subscriptions to the next term.
func (s *Publishers) Stop() { s.term.Stop() }

// Status is how the broker stands with a publisher, for one topic.
type Status struct {
	// State is "idle", "subscribed", "paused", "unsure" of those two, or "covered" by another topic.
	State, Cause string
}

// Status returns that of each topic of a registration that has Demand.
func (s *Publishers) Status(r *home.Registration) (list []Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range r.Topics {
		if u := s.upstreams[upstreamKey(r.Id, i)]; u != nil {
			list = append(list, Status{cmp.Or(u.status.State, "idle"), u.status.Cause})
		} else if r.Demand {
			list = append(list, Status{State: "covered"})
		}
	}
	return list
}
