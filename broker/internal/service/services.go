// Package service puts web services on the overlay. An instance is advertised at a home, which keeps
// its lease and makes the calls to it. The homes' bulletins spread the advertisements, so each home can
// search them all, and choose for its own callers. A call that must outlast an outage waits in a mailbox.
package service

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/internal/turns"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn/chores"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// Config is what a home's services need of their node.
type Config struct {
	Name   string // the home's
	Node   *overlay.Node
	Client *outbound.Client
	Rules  func() *settings.Rules
	Work   *Work
	// Tab opens an account of the memory for replies.
	Tab           func() (charge func(bytes int64) error, release func())
	MaxReplyBytes int64
	XML           xml.Limits
	Random        func(n int) []byte
	Log           *slog.Logger
}

// The keys of the records.
const (
	servicePrefix  = "service/"
	bundlePrefix   = "wsdl/"
	instancePrefix = "instance/"
	sendingPrefix  = "sending/"
)

// Services are those that one home knows of, for one term of leadership.
type Services struct {
	config    Config
	home      *home.Home
	shard     *shard.Leader
	directory directory
	cache     cache
	flights   singleflight.Group
	// probes bounds those that are under way.
	probes chan struct{}

	// term ends with the function that Start returns.
	term *chores.Group

	// turns makes changes to one service and its instances take turns. It is taken before any other lock.
	turns turns.Table
	// pinning is shared to queue a call for one instance, and held to remove such queues.
	pinning sync.RWMutex

	mu           sync.Mutex
	serviceCount int64
	hosted       map[string]*hosted
	awaited      map[string]*awaited // by the id of their parcels
	queues       map[string]*queue   // by the id of their PullPoints, while they have calls
	// inherited has the calls that an earlier leader has sent, by the keys of their records.
	inherited map[string]chan *Result
	began     time.Time
}

// New returns services that can heed notices. Call Start when their home is open.
func New(config Config) *Services {
	return &Services{
		config: config, term: chores.New(), probes: make(chan struct{}, maxProbes),
		hosted: map[string]*hosted{}, awaited: map[string]*awaited{}, queues: map[string]*queue{}, inherited: map[string]chan *Result{},
	}
}

// Start must come before the home's own, and stop after that has been stopped. Calls that are under way go on.
func (s *Services) Start(h *home.Home, leader *shard.Leader) (stop func()) {
	s.home, s.shard = h, leader
	for record := range shard.Records[Service](leader.Reader, servicePrefix, "") {
		s.serviceCount++
		s.postService(record)
	}
	for record := range shard.Records[Instance](leader.Reader, instancePrefix, "") {
		i := s.host(record)
		if record.PullPoint != "" { // whoever waited for these has been told that they have failed
			_, _ = h.Recall(record.PullPoint, "") // or the term is over
		}
		i.tendIn(0)
	}
	s.inherit()
	stopErrands := s.runErrands()
	return func() {
		stopErrands()
		s.term.Stop()
		s.mu.Lock()
		hosted := slices.Collect(maps.Values(s.hosted))
		s.mu.Unlock()
		for _, i := range hosted {
			i.timer.Stop()
		}
	}
}

// The kinds of notice. A service's subject has its home too, since each may post one.
const (
	serviceKind  = "service"
	instanceKind = "instance"
)

// Heed implements home.Feature.
func (s *Services) Heed(notice *exchange.Notice) (undo func()) {
	switch kind, _, _ := strings.Cut(notice.Key, " "); kind {
	case serviceKind:
		record := new(Service)
		store.Must(proto.Unmarshal(notice.Value, record))
		s.directory.putService(record)
		return func() { s.directory.removeService(record) }
	case instanceKind:
		record := new(Instance)
		store.Must(proto.Unmarshal(notice.Value, record))
		s.directory.putInstance(record)
		return func() { s.directory.removeInstance(record) }
	}
	return nil
}

// Due implements home.Feature. Leases are only in memory.
func (*Services) Due(string) {}

func (x *Service) noticeKey() string { return serviceKind + " " + x.Home + " " + x.Name }

func (x *Instance) noticeKey() string { return instanceKind + " " + x.Id }

func (s *Services) postService(record *Service) {
	s.directory.putService(record)
	s.home.Exchange.Bulletin.Set(record.noticeKey(), store.Encode(record), true)
}

// over reports whether the term has ended.
func (s *Services) over() bool { return s.term.Err() != nil || s.home.Ended() }
