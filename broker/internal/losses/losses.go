// Package losses logs the messages that mailboxes lose. A full one loses a message
// for each that it gets, so they are summed up and logged in rounds.
package losses

import (
	"log/slog"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/signal"
	"github.com/belfry-mq/belfry/wsn/chores"
	"github.com/belfry-mq/belfry/wsn/retry"
)

const (
	round    = 10 * time.Second
	perRound = 20 // named; the rest share a line
)

// Log counts the lost messages that have not been logged yet. Its zero value is ready.
type Log struct {
	added signal.Signal

	mu     sync.Mutex
	counts map[Loser]Loss
	// untaken has at most one entry for each mailbox.
	untaken map[Loser]Loss
}

// Loser is whose mailbox it is: a kind of thing, and its name.
type Loser struct {
	Kind, Name  string
	DeadLetters bool
}

// Others stands for those that are too many to name.
var Others = Loser{Kind: "of", Name: "other mailboxes"}

// Loss counts messages by the way they went.
type Loss struct{ Evicted, Expired, Unfit int64 }

// Plus returns the sum of two.
func (l Loss) Plus(more Loss) Loss {
	return Loss{l.Evicted + more.Evicted, l.Expired + more.Expired, l.Unfit + more.Unfit}
}

// Add is quick.
func (l *Log) Add(who Loser, more Loss) {
	if more == (Loss{}) {
		return
	}
	defer l.added.Raise()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.counts == nil {
		l.counts = map[Loser]Loss{}
	}
	if l.untaken == nil {
		l.untaken = map[Loser]Loss{}
	}
	l.untaken[who] = l.untaken[who].Plus(more)
	if _, named := l.counts[who]; !named && len(l.counts) >= perRound {
		who = Others
	}
	l.counts[who] = l.counts[who].Plus(more)
}

// Take returns what has been added since the last call, whether or not it has been logged.
func (l *Log) Take() map[Loser]Loss {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken := l.untaken
	l.untaken = nil
	return taken
}

// flush reports whether there was anything to log.
func (l *Log) flush(log *slog.Logger) bool {
	l.mu.Lock()
	counts := l.counts
	l.counts = nil
	l.mu.Unlock()
	for who, lost := range counts {
		if lost.Evicted > 0 {
			log.Warn("evicted the oldest messages of the lowest class: over mailbox-quota or disk-budget", who.Kind, who.Name, "messages", lost.Evicted, "dead_letters", who.DeadLetters)
		}
		if lost.Unfit > 0 {
			log.Warn("moved messages to the dead letters: the filter ran out of steps", who.Kind, who.Name, "messages", lost.Unfit)
		}
		if lost.Expired > 0 {
			log.Warn("messages expired: older than message-lifetime, or their own", who.Kind, who.Name, "messages", lost.Expired, "dead_letters", who.DeadLetters)
		}
	}
	return len(counts) > 0
}

// Start writes to log, until the function that it returns is called.
func (l *Log) Start(log *slog.Logger) (stop func()) {
	logging := chores.New()
	logging.Go(func() {
		for logging.Err() == nil {
			added := l.added.Next()
			if l.flush(log) {
				_ = retry.Wait(logging, round)
				continue
			}
			select {
			case <-added:
			case <-logging.Done():
			}
		}
	})
	return func() { logging.Stop(); l.flush(log) }
}

// Discarded logs what waits in a mailbox that is about to be dropped.
func Discarded(log *slog.Logger, who Loser, count int64) {
	if count > 0 {
		log.Info("ended with messages waiting, which are discarded", who.Kind, who.Name, "messages", count)
	}
}
