// Package home is what clients do with a shard: publish, subscribe and pull.
//
// A Home lives for one term of leadership. Its subscriptions and PullPoints are
// records of the shard, and memory holds only what matching and waking need.
// Memory follows each commit, and is never rolled back: a commit that fails
// ends the term, and the next Home starts from the records again.
package home

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/broker/internal/losses"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/internal/signal"
	"github.com/belfry-mq/belfry/broker/internal/turns"
	"github.com/belfry-mq/belfry/routing/catalog"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
)

// Config is what a home needs of its node.
type Config struct {
	// Its Name begins the id of each of the home's resources.
	exchange.Config
	Rules func() *settings.Rules
	// Allows says why the broker could never call an address.
	Allows func(ctx context.Context, address string) error
	// Random returns so many random bytes.
	Random func(n int) []byte
	// Ask puts a question to a home's leader.
	Ask            func(ctx context.Context, home string, q *Question) (*Answer, error)
	HomesOfProcess func(name string) OfProcess
	// Detour is told that a subscription's intake has work. It must be quick.
	Detour func(subscription string)
	// StampOf returns that of an archived message which the caller may read, or a fault.
	StampOf func(ctx context.Context, id string) (int64, error)
	// Lag returns the largest backlog, in bytes, that is moving on a topic's way from this home.
	Lag      func(ctx context.Context, topic wsn.Topic) int64
	Features []Feature
}

// Feature is built on a home, and has notices, PullPoints and timers of its own. Its methods must be quick.
type Feature interface {
	// Heed acts on a notice of a kind that the home does not know, until undo is called. That is nil if it does not either.
	Heed(notice *exchange.Notice) (undo func())
	// Due is that of a shard.Handler, for any timer that is not the home's.
	Due(key string)
	// Wake says that one of the broker's own PullPoints has got messages.
	Wake(Own)
}

// ErrBusy marks a refusal that waiting may cure. Nothing was stored.
var ErrBusy = errors.New("try again later")

// Home serves the clients of one shard.
type Home struct {
	// Exchange has the bTable. Its bulletin's Interest is under rerouting.
	Exchange *exchange.Exchange

	config Config
	shard  *shard.Leader
	deed   *Deed
	// term ends when this home stops serving.
	term       context.Context
	began      time.Time
	pushers    Pushers
	onDemand   OnDemand
	properties propertiesCache
	decoded    decoded
	audience   atomic.Pointer[audience]
	archives   archives
	lags       lags
	// states has the mailboxes of the sources that have had a property in this term, and synced is raised when a Sync advances.
	states sync.Map
	synced signal.Signal
	// hasty counts the bytes that have been acknowledged and not yet committed.
	hasty atomic.Int64

	// turns makes changes to one resource take turns, from reading its record
	// to the commit. It is taken before any other lock.
	turns turns.Table
	// The counts include resources that are being made.
	subscriptionCount, pullPointCount, registrationCount atomic.Int64
	holdings                                             holdings
	paces                                                paces
	// deprived has the ids of the subscriptions from which messages have been withheld.
	deprived sync.Map
	// quotasOf is the directory that the mailboxes follow.
	quotasOf atomic.Pointer[access.Directory]

	// rerouting is held to change a route, and is taken before mu. What takes time
	// is done under it alone, where it holds up no message.
	rerouting sync.Mutex
	catalog   *catalog.Catalog   // that the routes follow
	demands   map[string]*demand // by topic expression
	// announcing says that the bulletin has the routes' patterns. It needs none until there is a peer to read it.
	announcing bool

	// mu is never held during a commit, which needs it.
	mu sync.RWMutex
	// The cTable has what this home's clients want.
	cTable     cTable
	routes     routeSet
	pullPoints map[string]*pullPoint
	pulledFrom map[mailbox.ID]*pullPoint
	detours    map[mailbox.ID]*detour // by intake
	// This home's registrations by id, and all homes' by their publisher's address. No slice is ever changed.
	registrations map[string]*registration
	publishers    map[string][]*registration
}

// reader is a resource with a mailbox.
type reader interface {
	// filled is called when the mailbox has got messages, with Home.mu held.
	filled(h *Home)
	describe() losses.Loser
}

// readerOf returns that of a mailbox, or nil. The caller holds h.mu.
func (h *Home) readerOf(id mailbox.ID) reader {
	if r := h.routes.filling(id); r != nil {
		return r
	} else if p := h.pulledFrom[id]; p != nil {
		return p
	} else if d := h.detours[id]; d != nil {
		return d
	}
	return nil
}

// Pushers drains the mailboxes of push subscriptions. Its methods must be quick.
type Pushers interface {
	// Wake says that a subscription may have messages to deliver.
	Wake(subscription string, in mailbox.ID)
	// Forget says that a subscription was paused or moved, or has ended.
	Forget(subscription string)
	// Part says that one has ended which has had a record of its sending.
	Part(s *Subscription, sending *Sending)
}

// The keys of a home's records. A resource's timer has the key of its record.
const (
	deedKey            = "home"
	subscriptionPrefix = "subscription/"
	pullPointPrefix    = "pullpoint/"
	registrationPrefix = "registration/"
	leasePrefix        = "lease/"
	restoredPrefix     = "restored/"
	sendingPrefix      = "outbox/"
)

// currentMessagesQuota bounds the latest messages of all topics together.
const currentMessagesQuota = 256 << 20

// Open loads a home for the term that ends with ctx. Call Start next.
func Open(ctx context.Context, leader *shard.Leader, config Config) (*Home, error) {
	h := &Home{
		config: config, shard: leader, deed: new(Deed), term: ctx, began: leader.Now(),
		pullPoints: map[string]*pullPoint{}, pulledFrom: map[mailbox.ID]*pullPoint{}, detours: map[mailbox.ID]*detour{},
		registrations: map[string]*registration{}, publishers: map[string][]*registration{},
		catalog: config.Rules().Catalog, demands: map[string]*demand{},
	}
	h.Exchange = exchange.New(ctx, leader, config.Config, clients{h})
	if !leader.Record(deedKey, h.deed) {
		if err := h.found(); err != nil {
			return nil, err
		}
	}
	for record := range shard.Records[PullPoint](h.shard.Reader, pullPointPrefix, "") {
		h.pullPointCount.Add(1)
		h.addPullPoint(record)
	}
	orphans := new(shard.Command)
	for record := range shard.Records[Subscription](h.shard.Reader, subscriptionPrefix, "") {
		h.subscriptionCount.Add(1)
		if h.follow(record); h.orphaned(record) {
			orphans.SetTimer(subscriptionPrefix+record.Id, leader.Now())
		}
	}
	h.Exchange.Load()
	return h, leader.Do(orphans)
}

func (h *Home) found() error {
	h.deed = &Deed{Secret: h.config.Random(32), CurrentMessages: h.shard.NewMailbox()}
	policy := &mailbox.Policy{Keyed: true, LifetimeMs: -1, QuotaBytes: currentMessagesQuota}
	c := &shard.Command{Create: []*shard.Setup{{Mailbox: h.deed.CurrentMessages, Policy: policy}}}
	c.Put(deedKey, h.deed)
	return h.shard.Do(c)
}

// Start has pushers deliver, publishers on demand be subscribed at, and resources end on time. That
// goes on until the function that it returns is called.
func (h *Home) Start(pushers Pushers, onDemand OnDemand) (stop func()) {
	h.pushers, h.onDemand = pushers, onDemand
	for record := range shard.Records[Registration](h.shard.Reader, registrationPrefix, "") {
		h.registrationCount.Add(1)
		h.addRegistration(record)
	}
	stopWatching := h.shard.Watch(watcher{h})
	for _, id := range h.shard.Mailboxes.Filled() {
		watcher{h}.Changed([]mailbox.Event{{Mailbox: id, Filled: h.shard.Mailboxes.Waiting(id)}})
	}
	return func() {
		stopWatching()
		h.properties.close()
	}
}

// Ended reports whether the home's term is over, so that what it knows may be stale.
func (h *Home) Ended() bool { return h.Exchange.Ended() }

// StillLeads makes sure, by a commit. A node that was paused does not know at once that another has taken over.
func (h *Home) StillLeads() bool { return h.Exchange.Touch() == nil }

// watcher keeps the methods that only the shard calls out of Home's own.
type watcher struct{ *Home }

func (w watcher) Changed(events []mailbox.Event) {
	w.Exchange.Changed(events)
	w.mu.RLock()
	defer w.mu.RUnlock()
	for _, event := range events {
		id, dead := mailbox.Origin(event.Mailbox)
		r := w.readerOf(id)
		if r == nil {
			continue
		}
		if event.Filled != 0 && !dead {
			r.filled(w.Home)
		}
		who := r.describe()
		who.DeadLetters = dead
		w.Exchange.Losses.Add(who, losses.Loss{Evicted: event.Evicted, Expired: event.Expired})
	}
}

// logDiscarded is called for a mailbox that is about to be dropped.
func (h *Home) logDiscarded(id mailbox.ID) {
	h.mu.RLock()
	r := h.readerOf(id)
	h.mu.RUnlock()
	if r != nil {
		losses.Discarded(h.config.Log, r.describe(), h.Mailbox(id).Count())
	}
}

// Due can ignore an error: it ends the term, and the timer stays for the next.
func (w watcher) Due(key string) {
	if id, ok := strings.CutPrefix(key, subscriptionPrefix); ok {
		_ = w.reapSubscription(id)
	} else if id, ok := strings.CutPrefix(key, pullPointPrefix); ok {
		_ = w.reapPullPoint(id)
	} else if id, ok := strings.CutPrefix(key, registrationPrefix); ok {
		_ = w.reapRegistration(id)
	} else {
		for _, f := range w.config.Features {
			f.Due(key)
		}
	}
}

// claim counts one more resource, unless that would pass a limit other than 0.
func claim(count *atomic.Int64, limit int64) bool {
	if count.Add(1) > limit && limit > 0 {
		count.Add(-1)
		return false
	}
	return true
}
