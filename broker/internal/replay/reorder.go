package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// maxHeld is how many messages are sorted at a time. With more in the window, the earliest go on before it is over.
const maxHeld = 50_000

// reorder passes on, by their stamps, the messages of an intake that are older than the window. It returns when to look again, or 0.
func (r *Replays) reorder(s *home.Subscription) (time.Duration, error) {
	window := time.Duration(s.Terms.ReorderMs) * time.Millisecond
	now := r.shard.Now().Add(-window).UnixMilli() // before the list, or one that is due could be missing from it
	items := r.shard.Mailboxes.List(s.Intake, mailbox.Query{MaxCount: maxHeld, MaxBytes: 1 << 62})
	if len(items) == 0 {
		return 0, nil
	}
	horizon := now
	for _, item := range items {
		if item.StoredAt <= now { // so one from a clock that is ahead waits no longer
			horizon = max(horizon, item.PublishedAt)
		}
	}
	slices.SortStableFunc(items, func(a, b mailbox.Waiting) int { return cmp.Compare(a.PublishedAt, b.PublishedAt) })
	if len(items) == maxHeld {
		horizon = max(horizon, items[maxHeld/10].PublishedAt)
	}
	due := slices.DeleteFunc(items, func(item mailbox.Waiting) bool { return item.PublishedAt > horizon })
	stamps := make(map[mailbox.Position]int64, len(due))
	for item, body := range r.shard.Mailboxes.Bodies(s.Intake, due) {
		stamps[item.Position] = home.DecodeBody(body).PublishedAt
	}
	slices.SortStableFunc(due, func(a, b mailbox.Waiting) int { return cmp.Compare(stamps[a.Position], stamps[b.Position]) })
	for some := range slices.Chunk(due, aheadCount) {
		c := new(shard.Command)
		for _, item := range some {
			c.Transfer(s.Intake, item.Position, s.Mailbox)
		}
		if err := r.shard.Do(c); err != nil {
			return 0, err
		}
	}
	return min(max(window/10, 10*time.Millisecond), 250*time.Millisecond), nil
}
