package wire

import (
	"context"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/wsn/retry"
)

// Bottleneck returns a way with one queue for all its connections, first come, first served,
// which holds as much as it sends in the time of its delay. A connection that finds it full
// waits, so those that always have more get equal shares, as TCP would give them.
func Bottleneck(bytesPerSecond int, delay time.Duration) Way {
	var mu sync.Mutex
	var free time.Time
	return func(ctx context.Context, bytes int) time.Time {
		mu.Lock()
		if now := time.Now(); free.Before(now) {
			free = now
		}
		free = free.Add(time.Duration(bytes) * time.Second / time.Duration(bytesPerSecond))
		sent := free
		mu.Unlock()
		_ = retry.Wait(ctx, time.Until(sent)-delay) // the caller sees the end too
		return sent.Add(delay)
	}
}
