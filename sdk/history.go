package sdk

import (
	"context"
	"crypto/sha256"
	"errors"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/wsn"
)

const (
	historySize = 100_000
	// grudge is how long a message that was given up is refused unseen: long
	// enough for the broker to single it out and make it a dead letter.
	grudge = time.Minute
)

var errUnderWay = errors.New("an earlier delivery of this message is still being handled")

// history remembers how a push consumer's latest messages fared.
type history struct {
	attempts int

	mu      sync.Mutex
	records map[historyKey]*record
	order   []historyKey // a ring, once it is full
	oldest  int
}

type historyKey [16]byte

type record struct {
	underWay, handled bool
	failures          int
	givenUp           error
	givenUpAt         time.Time
}

func newHistory(attempts int) *history {
	return &history{attempts: attempts, records: map[historyKey]*record{}}
}

// once calls handle, unless it is known how that ends. Its error is Permanent
// once the attempts are used up.
func (h *history) once(ctx context.Context, m wsn.Message, handle func() error) error {
	if m.ID == "" {
		return handle()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.find(m)
	switch {
	case r.handled:
		return nil
	case r.underWay:
		return errUnderWay
	case r.givenUp != nil && time.Since(r.givenUpAt) < grudge:
		return r.givenUp
	}
	r.underWay = true
	h.mu.Unlock()
	err := handle()
	h.mu.Lock()
	r.underWay, r.handled = false, err == nil
	if err == nil || ctx.Err() != nil && !isPermanent(err) { // being cut off is no attempt
		return err
	}
	if r.failures++; r.failures >= h.attempts || isPermanent(err) {
		r.failures, r.givenUp, r.givenUpAt = 0, Permanent(err), time.Now()
		return r.givenUp
	}
	return err
}

// find tells subscriptions apart, since each is owed its own copy of a message.
func (h *history) find(m wsn.Message) *record {
	name := m.ID
	if m.Subscription != nil {
		name += " " + m.Subscription.Address
	}
	sum := sha256.Sum256([]byte(name))
	key := historyKey(sum[:])
	if r := h.records[key]; r != nil {
		return r
	}
	if len(h.order) < historySize {
		h.order = append(h.order, key)
	} else {
		delete(h.records, h.order[h.oldest])
		h.order[h.oldest], h.oldest = key, (h.oldest+1)%historySize
	}
	h.records[key] = new(record)
	return h.records[key]
}
