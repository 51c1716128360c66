package access

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// maxSkew is how far the time of a proof may be from the broker's.
	maxSkew = 5 * time.Minute
	// Nonces are kept in sets by that time, each of so many seconds.
	setSeconds = 10
	// Past maxNonces the oldest set goes, and proofs of its time are refused.
	maxNonces = 4_000_000
	// maxNews bounds what waits to be told to the other nodes.
	maxNews = 100_000 * noteBytes
)

// A note is a set's number, and the beginning of a proof's hash.
const noteBytes = 4 + 12

// Nonces knows which proofs have been used. The zero value is ready.
type Nonces struct {
	mu    sync.Mutex
	sets  map[uint32]map[[12]byte]struct{}
	count int
	// floor is the oldest set that has not been forgotten.
	floor uint32
	news  []byte
}

var errReplayed = errors.New("the token has been used before: each request needs a new Nonce")

func setOf(t time.Time) uint32 { return uint32(t.Unix() / setSeconds) }

func (n *Nonces) use(proof string, made, now time.Time) error {
	sum, set := sha256.Sum256([]byte(proof)), setOf(made)
	n.mu.Lock()
	defer n.mu.Unlock()
	if now.Sub(made).Abs() > maxSkew || !n.add(set, [12]byte(sum[:]), now) {
		return errReplayed
	}
	if len(n.news) < maxNews {
		n.news = append(binary.BigEndian.AppendUint32(n.news, set), sum[:12]...)
	}
	return nil
}

func (n *Nonces) add(set uint32, hash [12]byte, now time.Time) (fresh bool) {
	if _, used := n.sets[set][hash]; used || set < n.floor && n.floor <= setOf(now.Add(maxSkew)) { // or the clock was once far ahead
		return false
	}
	if n.sets[set] == nil || n.count >= maxNonces {
		n.forget(now)
	}
	if n.sets[set] == nil {
		n.sets[set] = map[[12]byte]struct{}{}
	}
	n.sets[set][hash] = struct{}{}
	n.count++
	return true
}

func (n *Nonces) forget(now time.Time) {
	if n.sets == nil {
		n.sets = map[uint32]map[[12]byte]struct{}{}
	}
	for _, set := range slices.Sorted(maps.Keys(n.sets)) {
		if set < setOf(now.Add(-maxSkew)) || n.count >= maxNonces {
			n.count, n.floor = n.count-len(n.sets[set]), set+1
			delete(n.sets, set)
		}
	}
}

// News returns what has been used here since the last call, for other nodes to Learn.
func (n *Nonces) News() []byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	news := n.news
	n.news = nil
	return news
}

// Learn takes another node's News.
func (n *Nonces) Learn(news []byte, now time.Time) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for ; len(news) >= noteBytes; news = news[noteBytes:] {
		n.add(binary.BigEndian.Uint32(news), [12]byte(news[4:]), now)
	}
}
