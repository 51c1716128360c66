package sdk

import (
	"context"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/wsn"
)

func sourceOf(m wsn.Message) string {
	if m.Producer == nil {
		return string(m.Topic)
	}
	return string(m.Topic) + " " + m.Producer.Address
}

// newestOnly returns the handler for [WithNewestOnly], or h itself if key is nil.
func (h Handler) newestOnly(key func(wsn.Message) string) Handler {
	if key == nil {
		return h
	}
	var mu sync.Mutex
	var latest memory[time.Time]
	return func(ctx context.Context, m wsn.Message) error {
		about := key(m)
		if about == "" || m.Published.IsZero() {
			return h(ctx, m)
		}
		mu.Lock()
		stale := m.Published.Before(*latest.find(about, m.Subscription))
		mu.Unlock()
		if stale {
			return nil
		}
		if err := h(ctx, m); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		if last := latest.find(about, m.Subscription); m.Published.After(*last) {
			*last = m.Published
		}
		return nil
	}
}
