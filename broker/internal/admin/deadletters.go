package admin

import (
	"fmt"
	"net/http"
	"time"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
)

type deadLetter struct {
	ID         string    `json:"id"`
	Topic      wsn.Topic `json:"topic,omitempty"`
	Reason     string    `json:"reason"`
	RejectedAt time.Time `json:"rejected_at"`
	Payload    string    `json:"payload"`
}

func subscriptionDeadLetters(h *home.Home, r *http.Request) (any, error) {
	s, err := h.Subscription(r.Context(), mux.Vars(r)["id"])
	if err != nil {
		return nil, err
	}
	return deadLetters(h, r, s.Mailbox)
}

func pullPointDeadLetters(h *home.Home, r *http.Request) (any, error) {
	p, err := h.PullPoint(r.Context(), mux.Vars(r)["id"])
	if err != nil {
		return nil, err
	}
	return deadLetters(h, r, p.Mailbox)
}

func deadLetters(h *home.Home, r *http.Request, id mailbox.ID) (any, error) {
	limit, err := limitOf(r)
	if err != nil {
		return nil, err
	}
	cursor := mailbox.Cursor{}
	if text := r.FormValue("after"); text != "" {
		var lane uint8
		var number uint64
		if _, err := fmt.Sscanf(text, "%d.%d", &lane, &number); err != nil {
			return nil, problemf(http.StatusBadRequest, `after is %.40q, and not the "next" of a page`, text)
		}
		cursor = mailbox.After(mailbox.Position{Priority: mailbox.Priority(lane), Number: number})
	}
	result, letters := page{Items: []any{}}, h.DeadLetters(id, cursor, limit)
	for _, l := range letters {
		result.Items = append(result.Items, deadLetter{l.ID, l.Topic, l.Reason, shard.Time(l.StoredAt), string(l.Payload.Standalone())})
	}
	if n := len(letters); n > 0 {
		if last := letters[n-1].Position; len(h.DeadLetters(id, mailbox.After(last), 1)) > 0 {
			result.Next = fmt.Sprintf("%d.%d", last.Priority, last.Number)
		}
	}
	return result, nil
}
