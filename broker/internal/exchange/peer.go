package exchange

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/losses"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/routing/interest"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// Peer is another shard, as this one sees it: a row of a table, and a mailbox
// of the messages that it wants.
type Peer struct {
	Name string
	// Gateway is the kind of shard that it is. Abroad says that both are gateways, and so of different clusters.
	Gateway, Abroad bool
	// Context ends with the term, or when the other shard has been given up.
	Context context.Context
	// Mailbox has what is on its way there.
	Mailbox mailbox.ID

	exchange *Exchange
	end      context.CancelFunc
	tracks   [sched.Lanes]Track
	// used is the sched.Set of the lanes that have had messages in this term.
	used  atomic.Uint32
	turns turns
	// Its whole bulletin has come: ever, and in this term.
	informed, fresh atomic.Bool

	// bulletin is what it is told, and confirmed the version of that which it has committed.
	bulletin  *Bulletin
	confirmed atomic.Uint64
	reach     atomic.Pointer[Reach]
	// unreachableSince is nil unless the last try to send it the bulletin has failed.
	unreachableSince atomic.Pointer[time.Time]

	// hearing is held from reading what it has sent until that is committed. Its
	// old leader and its new one may both have a stream here.
	hearing sync.Mutex
	row     *Row
	notices map[string]heeded
	reading *Reading
	// stopAssuming takes back that it wants everything.
	stopAssuming func()
}

func (p *Peer) describe() losses.Loser { return losses.Loser{Kind: "link_to", Name: p.Name} }

// Informed reports whether this shard knows what the peer wants.
func (p *Peer) Informed() bool { return p.informed.Load() }

// Waiting returns the state of its mailbox.
func (p *Peer) Waiting() *mailbox.State { return p.exchange.shard.Mailboxes.State(p.Mailbox) }

// Unreachable says that the last try to send it the bulletin has failed.
func (p *Peer) Unreachable() { p.unreachableSince.CompareAndSwap(nil, new(time.Now())) }

// Peer returns another shard of the roster. If that has no row it gets one, and so does
// every neighbour: a gateway must know of all to which it has to pass the newcomer's notices.
func (e *Exchange) Peer(name string) (*Peer, error) {
	if p := e.find(name); p != nil {
		return p, nil
	}
	g := e.Roster().Group(name)
	if name == e.Name || g.GetKind() == manager.Kind_KIND_MANAGER {
		return nil, fmt.Errorf("%.80q is no other shard that is known here", name)
	}
	if err := e.Meet(); err != nil {
		return nil, err
	}
	e.meeting.Lock()
	defer e.meeting.Unlock()
	return e.peerFor(g)
}

func (e *Exchange) find(name string) *Peer {
	peers := e.Peers()
	if i := slices.IndexFunc(peers, func(p *Peer) bool { return p.Name == name }); i >= 0 {
		return peers[i]
	}
	return nil
}

// peerFor is called with e.meeting held.
func (e *Exchange) peerFor(g *manager.Group) (*Peer, error) {
	if p := e.find(g.Name); p != nil {
		return p, nil
	}
	row := &Row{Name: g.Name, Mailbox: e.shard.NewMailbox(), Gateway: g.Kind == manager.Kind_KIND_GATEWAY}
	c := &shard.Command{Create: []*shard.Setup{{Mailbox: row.Mailbox, Policy: &mailbox.Policy{Transit: true}}}}
	c.Put(rowPrefix+g.Name, row)
	if err := e.shard.Do(c); err != nil {
		return nil, err
	}
	return e.addPeer(row, slices.Values([]*Notice{})), nil
}

func (e *Exchange) addPeer(row *Row, notices iter.Seq[*Notice]) *Peer {
	p := &Peer{
		Name: row.Name, Gateway: row.Gateway, Abroad: row.Gateway && e.gateway != nil,
		exchange: e, Mailbox: row.Mailbox, bulletin: e.Bulletin, row: row, notices: map[string]heeded{},
	}
	p.layTracks()
	p.Context, p.end = context.WithCancel(e.term)
	if e.gateway != nil {
		p.bulletin = e.gateway.bulletinFor(p)
	} else {
		e.clients.Announce()
	}
	p.informed.Store(row.Informed && row.InformedIn == cluster.Incarnation(e.termNumber))
	if p.stopAssuming = func() {}; !p.Informed() {
		p.stopAssuming = sync.OnceFunc(p.actOn(&Notice{Key: wantKey(interest.Everything)}))
	}
	for notice := range notices {
		p.heed(notice)
	}
	defer e.peersChanged.Raise()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.peers = append(slices.Clip(e.peers), p)
	return p
}

func (p *Peer) drop() error {
	e := p.exchange
	p.end()
	p.hearing.Lock()
	defer p.hearing.Unlock()
	if err := p.forget(func(string) bool { return true }); err != nil {
		return err
	}
	losses.Discarded(e.Log, p.describe(), p.Waiting().Count())
	c := &shard.Command{Drop: []mailbox.ID{p.Mailbox}}
	c.Delete(rowPrefix + p.Name)
	for i := range p.tracks {
		c.Delete(p.tracks[i].accountKey())
	}
	if p.stopAssuming(); e.gateway != nil {
		e.gateway.forget(p)
	}
	e.mu.Lock()
	e.peers = slices.DeleteFunc(slices.Clone(e.peers), func(other *Peer) bool { return other == p })
	e.mu.Unlock()
	e.peersChanged.Raise()
	e.confirmations.Raise()
	return e.shard.Do(c)
}

// commit does a command, and changes the peer's row with it. The caller holds p.hearing.
func (p *Peer) commit(c *shard.Command, change func(*Row)) error {
	row := proto.CloneOf(p.row)
	if change(row); !proto.Equal(row, p.row) {
		c.Put(rowPrefix+p.Name, row)
	} else if len(c.Records) == 0 {
		return nil
	}
	err := p.exchange.shard.Do(c)
	if err == nil {
		p.row = row
	}
	return err
}
