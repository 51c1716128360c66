package home

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/routing/interest"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
)

// heeded is a notice of a peer's that this home acts on, until undo is called.
type heeded struct {
	value []byte
	undo  func()
}

func (p *Peer) noticeKey(key string) string { return noticePrefix + p.Name + "/" + key }

// Reading takes a peer's bulletin from one stream.
type Reading struct {
	peer *Peer
	// posted has the keys that the stream has brought, until it is complete.
	posted map[string]bool
}

// Reading begins one. It takes the place of those before, which could only set it back.
func (p *Peer) Reading() *Reading {
	p.hearing.Lock()
	defer p.hearing.Unlock()
	p.reading = &Reading{p, map[string]bool{}}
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
			c.Put(p.noticeKey(notice.Key), notice)
			news = append(news, notice)
		}
	}
	for _, key := range u.Remove {
		c.Delete(p.noticeKey(key))
	}
	if err := p.commit(c, func(row *Row) { row.Term, row.Informed = u.Term, row.Informed || u.Complete }); err != nil {
		return err
	}
	for _, notice := range news {
		p.heed(notice)
	}
	p.unheed(u.Remove)
	if !u.Complete {
		return nil
	}
	posted := r.posted
	r.posted = nil
	p.stopAssuming()
	p.informed.Store(true)
	p.fresh.Store(true)
	p.home.confirmations.raise()
	return p.forget(func(key string) bool { return !posted[key] })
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
			c.Delete(p.noticeKey(key))
		}
		if err := p.home.shard.Do(c); err != nil {
			return err
		}
		p.unheed(keys)
	}
	return nil
}

// heed ignores a kind that only a later release knows.
func (p *Peer) heed(notice *Notice) {
	undo := func() {}
	switch kind, subject, _ := strings.Cut(notice.Key, " "); kind {
	case wantKind:
		undo = p.want(subject)
	case registrationKind:
		record := new(Registration)
		store.Must(proto.Unmarshal(notice.Value, record))
		undo = p.home.addForeignRegistration(record)
	case listenerKind:
		broker, topic, _ := strings.Cut(subject, " ")
		undo = p.home.addForeignListener(topic, broker)
	}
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

// want is an entry of the bTable.
type want struct{ mailbox mailbox.ID }

// want files a pattern in the bTable. To undo that twice does no harm.
func (p *Peer) want(pattern string) (undo func()) {
	h, w := p.home, &want{p.mailbox}
	filter, err := interest.Filter(pattern)
	if err != nil { // too much is better than too little
		filter = nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.bTable.Add(filter, w)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.bTable.Remove(filter, w)
	}
}

// appendLinks appends the mailbox of each peer that wants a topic, once.
func (h *Home) appendLinks(to []mailbox.ID, topic []wsn.Name) []mailbox.ID {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if len(h.peers) == 0 {
		return to
	}
	start := len(to)
	for _, w := range h.bTable.Match(make([]*want, 0, 8), topic) {
		if !slices.Contains(to[start:], w.mailbox) {
			to = append(to, w.mailbox)
		}
	}
	return to
}
