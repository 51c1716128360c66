package home

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// A full mailbox loses a message for each that it gets, so losses are summed
// up and logged in rounds.
const (
	lossRound      = 10 * time.Second
	lossesPerRound = 20 // named; the rest share a line
)

// losses counts the lost messages that have not been logged yet.
type losses struct {
	added signal

	mu     sync.Mutex
	counts map[loser]loss
}

// loser is a resource, or with a nil reader all those past lossesPerRound.
type loser struct {
	reader      reader
	deadLetters bool
}

type loss struct{ evicted, expired, unfit int64 }

func (l *losses) add(who loser, more loss) {
	defer l.added.raise()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.counts == nil {
		l.counts = map[loser]loss{}
	}
	if _, named := l.counts[who]; !named && len(l.counts) >= lossesPerRound {
		who = loser{}
	}
	sum := l.counts[who]
	l.counts[who] = loss{sum.evicted + more.evicted, sum.expired + more.expired, sum.unfit + more.unfit}
}

// log reports whether there was anything to log.
func (l *losses) log(log *slog.Logger) bool {
	l.mu.Lock()
	counts := l.counts
	l.counts = nil
	l.mu.Unlock()
	for who, lost := range counts {
		of := slog.String("of", "other mailboxes")
		if who.reader != nil {
			of = who.reader.describe()
		}
		if lost.evicted > 0 {
			log.Warn("evicted the oldest messages: over mailbox-quota or disk-budget", of, "messages", lost.evicted, "dead_letters", who.deadLetters)
		}
		if lost.unfit > 0 {
			log.Warn("moved messages to the dead letters: the filter ran out of steps", of, "messages", lost.unfit)
		}
		if lost.expired > 0 {
			log.Warn("messages expired: older than message-lifetime", of, "messages", lost.expired, "dead_letters", who.deadLetters)
		}
	}
	return len(counts) > 0
}

func (l *losses) keepLogging(ctx context.Context, log *slog.Logger) {
	defer l.log(log)
	for ctx.Err() == nil {
		added := l.added.next()
		if l.log(log) {
			_ = retry.Wait(ctx, lossRound)
			continue
		}
		select {
		case <-added:
		case <-ctx.Done():
		}
	}
}

// logDiscarded is called for a mailbox that is about to be dropped.
func (h *Home) logDiscarded(id mailbox.ID) {
	h.mu.RLock()
	r := h.readers[id]
	h.mu.RUnlock()
	if count := h.shard.Mailboxes.State(id).Count(); count > 0 && r != nil {
		h.config.Log.Info("ended with messages waiting, which are discarded", r.describe(), "messages", count)
	}
}
