package health

import (
	"maps"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/losses"
)

// lossBook sums up what a shard's mailboxes lose.
type lossBook struct {
	mu sync.Mutex
	// recent is for the status, and untold for the next round of events.
	recent map[losses.Loser]recentLoss
	untold map[losses.Loser]losses.Loss
	toldAt time.Time
	hushed map[losses.Loser]hush
}

type recentLoss struct {
	losses.Loss
	lastAt time.Time
}

// A hush keeps events from feeding on themselves. A mailbox that gets them may lose the news of its
// own loss. So it is named again only once it has passed something on, or has lost more than a
// bar, which is above a round's events and doubles each time.
type hush struct{ bar, passed int64 }

// maxRecent bounds the mailboxes whose losses the status tells apart.
const maxRecent = 100_000

func newLossBook() *lossBook {
	return &lossBook{recent: map[losses.Loser]recentLoss{}, untold: map[losses.Loser]losses.Loss{}, hushed: map[losses.Loser]hush{}}
}

func (b *lossBook) enter(now time.Time, more map[losses.Loser]losses.Loss) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for who, loss := range more {
		if loss.Evicted+loss.Expired == 0 {
			continue
		}
		b.untold[who] = b.untold[who].Plus(loss)
		if _, named := b.recent[who]; !named && len(b.recent) >= maxRecent {
			who = losses.Others
		}
		b.recent[who] = recentLoss{b.recent[who].Plus(loss), now}
	}
}

// latest returns the recent losses, and forgets the others.
func (b *lossBook) latest(now time.Time) map[losses.Loser]recentLoss {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.recent, func(_ losses.Loser, l recentLoss) bool { return now.Sub(l.lastAt) > lately })
	return maps.Clone(b.recent)
}

// A flow says how many messages a mailbox has passed on, and whether events can be among them.
type flow func(losses.Loser) (passed int64, getsEvents bool)

// due takes the losses that are to be told now, of which it names a few.
func (b *lossBook) due(now time.Time, flowOf flow) map[losses.Loser]losses.Loss {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.Sub(b.toldAt) < round {
		return nil
	}
	maps.DeleteFunc(b.hushed, func(who losses.Loser, h hush) bool {
		passed, getsEvents := flowOf(who)
		return !getsEvents || passed != h.passed
	})
	due := map[losses.Loser]losses.Loss{}
	for who, loss := range b.untold {
		count, bar := loss.Evicted+loss.Expired, b.hushed[who].bar
		if count <= bar {
			continue
		}
		if passed, getsEvents := flowOf(who); getsEvents {
			b.hushed[who] = hush{max(2*bar, 100), passed}
		}
		if delete(b.untold, who); len(due) >= namedPerRound {
			who = losses.Others
		}
		due[who], b.toldAt = due[who].Plus(loss), now
	}
	return due
}
