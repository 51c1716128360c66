package exchange

import (
	"bytes"
	"sync"

	"github.com/belfry-mq/belfry/broker/internal/signal"
	"github.com/belfry-mq/belfry/routing/interest"
)

// wantKind begins the key of a notice whose subject is a pattern of wanted messages.
const wantKind = "want "

func wantKey(pattern string) string { return wantKind + pattern }

// Bulletin is all that another shard must know of this one. Each key is a kind and a
// subject, with a space between. It lives in memory: each leader makes it anew from the records.
type Bulletin struct {
	// Interest posts the patterns. It is its owner's to guard.
	Interest *interest.Set

	exchange *Exchange
	changed  signal.Signal

	mu sync.Mutex
	// wanted has the patterns, whose text it shares with Interest, and notices has all else.
	wanted  map[string]bool
	notices map[string][]byte
	version uint64 // the exchange's, when it last changed
	feeds   map[*Feed]bool
}

func (e *Exchange) newBulletin() *Bulletin {
	b := &Bulletin{exchange: e, wanted: map[string]bool{}, notices: map[string][]byte{}, feeds: map[*Feed]bool{}}
	b.Interest = interest.New(b.want)
	return b
}

func (b *Bulletin) want(pattern string, wanted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if delete(b.wanted, pattern); wanted {
		b.wanted[pattern] = true
	}
	b.tell(wantKey(pattern), wanted)
}

// Set posts or removes a notice that is no pattern.
func (b *Bulletin) Set(key string, value []byte, posted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if old, had := b.notices[key]; had == posted && bytes.Equal(old, value) {
		return
	}
	if delete(b.notices, key); posted {
		b.notices[key] = value
	}
	b.tell(key, posted)
}

// tell has the feeds send a change. The caller holds b.mu.
func (b *Bulletin) tell(key string, posted bool) {
	b.version = b.exchange.version.Add(1)
	for f := range b.feeds {
		f.mark(key, posted)
	}
	b.changed.Raise()
}

// Version returns one that includes all that has been posted.
func (b *Bulletin) Version() uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.version
}

// Feed sends the bulletin to a peer over one stream: all of it, and then the differences.
type Feed struct {
	peer *Peer
	// Under the bulletin's lock.
	post, remove map[string]bool
	completed    bool
	// sent is the version that the peer will have once it has taken the last Update.
	sent uint64
}

// updateBytes bounds an Update, which the peer commits in one step.
const updateBytes = 256 << 10

// Feed begins one. Close it when done.
func (p *Peer) Feed() *Feed {
	b := p.bulletin
	b.mu.Lock()
	defer b.mu.Unlock()
	f := &Feed{peer: p, post: make(map[string]bool, len(b.wanted)+len(b.notices)), remove: map[string]bool{}}
	for pattern := range b.wanted {
		f.post[wantKey(pattern)] = true
	}
	for key := range b.notices {
		f.post[key] = true
	}
	b.feeds[f] = true
	return f
}

// Close ends the feed.
func (f *Feed) Close() {
	b := f.peer.bulletin
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.feeds, f)
}

func (f *Feed) mark(key string, posted bool) {
	to, from := f.post, f.remove
	if !posted {
		to, from = from, to
	}
	to[key] = true
	delete(from, key)
}

// Next returns an Update, or else a channel that is closed when there may be one.
// Nothing is removed before all is posted, so the peer never wants too little.
func (f *Feed) Next() (*Update, <-chan struct{}) {
	b := f.peer.bulletin
	b.mu.Lock()
	defer b.mu.Unlock()
	if f.completed && len(f.post)+len(f.remove) == 0 {
		return nil, b.changed.Next()
	}
	u, room := &Update{Term: b.exchange.termNumber}, updateBytes
	take := func(keys map[string]bool, add func(key string)) (all bool) {
		for key := range keys {
			if room < 0 {
				return false
			}
			add(key)
			delete(keys, key)
			room -= 16 + len(key) + len(b.notices[key])
		}
		return true
	}
	if take(f.post, func(key string) { u.Post = append(u.Post, &Notice{Key: key, Value: b.notices[key]}) }) {
		take(f.remove, func(key string) { u.Remove = append(u.Remove, key) })
		u.Complete, f.completed, f.sent = !f.completed, true, b.version
	}
	u.Version = f.sent
	return u, nil
}

// Taken says that the peer has committed the last Update.
func (f *Feed) Taken() {
	f.peer.unreachableSince.Store(nil)
	f.peer.confirmed.Store(f.sent)
	f.peer.exchange.confirmations.Raise()
}
