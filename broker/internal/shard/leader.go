package shard

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// Leader is a shard during one term of this replica's leadership. What it
// reads includes every command that was committed before the term.
type Leader struct {
	// Mailboxes is for reading; commands change them.
	Mailboxes *mailbox.Set

	shard       *Shard
	proposer    *proposer
	lastMailbox atomic.Uint64
}

func (m machine) Lead(ctx context.Context, leader *cluster.Leader) {
	l := &Leader{Mailboxes: m.mailboxes, shard: m.Shard, proposer: newProposer(leader, m.config.Now)}
	defer l.proposer.close()
	l.lastMailbox.Store(max(onceMailbox, m.Summary().LastId))
	m.config.Lead(ctx, l)
}

// Now returns the leader's time.
func (l *Leader) Now() time.Time { return l.shard.config.Now() }

// Term returns a number that is higher for each later leader of the shard.
func (l *Leader) Term() uint64 { return l.proposer.leader.Term() }

// NewMailbox returns an ID for a mailbox that a command is to create.
func (l *Leader) NewMailbox() mailbox.ID { return l.lastMailbox.Add(1) }

// Submit proposes a command, which belongs to the shard from then on. Its bodies
// are borrowed until Wait returns.
func (l *Leader) Submit(c *Command) *Pending {
	payloads, err := l.stage(c, detach(c))
	if err != nil {
		return (&Pending{done: make(chan struct{})}).finish(Result{}, err)
	}
	return l.proposer.submit(c, payloads)
}

// Do submits a command and waits for it.
func (l *Leader) Do(c *Command) error {
	_, err := l.Submit(c).Wait()
	return err
}

// Record decodes the record of key into m, and reports whether there is one.
func (l *Leader) Record(key string, m proto.Message) bool {
	return l.shard.view().Read([]byte(recordPrefix+key), m)
}

// Records yields in order the records whose keys are prefix and then something
// above after. Keys come without the prefix, and values are borrowed.
func (l *Leader) Records(prefix, after string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		prefix := recordPrefix + prefix
		for key, value := range l.shard.view().Range([]byte(prefix+after+"\x00"), []byte(prefix+"\xff")) {
			if !yield(string(key[len(prefix):]), value) {
				return
			}
		}
	}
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
	ctx, cancel := context.WithCancel(context.Background())
	var chores sync.WaitGroup
	chores.Go(func() { repeatChore(ctx, l.tidy) })
	chores.Go(func() { repeatChore(ctx, func() bool { return l.fire(handler) }) })
	return func() {
		cancel()
		chores.Wait()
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

func (l *Leader) fire(handler Handler) (more bool) {
	due := l.shard.dueTimers(l.Now().UnixMilli())
	var firing sync.WaitGroup
	for _, key := range due {
		firing.Go(func() { handler.Due(key) })
	}
	firing.Wait()
	return len(due) == choresAtOnce
}
