// Package exchange is a shard's dealings with other shards. For each it has a row:
// what that one wants, and a mailbox of what is on its way there. A home has an
// exchange beside its clients, and a gateway is nothing else.
//
// An Exchange lives for one term of leadership. Its memory follows each commit, and
// is never rolled back. The streams between shards are package link's.
package exchange

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/belfry-mq/belfry/broker/internal/losses"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/internal/signal"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/routing"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
)

// Config is what an exchange needs of its node.
type Config struct {
	Name   string // the shard's
	Roster func() *manager.Roster
	// Down reports whether a shard seems to have no leader for now.
	Down func(shard string) bool
	// Room sets disk aside until done is called, or says why it cannot. See sched.Classes.Tolerance.
	Room func(bytes int64, tolerance float64) (done func(), err error)
	Log  *slog.Logger
}

// Accepted is the tolerance for messages that some shard has acknowledged already. To hold
// those back by their class would only fill another disk.
const Accepted = 1

// Clients is what a home has, and a gateway has not.
type Clients interface {
	// Match returns a message for the mailboxes of the subscriptions that want a stored body.
	Match(body []byte) *shard.Message
	// Count returns how many subscriptions select a topic.
	Count(topic []wsn.Name) int
	// Mailboxes returns those in which their messages wait.
	Mailboxes(topic []wsn.Name) []mailbox.ID
	// Announce has the bulletin's Interest follow the subscriptions from here on. It is called before each peer is added.
	Announce()
	// Heed acts on a notice that is no pattern, until undo is called.
	Heed(notice *Notice) (undo func())
}

// Exchange has the rows of one shard.
type Exchange struct {
	Config
	// Bulletin is what a home tells all its peers.
	Bulletin *Bulletin
	Losses   losses.Log

	shard      *shard.Leader
	term       context.Context
	termNumber uint64
	// A home has clients. A gateway has none, and passes its peers' notices on.
	clients Clients
	gateway *gateway
	// version counts the changes of all bulletins.
	version atomic.Uint64
	// expected is the sched.Set of the lanes that have a track before they have a message.
	expected atomic.Uint32
	// Raised when a bulletin has got further, ours or a peer's, and when peers or their tracks come or go.
	confirmations, peersChanged signal.Signal

	// meeting is held while rows are made and dropped.
	meeting sync.Mutex
	// holding is locked by Hold.
	holding sync.RWMutex

	// mu is never held during a commit, which needs it.
	mu sync.RWMutex
	// The bTable has what the shards of this cluster want, and the gTable what other clusters do.
	bTable, gTable routing.Table[*want]
	peers          []*Peer // never changed, only replaced
}

// The keys of an exchange's records.
const (
	rowPrefix     = "row/"
	accountPrefix = "account/"
	noticePrefix  = "notice/"
)

// New returns the exchange of the term that ends with ctx. Clients is nil for a gateway. Call Load next.
func New(ctx context.Context, leader *shard.Leader, config Config, clients Clients) *Exchange {
	e := &Exchange{Config: config, shard: leader, term: ctx, clients: clients}
	if e.Bulletin = e.newBulletin(); clients == nil {
		e.gateway = newGateway(e)
	}
	return e
}

// Load puts the stored rows in force.
func (e *Exchange) Load() {
	e.termNumber = e.shard.Term()
	for row := range Rows(e.shard.Reader) {
		e.addPeer(row, shard.Records[Notice](e.shard.Reader, noticeKey(row.Name, ""), ""))
	}
}

// Rows yields those of a replica.
func Rows(r shard.Reader) iter.Seq[*Row] { return shard.Records[Row](r, rowPrefix, "") }

// Ended reports whether the term is over, so that what the shard knows may be stale.
func (e *Exchange) Ended() bool { return e.term.Err() != nil }

// Touch commits nothing, which takes as long as a small message does, and fails if another leads.
func (e *Exchange) Touch() error { return e.shard.Do(new(shard.Command)) }

// Changed is that of a shard.Handler, for the mailboxes of peers.
func (e *Exchange) Changed(events []mailbox.Event) {
	for _, p := range e.Peers() {
		for _, event := range events {
			if event.Mailbox != p.Mailbox {
				continue
			}
			p.filled(sched.Set(event.Filled))
			e.Losses.Add(p.describe(), losses.Loss{Evicted: event.Evicted, Expired: event.Expired})
		}
	}
}

// Due is that of a shard.Handler. An exchange sets no timer.
func (*Exchange) Due(string) {}

// Peers returns the other shards.
func (e *Exchange) Peers() []*Peer {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.peers
}

// PeersChanged returns a channel that is closed when one next comes or goes, or has more Tracks.
func (e *Exchange) PeersChanged() <-chan struct{} { return e.peersChanged.Next() }

func (e *Exchange) star(roster *manager.Roster) bool {
	return roster.Routing(roster.Group(e.Name).GetCluster()) == manager.Star
}

var errRerouted = errors.New("the cluster routes in another way now")

// Meet gives each neighbour in the roster a row, and drops the rows of the shards
// that are gone. After an error the term must end.
func (e *Exchange) Meet() error {
	e.meeting.Lock()
	defer e.meeting.Unlock()
	roster := e.Roster()
	if e.gateway != nil && e.gateway.star != e.star(roster) {
		return errRerouted
	}
	for _, g := range roster.Neighbours(roster.Group(e.Name)) {
		if _, err := e.peerFor(g); err != nil {
			return err
		}
	}
	for _, p := range e.Peers() {
		if roster.Gone(p.Name) {
			if err := p.drop(); err != nil {
				return err
			}
		}
	}
	return nil
}
