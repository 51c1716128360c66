package replay

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// One part of a search takes no longer, and finds no more.
const searchWithin, searchBytes = 5 * time.Second, 4 << 20

// Search asks for the archived messages that the caller may read.
type Search struct {
	Topics []topics.Expression
	ID     string
	// Either may be zero. Until is left out.
	Since, Until time.Time
	Limit        int
}

// Found is the first part of what a Search finds, in the order of time.
type Found struct {
	Messages []*home.Body
	// Next is the Since of the rest, or zero.
	Next time.Time
	// Unreached names the homes whose archives are missing.
	Unreached []string
}

// Search goes straight to the time in an id, unless it is given another.
func (r *Replays) Search(ctx context.Context, s Search) (found Found, err error) {
	q := new(Question)
	if s.ID != "" {
		q.Id = "urn:uuid:" + strings.TrimPrefix(strings.ToLower(s.ID), "urn:uuid:")
		at, valid := home.TimeIn(q.Id)
		if !valid {
			return found, wsn.Faultf("%.80q is not the id of a message", s.ID)
		} else if s.Since.IsZero() && s.Until.IsZero() {
			s.Since, s.Until = at, at.Add(time.Millisecond)
		}
	}
	if s.Since.After(time.Unix(0, math.MaxInt64)) {
		return found, nil
	} else if s.Since.Unix() > 0 {
		q.Since = s.Since.UnixNano()
	}
	for _, e := range s.Topics {
		q.Topics = append(q.Topics, e.String())
	}
	tracks, unreached, _ := r.askAll(ctx, q) // which names those that fail
	m, giveUp, size := r.newMerge(tracks, q), time.Now().Add(searchWithin), 0
	found.Unreached = unreached
	for t := m.earliest(); t != nil && (s.Until.IsZero() || time.Unix(0, t.head()).Before(s.Until)); t = m.earliest() {
		if last := len(found.Messages) - 1; (len(found.Messages) >= s.Limit || size > searchBytes || time.Now().After(giveUp)) &&
			t.head() > q.Since && (last < 0 || t.head() > found.Messages[last].PublishedAt) {
			found.Next = time.Unix(0, t.head())
			break
		}
		e, err := m.take(ctx, t)
		if err != nil {
			return found, err
		} else if e == nil {
			continue
		}
		body := home.DecodeBody(e.Body)
		if steps, _ := wsn.Topic(body.Topic).Steps(); access.Of(ctx).MayRead(steps) {
			found.Messages, size = append(found.Messages, body), size+len(e.Body)
		}
	}
	return found, nil
}

// StampOf is that of a home.Config.
func (r *Replays) StampOf(ctx context.Context, id string) (int64, error) {
	found, err := r.Search(ctx, Search{ID: id, Limit: 1})
	switch {
	case err != nil:
		return 0, err
	case len(found.Messages) > 0:
		return found.Messages[0].PublishedAt, nil
	case found.Unreached != nil:
		return 0, fmt.Errorf("the home %s may have that message, and does not answer: %w", found.Unreached[0], home.ErrBusy)
	}
	return 0, wsn.SubscribeCreationFailed.Faultf("no archive has the message %.80q, on a topic that the subscription's owner may read: begin at a time instead", id)
}
