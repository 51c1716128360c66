package push

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/belfry-mq/belfry/store/mailbox"
)

// smallBytes is what a request may carry without drawing on a pool's bytes.
const smallBytes = 16 << 10

// pool bounds the requests that are under way, and the memory that they take.
type pool struct {
	requests, bytes *semaphore.Weighted
	size            int64
}

func newPool(requests, bytes int64) *pool {
	return &pool{semaphore.NewWeighted(requests), semaphore.NewWeighted(bytes), bytes}
}

// acquire makes room for a request with items, whose size is given. If memory
// is short it makes room for only the first few, and returns those.
func (p *pool) acquire(ctx context.Context, items []mailbox.Waiting, size int64) (_ []mailbox.Waiting, release func(), err error) {
	if size <= smallBytes {
		size = 0
	} else if !p.bytes.TryAcquire(size) {
		if items, size = shorten(items); size <= smallBytes {
			size = 0
		} else if size = min(size, p.size); p.bytes.Acquire(ctx, size) != nil {
			return nil, nil, ctx.Err()
		}
	}
	if err := p.requests.Acquire(ctx, 1); err != nil {
		p.bytes.Release(size)
		return nil, nil, err
	}
	return items, func() { p.requests.Release(1); p.bytes.Release(size) }, nil
}

// shorten returns the first item, and as many more as keep the request small.
func shorten(items []mailbox.Waiting) (_ []mailbox.Waiting, size int64) {
	for i, item := range items {
		if i > 0 && size+item.Size() > smallBytes {
			return items[:i], size
		}
		size += item.Size()
	}
	return items, size
}
