package home

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/routing/interest"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// Peer is another home, as this one sees it: a row of the bTable, and a mailbox
// of the messages that it wants.
type Peer struct {
	Name string
	// Context ends with the term, or when the other home has been given up.
	Context context.Context

	home    *Home
	end     context.CancelFunc
	mailbox mailbox.ID
	waiting signal
	// Its whole bulletin has come: ever, and in this term.
	informed, fresh atomic.Bool
	// confirmed is the version of our bulletin that it has committed.
	confirmed   atomic.Uint64
	unreachable atomic.Bool

	// hearing is held from reading what it has sent until that is committed. Its
	// old leader and its new one may both have a stream here.
	hearing sync.Mutex
	row     *Row
	notices map[string]heeded
	reading *Reading
	// stopAssuming takes back that it wants everything.
	stopAssuming func()
}

func (p *Peer) filled(*Home) { p.waiting.raise() }

func (p *Peer) describe() slog.Attr { return slog.String("link_to", p.Name) }

// Informed reports whether this home knows what the peer wants.
func (p *Peer) Informed() bool { return p.informed.Load() }

// Backlog returns how many messages wait for the peer.
func (p *Peer) Backlog() int64 { return p.home.Mailbox(p.mailbox).Count() }

// Unreachable says that the last try to send it the bulletin has failed.
func (p *Peer) Unreachable() { p.unreachable.Store(true) }

// Peers returns the other homes.
func (h *Home) Peers() []*Peer {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.peers
}

// PeersChanged returns a channel that is closed when one next comes or goes.
func (h *Home) PeersChanged() <-chan struct{} { return h.peersChanged.next() }

// Peer returns another home, and gives it a row if it has none.
func (h *Home) Peer(name string) (*Peer, error) {
	defer h.takeTurn(name)()
	peers := h.Peers()
	if i := slices.IndexFunc(peers, func(p *Peer) bool { return p.Name == name }); i >= 0 {
		return peers[i], nil
	}
	if name == h.config.Name || h.config.Gone(name) {
		return nil, fmt.Errorf("%.80q is no other home of this overlay", name)
	}
	row := &Row{Name: name, Mailbox: h.shard.NewMailbox()}
	c := &shard.Command{Create: []*shard.Setup{{Mailbox: row.Mailbox, Policy: &mailbox.Policy{Transit: true}}}}
	c.Put(rowPrefix+name, row)
	if err := h.shard.Do(c); err != nil {
		return nil, err
	}
	return h.addPeer(row), nil
}

func (h *Home) addPeer(row *Row) *Peer {
	p := &Peer{Name: row.Name, home: h, mailbox: row.Mailbox, row: row, notices: map[string]heeded{}}
	p.Context, p.end = context.WithCancel(h.term)
	p.informed.Store(row.Informed)
	if p.stopAssuming = func() {}; !row.Informed {
		p.stopAssuming = p.want(interest.Everything)
	}
	for notice := range records[Notice](h, p.noticeKey(""), "") {
		p.heed(notice)
	}
	defer h.peersChanged.raise()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.peers, h.readers[p.mailbox] = append(slices.Clip(h.peers), p), p
	return p
}

// Meet gives each of these homes a row, and drops the rows of those that are gone.
func (h *Home) Meet(names []string) error {
	for _, name := range names {
		if name == h.config.Name {
			continue
		}
		if _, err := h.Peer(name); err != nil {
			return err
		}
	}
	for _, p := range h.Peers() {
		if h.config.Gone(p.Name) {
			if err := p.drop(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Peer) drop() error {
	h := p.home
	p.end()
	p.hearing.Lock()
	defer p.hearing.Unlock()
	if err := p.forget(func(string) bool { return true }); err != nil {
		return err
	}
	h.logDiscarded(p.mailbox)
	c := &shard.Command{Drop: []mailbox.ID{p.mailbox}}
	c.Delete(rowPrefix + p.Name)
	p.stopAssuming()
	h.mu.Lock()
	h.peers = slices.DeleteFunc(slices.Clone(h.peers), func(other *Peer) bool { return other == p })
	delete(h.readers, p.mailbox)
	h.mu.Unlock()
	h.peersChanged.raise()
	return h.shard.Do(c)
}

// commit does a command, and changes the peer's row with it. The caller holds p.hearing.
func (p *Peer) commit(c *shard.Command, change func(*Row)) error {
	row := proto.CloneOf(p.row)
	if change(row); !proto.Equal(row, p.row) {
		c.Put(rowPrefix+p.Name, row)
	} else if len(c.Records) == 0 {
		return nil
	}
	err := p.home.shard.Do(c)
	if err == nil {
		p.row = row
	}
	return err
}
