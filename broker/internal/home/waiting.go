package home

import (
	"maps"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// progress is how far a stream has sent, and when it last did.
type progress struct {
	cursor mailbox.Cursor
	at     int64
}

// Wait is how long a mailbox has waited for its consumer. It is zero if nothing waits.
type Wait struct {
	// OldestAt is when the oldest message was stored, and none has been taken Since.
	OldestAt, Since time.Time
}

// WaitOf returns that of a mailbox. What an archive has does not wait, nor what a stream has sent and keeps for resuming.
func (h *Home) WaitOf(id mailbox.ID) Wait {
	h.mu.RLock()
	p := h.pulledFrom[id]
	h.mu.RUnlock()
	state := h.Mailbox(id)
	oldest, since := state.OldestAt(), state.GetWaitingSince()
	if p != nil {
		if sent := p.streamed.Load(); sent != nil {
			oldest = h.oldestBeyond(id, sent.cursor)
			since = max(since, sent.at, oldest)
		}
	}
	if oldest == 0 || p != nil && p.own != nil && p.own.Archive {
		return Wait{}
	}
	return Wait{shard.Time(oldest), shard.Time(since)}
}

func (h *Home) oldestBeyond(id mailbox.ID, passed mailbox.Cursor) (at int64) {
	for _, lane := range h.shard.Mailboxes.Lanes(id, mailbox.Query{From: passed}) {
		for first := range lane {
			if at == 0 || first.StoredAt < at {
				at = first.StoredAt
			}
			break
		}
	}
	return at
}

// HasPausedFeeder reports whether a subscription that fills a PullPoint is paused.
func (h *Home) HasPausedFeeder(pullPoint string) bool {
	var feeders []string
	h.mu.RLock()
	if p := h.pullPoints[pullPoint]; p != nil {
		feeders = slices.Collect(maps.Keys(p.feeders))
	}
	h.mu.RUnlock()
	return slices.ContainsFunc(feeders, func(id string) bool { return h.readSubscription(id).GetPaused() })
}
