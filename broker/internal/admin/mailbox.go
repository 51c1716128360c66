package admin

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// mailboxHandler is a homeHandler for the resource in the path.
type mailboxHandler func(*home.Home, *http.Request, record) (any, error)

// mailboxRoutes returns those below the path of a subscription or a PullPoint, which find reads.
func (a api) mailboxRoutes(path string, find func(*home.Home, *http.Request) (record, error)) []route {
	on := func(f mailboxHandler) handler {
		return a.atHome(func(h *home.Home, r *http.Request) (any, error) {
			found, err := find(h, r)
			if err != nil {
				return nil, err
			}
			return f(h, r, found)
		})
	}
	const aboutID = "Only the message with this id."
	looking := paged(map[string]string{"id": aboutID})
	reviewing := map[string]string{"id": aboutID, "most": "No more than so many, the oldest of the most urgent class first."}
	return []route{{
		method: http.MethodGet, path: path + "/messages", needs: access.Client, handle: on(waitingMessages),
		about: "List the messages that wait, and remove none.", query: looking, gives: rest.Page[resource.Message]{},
	}, {
		method: http.MethodGet, path: path + "/dead-letters", needs: access.Client, handle: on(deadLetters),
		about: "List the dead letters, and remove none.", query: looking, gives: rest.Page[resource.Message]{},
	}, {
		method: http.MethodDelete, path: path + "/dead-letters", needs: access.Client, handle: on(reviewDeadLetters(false)),
		about: "Remove dead letters for good.", query: reviewing, gives: resource.Review{},
	}, {
		method: http.MethodPost, path: path + "/dead-letters/resend", needs: access.Client, handle: on(reviewDeadLetters(true)),
		about: "Put dead letters back in the mailbox, as far as its quota has room.", query: reviewing, gives: resource.Review{},
	}}
}

func waitingMessages(h *home.Home, r *http.Request, of record) (any, error) {
	return messagesIn(h, r, of.GetMailbox())
}

func deadLetters(h *home.Home, r *http.Request, of record) (any, error) {
	return messagesIn(h, r, h.Mailbox(of.GetMailbox()).GetDeadLetters())
}

func messagesIn(h *home.Home, r *http.Request, id mailbox.ID) (result rest.Page[resource.Message], err error) {
	if r.URL.Query().Has("id") {
		letter, err := findLetter(h, r, id)
		result.Items = append(result.Items, describeLetter(r.Context(), id, letter))
		return result, err
	}
	limit, badLimit := limitOf(r)
	from, err := cursorOf(r)
	if err = cmp.Or(badLimit, err); err != nil {
		return result, err
	}
	letters, next := h.Peek(id, from, limit)
	result.Items = make([]resource.Message, len(letters))
	for i, letter := range letters {
		result.Items[i] = describeLetter(r.Context(), id, letter)
	}
	if next != nil {
		result.Next = fmt.Sprintf("%d.%d", next.Priority, next.Number)
	}
	return result, nil
}

func cursorOf(r *http.Request) (mailbox.Cursor, error) {
	text := param(r, "after")
	if text == "" {
		return mailbox.Cursor{}, nil
	}
	var lane uint8
	var number uint64
	if _, err := fmt.Sscanf(text, "%d.%d", &lane, &number); err != nil {
		return nil, problemf(http.StatusBadRequest, `after is %.40q, and not the "next" of a page`, text)
	}
	return mailbox.After(mailbox.Position{Priority: mailbox.Priority(lane), Number: number}), nil
}

func describeLetter(ctx context.Context, in mailbox.ID, l home.Letter) resource.Message {
	m := describeMessage(ctx, l.Notification)
	m.Reason = l.GetReason()
	if _, dead := mailbox.Origin(in); dead {
		m.RejectedAt = shard.Time(l.GetStoredAt())
	} else {
		m.StoredAt = shard.Time(l.GetStoredAt())
	}
	return m
}

func describeMessage(ctx context.Context, n soap.Notification) resource.Message {
	m := resource.Message{ID: n.ID, Topic: string(n.Topic), Class: n.Class, PublishedAt: n.Published, Bytes: len(n.Payload.XML)}
	topic, _ := n.Topic.Steps() // or it is on none that a right can name
	if m.Hidden = !access.Of(ctx).MayRead(topic); !m.Hidden {
		n.Payload.Namespaces = xml.Mentioned(n.Payload.XML, n.Payload.Namespaces)
		m.Payload, m.Properties = string(n.Payload.Standalone()), n.Properties
	}
	return m
}

// hasID takes an id with or without its "urn:uuid:".
func hasID(l home.Letter, id string) bool {
	return strings.TrimPrefix(l.ID, "urn:uuid:") == strings.TrimPrefix(strings.ToLower(id), "urn:uuid:")
}

// findLetter returns the one with the request's id.
func findLetter(h *home.Home, r *http.Request, in mailbox.ID) (home.Letter, error) {
	id := param(r, "id")
	for letter := range h.Search(r.Context(), in) {
		if hasID(letter, id) {
			return letter, nil
		}
	}
	return home.Letter{}, cmp.Or(r.Context().Err(), problemf(http.StatusNotFound, "no message there has the id %.80q", id))
}

func reviewDeadLetters(resend bool) mailboxHandler {
	return func(h *home.Home, r *http.Request, of record) (any, error) {
		dead := h.Mailbox(of.GetMailbox()).GetDeadLetters()
		count, err := review(h, r, of.GetMailbox(), dead, resend)
		if count > 0 && err != nil { // which must not pass for one after which nothing was done
			return nil, problemf(http.StatusServiceUnavailable, "it has stopped after %d dead letters: %v", count, err)
		}
		result := resource.Review{Count: count, Left: h.Mailbox(dead).Count()}
		if resend && err == nil && count == 0 && result.Left > 0 {
			return nil, problemf(http.StatusConflict, "the mailbox has no room for a dead letter within its quota: let it drain, or raise mailbox-quota")
		}
		return result, err
	}
}

func review(h *home.Home, r *http.Request, id, dead mailbox.ID, resend bool) (int, error) {
	most, err := mostOf(r)
	if err != nil {
		return 0, err
	} else if !r.URL.Query().Has("id") { // an empty one must not mean all
		return h.ReviewAll(r.Context(), id, resend, most)
	}
	letter, err := findLetter(h, r, dead)
	if err != nil {
		return 0, err
	}
	return h.Review(id, letter.Position, letter.Position.Number, resend)
}
