package exchange

import (
	"iter"
	"slices"

	"github.com/belfry-mq/belfry/routing/interest"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// passes reports whether what comes from one peer goes on to another, be it a
// message or a notice. From is nil for a home's own clients. So nothing can loop.
func (e *Exchange) passes(from, to *Peer) bool {
	switch {
	case from == nil:
		return true
	case e.gateway == nil || from == to:
		return false
	}
	return from.Abroad != to.Abroad || e.gateway.star && !from.Abroad
}

// want is an entry of a table.
type want struct{ peer *Peer }

// want files a pattern of the peer's.
func (p *Peer) want(filter []topics.Expression) (undo func()) {
	e, w, table := p.exchange, &want{p}, &p.exchange.bTable
	if p.Abroad {
		table = &e.gTable
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	table.Add(filter, w)
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		table.Remove(filter, w)
	}
}

// Wanting appends each peer that a message goes on to, once. From is nil for a home's own clients.
func (e *Exchange) Wanting(peers []*Peer, from *Peer, topic []wsn.Name) []*Peer {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if len(e.peers) == 0 {
		return peers
	}
	wants := e.bTable.Match(make([]*want, 0, 8), topic)
	if from != nil && !from.Abroad {
		wants = e.gTable.Match(wants, topic)
	}
	for _, w := range wants {
		if e.passes(from, w.peer) && !slices.Contains(peers, w.peer) {
			peers = append(peers, w.peer)
		}
	}
	if home := Addressee(topic); home != "" {
		if p := e.toward(home); p != nil && e.passes(from, p) && !slices.Contains(peers, p) {
			peers = append(peers, p)
		}
	}
	return peers
}

// AppendLinks is Wanting for their mailboxes.
func (e *Exchange) AppendLinks(to []mailbox.ID, from *Peer, topic []wsn.Name) []mailbox.ID {
	for _, p := range e.Wanting(make([]*Peer, 0, 8), from, topic) {
		to = append(to, p.Mailbox)
	}
	return to
}

// Patterns yields in order those that the peer has asked for, and that are above after.
func (p *Peer) Patterns(after string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for pattern := range p.exchange.shard.Records(noticeKey(p.Name, wantKind), after) {
			if !yield(pattern) {
				return
			}
		}
	}
}

// WantsEverything reports whether the peer has asked for that, or is assumed to.
func (p *Peer) WantsEverything() bool {
	return !p.Informed() || p.exchange.shard.Record(noticeKey(p.Name, wantKey(interest.Everything)), new(Notice))
}

// Subscriptions returns how many of the shard's own select a topic.
func (e *Exchange) Subscriptions(topic []wsn.Name) int {
	if e.clients == nil {
		return 0
	}
	return e.clients.Count(topic)
}
