package sdk

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/wsn"
)

// grudge is how long a message that was given up is refused unseen: long
// enough for the broker to single it out and make it a dead letter.
const grudge = time.Minute

var errUnderWay = errors.New("an earlier delivery of this message is still being handled")

// history remembers how a push consumer's latest messages fared.
type history struct {
	attempts int

	mu      sync.Mutex
	records memory[record]
}

type record struct {
	underWay, handled bool
	failures          int
	givenUp           error
	givenUpAt         time.Time
}

// once calls handle, unless it is known how that ends. Its error is Permanent
// once the attempts are used up.
func (h *history) once(ctx context.Context, m wsn.Message, handle func() error) error {
	if m.ID == "" {
		return handle()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.records.find(m.ID, m.Subscription)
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
