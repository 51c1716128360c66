// Package reliable is the destination of WS-ReliableMessaging and of WS-Reliability. It publishes each message of a
// sequence once and in order. What has arrived is a record of the shard, written in the commit that publishes.
// The source, toward consumers, is in package push.
package reliable

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/internal/turns"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/wsn/soap"
)

const (
	// maxSequences bounds the sequences and groups of a home, and maxIdle is how long one is kept without a message.
	maxSequences, maxIdle = 1_000_000, 7 * 24 * time.Hour
	// These bound the messages that are early, for one sequence and for the home. The first also bounds a sequence's ranges.
	maxEarly, maxEarlyBytes, maxAllEarlyBytes = 1000, 64 << 20, 512 << 20

	// A sequence's timer has the key of its record.
	sequencePrefix, heldPrefix = "sequence/", "held/"
	// idPrefix goes before the name of the home in the id of a sequence.
	idPrefix = "urn:belfry:sequence:"
)

// Config is what a home's sequences need of their node.
type Config struct {
	Name   string // the home's
	Random func(n int) []byte
	Log    *slog.Logger
}

// Sequences are those of one home, for one term of leadership. It is a home.Feature.
type Sequences struct {
	config Config
	home   *home.Home
	shard  *shard.Leader

	count, earlyBytes atomic.Int64
	turns             turns.Table
}

// New returns sequences that must be started.
func New(config Config) *Sequences { return &Sequences{config: config} }

// Start must come before the home's own.
func (ss *Sequences) Start(h *home.Home, leader *shard.Leader) {
	ss.home, ss.shard = h, leader
	for s := range shard.Records[Sequence](leader.Reader, sequencePrefix, "") {
		ss.count.Add(1)
		ss.earlyBytes.Add(s.earlyBytes())
	}
}

// Heed implements home.Feature.
func (*Sequences) Heed(*exchange.Notice) (undo func()) { return nil }

// Wake implements home.Feature.
func (*Sequences) Wake(home.Own) {}

// Due implements home.Feature.
func (ss *Sequences) Due(key string) {
	if strings.HasPrefix(key, sequencePrefix) {
		defer ss.turns.Take(key)()
		if s := new(Sequence); ss.shard.Record(key, s) && ss.catchUp(s) == nil {
			_ = ss.settle(s) // or the term is over
		}
	}
}

// HomeOf returns the name of the home that has a sequence.
func HomeOf(id string) string { return home.Of(strings.TrimPrefix(id, idPrefix)) }

// keyOf is the caller's own, so that nobody can use or take another's id.
func keyOf(owner access.Owner, id string, grouped bool) string {
	sum := sha256.Sum256(fmt.Append(nil, owner, "\x00", id, grouped))
	return sequencePrefix + hex.EncodeToString(sum[:16])
}

// open returns one of the caller's, or nil, which nobody else changes until done is called.
func (ss *Sequences) open(ctx context.Context, id string, grouped bool) (_ *Sequence, done func()) {
	key := keyOf(access.OwnerOf(ctx), id, grouped)
	done = ss.turns.Take(key)
	if s := new(Sequence); ss.shard.Record(key, s) {
		return s, done
	}
	return nil, done
}

func (ss *Sequences) room() error {
	if ss.count.Load() >= maxSequences {
		return fmt.Errorf("the broker has reached its limit of %d sequences: %w", maxSequences, home.ErrBusy)
	}
	return nil
}

// unknown makes sure that this is the leader, since a sender takes the fault as final.
func (ss *Sequences) unknown(id string) error {
	if !ss.home.StillLeads() {
		return cluster.ErrNotLeader
	}
	return soap.UnknownSequence.Faultf("there is no sequence %.200q: it has ended, or never was", id)
}
