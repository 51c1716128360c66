package health

import (
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/losses"
)

// denialBook knows when each subscription's count of withheld messages has last grown.
type denialBook struct {
	mu     sync.Mutex
	counts map[string]withholding
}

type withholding struct {
	count  int64
	lastAt time.Time
}

func (e *examination) deniedSubscriptions() {
	book, counts := &e.denials, map[string]withholding{}
	book.mu.Lock()
	defer book.mu.Unlock()
	for _, d := range e.Home.Denials() {
		who, known := losses.Loser{Kind: aSubscription, Name: d.Subscription}, book.counts[d.Subscription]
		if d.Withheld != known.count {
			known = withholding{d.Withheld, e.now}
		}
		if counts[d.Subscription] = known; d.Orphan {
			e.find(noAccount, who, d.Withheld, " gets nothing, since its owner %.80q has no account", d.Owner)
		} else if e.now.Sub(known.lastAt) < lately {
			e.find(withheld, who, d.Withheld, " has not got %s that its owner %.80q may not read", counted(d.Withheld, "message"), d.Owner)
		}
	}
	book.counts = counts
}
