package shard

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn/chores"
)

// Leader is a shard during one term of this replica's leadership. What it
// reads includes every command that was committed before the term.
type Leader struct {
	Reader

	shard       *Shard
	proposer    *proposer
	lastMailbox atomic.Uint64
}

func (m machine) Lead(ctx context.Context, leader *cluster.Leader) {
	l := &Leader{Reader: m.Reader(), shard: m.Shard, proposer: newProposer(leader, m.config.Now)}
	defer l.proposer.close()
	l.lastMailbox.Store(max(onceMailbox, m.Summary().LastId, mailbox.Base(cluster.Incarnation(leader.Term()))))
	l.proposer.stamp.Store(m.stamp.Load())
	m.config.Lead(ctx, l)
}

// Now returns the leader's time.
func (l *Leader) Now() time.Time { return l.shard.config.Now() }

// Term returns a number that is higher for each later leader of the shard.
func (l *Leader) Term() uint64 { return l.proposer.leader.Term() }

// SetLimits gives the mailboxes new limits, unless they have them.
func (l *Leader) SetLimits(limits *mailbox.Limits) error {
	if proto.Equal(limits, l.Mailboxes.Summary().Limits) {
		return nil
	}
	return l.Do(&Command{Limits: limits})
}

// NewMailbox returns an ID for a mailbox that a command is to create.
func (l *Leader) NewMailbox() mailbox.ID { return l.lastMailbox.Add(1) }

// Submit proposes a command, which belongs to the shard from then on. Its bodies
// are borrowed until Wait returns.
func (l *Leader) Submit(c *Command) *Pending {
	payloads, err := l.stage(c, detach(c))
	if err != nil {
		return (&Pending{done: make(chan struct{})}).finish(Result{}, err)
	}
	return l.proposer.submit(c.Lane(), c, payloads)
}

// SubmitIdly is Submit for a command without bodies that is worth no sync of its own. It
// travels with the next, or goes alone after a moment, or when somebody waits for it.
func (l *Leader) SubmitIdly(c *Command) *Pending { return l.proposer.submitIdly(c) }

// Do submits a command and waits for it.
func (l *Leader) Do(c *Command) error {
	_, err := l.Submit(c).Wait()
	return err
}

// Handler is told what happens in a shard.
type Handler interface {
	// Changed runs after each entry and holds up the next, so it must be quick.
	Changed(events []mailbox.Event)
	// Due is called for a timer whose time has come, beside other such calls,
	// and again and again until a command moves or clears that timer.
	Due(key string)
}

const (
	// tick is how late a timer may fire, and a message expire.
	tick = 250 * time.Millisecond
	// choresAtOnce bounds the timers, and the mailboxes, of one round.
	choresAtOnce = 1024
)

// Watch starts to tell handler what happens, and to tidy the mailboxes, until
// the function that it returns is called.
func (l *Leader) Watch(handler Handler) (stop func()) {
	changed := handler.Changed
	l.shard.watcher.Store(&changed)
	term := chores.New()
	term.Go(func() { repeatChore(term, l.tidy) })
	term.Go(func() { repeatChore(term, func() bool { l.fire(term, handler); return false }) })
	return func() {
		term.Stop()
		l.shard.watcher.Store(nil)
	}
}

// repeatChore runs chore on every tick, and at once while it reports more work.
func repeatChore(ctx context.Context, chore func() (more bool)) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for ctx.Err() == nil {
		if chore() {
			continue
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

func (l *Leader) tidy() (more bool) {
	now := l.Now().UnixMilli()
	untidy := l.Mailboxes.Untidy(now, choresAtOnce)
	return len(untidy) > 0 && l.Do(&Command{Tidy: untidy}) == nil && len(l.Mailboxes.Untidy(now, 1)) > 0
}

// fire has each timer that is due come once, so that those which stay due neither spin nor hide the others.
func (l *Leader) fire(ctx context.Context, handler Handler) {
	now := l.Now().UnixMilli()
	for due, last := l.shard.dueTimers(now, nil); ctx.Err() == nil; due, last = l.shard.dueTimers(now, last) {
		var firing sync.WaitGroup
		for _, key := range due {
			firing.Go(func() { handler.Due(key) })
		}
		if firing.Wait(); last == nil {
			return
		}
	}
}
