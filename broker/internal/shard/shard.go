// Package shard is the replicated state machine under every feature: mailboxes,
// keyed records and timers, changed by one atomic Command. It knows no feature,
// and reads no XML.
package shard

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// Config describes a shard's replica.
type Config struct {
	Replica *store.Replica
	// Now is the clock, which only a leader reads.
	Now func() time.Time
	// Lead is called for each term in which this replica leads. The Leader
	// works until Lead returns, which it must do soon after ctx ends.
	Lead func(ctx context.Context, leader *Leader)
}

// Shard is this node's replica of a shard.
type Shard struct {
	config    Config
	mailboxes *mailbox.Set
	// watcher is told what each entry did to mailboxes, while this replica leads.
	watcher atomic.Pointer[func([]mailbox.Event)]

	// term is that of the last command; only Apply uses it.
	term uint64
	// stamp is that of the last entry.
	stamp atomic.Int64

	timers struct {
		sync.Mutex
		// No timer is due before from. Searching from there skips the
		// tombstones of those that have fired.
		from int64
	}
}

// New returns the shard that a replica holds.
func New(config Config) *Shard {
	return &Shard{config: config, mailboxes: mailbox.NewSet(config.Replica)}
}

// Machine returns what a Raft group runs the shard by.
func (s *Shard) Machine() cluster.Machine { return machine{s} }

// HeldBytes returns the size of the bodies in all mailboxes, each counted once.
func (s *Shard) HeldBytes() int64 { return s.config.Replica.HeldBytes() }

// Summary returns the backlog and the tally of all mailboxes together.
func (s *Shard) Summary() *mailbox.Summary { return s.mailboxes.Summary() }

// The shard's keys, beside those of the mailboxes, which begin with "m".
//
//	r KEY            a record
//	t KEY            when a timer is due
//	d TIME KEY       the same, in order of time
//	s INDEX ORDINAL  a staged part
//	S                the last stamp
//	T                the term of the last command
const (
	recordPrefix = "r"
	timerPrefix  = "t"
	duePrefix    = "d"
	stagedPrefix = "s"
)

func (s *Shard) view() store.View { return s.config.Replica.View() }
