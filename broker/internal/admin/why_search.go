package admin

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
)

// searchTime bounds the search of one mailbox.
const searchTime = 3 * time.Second

// find is what a search has found in one mailbox.
type find struct {
	first        home.Letter
	count, ahead int
	// others counts those on the topic whose payloads differ.
	others int
}

// search looks for the message among what waits and the dead letters. It reports whether it has found the very one.
func (q *inquiry) search(ctx context.Context) bool {
	for _, id := range slices.Compact([]mailbox.ID{q.record.Mailbox, awaited(q.record)}) {
		kind, resourceID := "subscription", q.record.Id
		if id != q.record.Mailbox {
			kind, resourceID = "PullPoint", q.Subscription.PullPoint
		}
		if dead := q.searchIn(ctx, q.home.Mailbox(id).GetDeadLetters()); dead.count > 0 {
			q.blame("dead-lettered", "Once that is mended: belfry dead-letter resend "+resourceID,
				"%s among the %s's dead letters. %s was put there at %s: %s",
				q.such(dead.count, "is", "are"), kind, dead.first.ID, stamp(shard.Time(dead.first.StoredAt)), dead.first.Reason)
		}
		if waiting := q.searchIn(ctx, id); waiting.count > 0 {
			q.blame("waiting", "", "%s in the %s. %s has been there since %s, and before it are %d of its class or a higher one.",
				q.such(waiting.count, "waits", "wait"), kind, waiting.first.ID, stamp(shard.Time(waiting.first.StoredAt)), waiting.ahead)
		}
	}
	if q.MessageID != "" && len(q.Reasons) == 0 {
		q.note("No message with that id waits or is a dead letter. Those that have left are counted, and not remembered.")
	}
	return q.MessageID != "" && len(q.Reasons) > 0
}

func (q *inquiry) such(count int, singular, plural string) string {
	switch {
	case q.MessageID != "":
		return "The message " + singular
	case count == 1:
		return "One such message " + singular
	}
	return fmt.Sprint(count, " such messages ", plural)
}

func (q *inquiry) searchIn(ctx context.Context, id mailbox.ID) (found find) {
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	seen := 0
	for letter := range q.home.Search(ctx, id) {
		switch {
		case !q.concerns(letter):
		case q.differs(ctx, letter):
			found.others++
		default:
			if found.count++; found.count == 1 {
				found.first, found.ahead = letter, seen
			}
			if q.MessageID != "" {
				return found
			}
		}
		seen++
	}
	if _, dead := mailbox.Origin(id); dead && found.others > 0 {
		q.otherDead += found.others
		q.note("Dead letters on that topic whose payloads differ, if only in spelling: %d.", found.others)
	} else if found.others > 0 {
		q.note("Messages that wait on that topic, and whose payloads differ, if only in spelling: %d.", found.others)
	}
	if all := q.home.Mailbox(id).Count(); ctx.Err() != nil && int64(seen) < all {
		q.note("There was time to look at only %d of the %d messages in one mailbox.", seen, all)
	}
	return found
}

// concerns reports whether a letter has the id that is asked for, or else the topic.
func (q *inquiry) concerns(l home.Letter) bool {
	if q.MessageID != "" {
		return hasID(l, q.MessageID)
	}
	return q.Topic == "" || q.Topic == string(l.Topic)
}

// differs reports whether it has another payload. A caller cannot guess at one that it may not read.
func (q *inquiry) differs(ctx context.Context, l home.Letter) bool {
	topic, _ := l.Topic.Steps() // or it is on none that a right can name
	return q.MessageID == "" && q.Payload != "" && access.Of(ctx).MayRead(topic) && !q.hasPayload(l)
}

// hasPayload compares text and JSON without the element that carries them, which names their media type.
func (q *inquiry) hasPayload(l home.Letter) bool {
	if bytes.Equal(l.Payload.XML, q.message.Payload.XML) {
		return true
	}
	text, isText := sdk.TextOf(wsn.Message{Payload: l.Payload})
	return isText && strings.TrimSpace(text) == strings.TrimSpace(q.Payload)
}
