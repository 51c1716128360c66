package home

import (
	"context"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// reviewAtOnce bounds the dead letters of one commit, which holds up the publishers.
const reviewAtOnce = 1000

// ReviewAll resends, or else purges, up to most of the dead letters that a mailbox has now. It returns
// how many, also with an error. Resending stops where the mailbox has no more room.
func (h *Home) ReviewAll(ctx context.Context, id mailbox.ID, resend bool, most int) (count int, err error) {
	dead := h.Mailbox(id).GetDeadLetters()
	for _, lane := range h.Mailbox(dead).GetLanes() {
		// What is rejected again meanwhile lies beyond Until, and so is not sent round and round.
		q := mailbox.Query{Until: mailbox.Cursor{lane.Priority: lane.Next}, MaxBytes: 1 << 62}
		for count < most && ctx.Err() == nil {
			q.MaxCount = min(most-count, reviewAtOnce)
			items := h.shard.Mailboxes.List(dead, q)
			if len(items) == 0 {
				break
			}
			n, err := h.Review(id, items[0].Position, items[len(items)-1].Position.Number, resend)
			if count += n; err != nil || n == 0 {
				return count, err
			}
		}
	}
	return count, ctx.Err()
}

// Review is ReviewAll for those of one lane from first to last, in one commit.
func (h *Home) Review(id mailbox.ID, first mailbox.Position, last uint64, resend bool) (int, error) {
	review := &shard.Review{Mailbox: id, Priority: first.Priority, First: first.Number, Count: last - first.Number + 1, Resend: resend}
	result, err := h.shard.Submit(&shard.Command{Review: []*shard.Review{review}}).Wait()
	return result.Reviewed, err
}
