package home

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/routing/filter"
	"github.com/belfry-mq/belfry/routing/policy"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// A stream may be far larger than any quota. So its fragments wait at the door while those before them are still on their way.

const (
	// maxLag is how many bytes may wait at one place on that way.
	maxLag = 32 << 20
	// A lag is measured so often, and a request waits so long for it to shrink.
	lagEvery, lagPatience = 100 * time.Millisecond, 10 * time.Second
)

func isFragment(payload wsn.Element) bool {
	return bytes.HasPrefix(payload.XML, []byte(soap.FragmentStart))
}

// treatmentOf makes a fragment assured on any topic, since a stream is worth nothing without each.
func treatmentOf(m *filter.Message, rules *settings.Rules) (t policy.Treatment) {
	if len(m.Topic) > 0 && !access.IsSystem(m.Topic) {
		t = rules.Policies.For(m.Topic)
	}
	if isFragment(m.Payload) {
		t.Delivery = policy.Assured
	}
	return t
}

// lags has the latest of each topic that has lately had a fragment.
type lags struct {
	mu      sync.Mutex
	byTopic map[wsn.Topic]*lag
}

type lag struct {
	bytes     int64
	at        time.Time
	measuring bool
}

// lagOf does not wait for the next measurement.
func (h *Home) lagOf(topic wsn.Topic) int64 {
	all := &h.lags
	all.mu.Lock()
	defer all.mu.Unlock()
	l := all.byTopic[topic]
	if l == nil {
		maps.DeleteFunc(all.byTopic, func(_ wsn.Topic, l *lag) bool { return !l.measuring && time.Since(l.at) > lagPatience })
		if l = new(lag); all.byTopic == nil {
			all.byTopic = map[wsn.Topic]*lag{}
		}
		all.byTopic[topic] = l
	}
	if !l.measuring && time.Since(l.at) > lagEvery {
		l.measuring = true
		go func() {
			ctx, cancel := context.WithTimeout(h.term, lagPatience)
			defer cancel()
			bytes := h.config.Lag(ctx, topic)
			all.mu.Lock()
			defer all.mu.Unlock()
			*l = lag{bytes: bytes, at: time.Now()}
		}()
	}
	return l.bytes
}

// paceFragment returns when one may be published on a topic.
func (h *Home) paceFragment(ctx context.Context, topic wsn.Topic) error {
	most := int64(maxLag)
	if quota := h.config.Rules().MailboxQuota; quota > 0 {
		most = min(most, quota/8)
	}
	for giveUp := time.Now().Add(lagPatience); h.lagOf(topic) > most; {
		if time.Now().After(giveUp) || h.Ended() || retry.Wait(ctx, lagEvery/4) != nil {
			return fmt.Errorf("the stream's receivers are behind: %w", ErrBusy)
		}
	}
	return nil
}
