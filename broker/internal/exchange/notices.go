package exchange

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/routing/interest"
)

// heeded is a notice of a peer's that this shard acts on, until undo is called.
type heeded struct {
	value []byte
	undo  func()
}

func noticeKey(peer, key string) string { return noticePrefix + peer + "/" + key }

// Reading takes a peer's bulletin from one stream.
type Reading struct {
	peer *Peer
	// posted has the keys that the stream has brought, until it is complete.
	posted map[string]bool
	marks  marks
}

// Reading begins one. It takes the place of those before, which could only set it back.
func (p *Peer) Reading() *Reading {
	p.hearing.Lock()
	defer p.hearing.Unlock()
	p.reading = &Reading{peer: p, posted: map[string]bool{}}
	return p.reading
}

var errReplaced = errors.New("a later stream has taken the place of this one")

// Take returns once an update is committed, and in force.
func (r *Reading) Take(u *Update) error {
	p := r.peer
	p.hearing.Lock()
	defer p.hearing.Unlock()
	if u.Term < p.row.Term || p.reading != r || p.Context.Err() != nil {
		return errReplaced
	}
	c, news := new(shard.Command), []*Notice(nil)
	for _, notice := range u.Post {
		if r.posted != nil {
			r.posted[notice.Key] = true
		}
		if old, ok := p.notices[notice.Key]; !ok || !bytes.Equal(old.value, notice.Value) {
			c.Put(noticeKey(p.Name, notice.Key), notice)
			news = append(news, notice)
		}
	}
	for _, key := range u.Remove {
		c.Delete(noticeKey(p.Name, key))
	}
	err := p.commit(c, func(row *Row) {
		if row.Term = u.Term; u.Complete {
			row.Informed, row.InformedIn = true, cluster.Incarnation(p.exchange.termNumber)
		}
	})
	if err != nil {
		return err
	}
	return r.enforce(u, news)
}

// enforce acts on an update that is committed, and on those of its notices that are news.
func (r *Reading) enforce(u *Update, news []*Notice) error {
	p := r.peer
	for _, notice := range news {
		p.heed(notice)
	}
	p.unheed(u.Remove)
	if posted := r.posted; u.Complete {
		r.posted = nil
		p.stopAssuming()
		p.informed.Store(true)
		p.fresh.Store(true)
		if err := p.forget(func(key string) bool { return !posted[key] }); err != nil {
			return err
		}
	}
	r.marks.add(u.Version, p.exchange.version.Load())
	p.exchange.confirmations.Raise()
	return nil
}

// forget removes notices. The caller holds p.hearing.
func (p *Peer) forget(stale func(key string) bool) error {
	var all []string
	for key := range p.notices {
		if stale(key) {
			all = append(all, key)
		}
	}
	for keys := range slices.Chunk(all, 4096) {
		c := new(shard.Command)
		for _, key := range keys {
			c.Delete(noticeKey(p.Name, key))
		}
		if err := p.exchange.shard.Do(c); err != nil {
			return err
		}
		p.unheed(keys)
	}
	return nil
}

func (p *Peer) heed(notice *Notice) {
	undo := p.actOn(notice)
	p.unheed([]string{notice.Key}) // only now, so that there is no moment without it
	p.notices[notice.Key] = heeded{notice.Value, undo}
}

func (p *Peer) unheed(keys []string) {
	for _, key := range keys {
		if old, ok := p.notices[key]; ok {
			old.undo()
			delete(p.notices, key)
		}
	}
}

// actOn puts a notice in force, until undo is called.
func (p *Peer) actOn(notice *Notice) (undo func()) {
	e := p.exchange
	pattern, wanted := strings.CutPrefix(notice.Key, wantKind)
	if !wanted && e.gateway == nil {
		return e.clients.Heed(notice)
	} else if !wanted {
		return e.gateway.pass(&passing{from: p, notice: notice})
	}
	filter, err := interest.Filter(pattern)
	if err != nil { // too much is better than too little
		filter = nil
	}
	unfile := p.want(filter)
	if e.gateway == nil {
		return unfile
	}
	withdraw := e.gateway.pass(&passing{from: p, filter: filter})
	return func() { withdraw(); unfile() }
}
