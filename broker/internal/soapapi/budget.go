package soapapi

import (
	"fmt"
	"sync/atomic"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/wsn/buffers"
)

var errOverloaded = fmt.Errorf("the broker has reached its limit of bytes in flight: %w", home.ErrBusy)

// budget bounds the memory of requests and replies that are under way.
type budget struct {
	limit int64
	used  atomic.Int64
}

// tab is what one request has drawn from a budget.
type tab struct {
	budget      *budget
	free, bytes int64
	buffer      *buffers.Buffer // in which the request begins
}

// charge draws bytes, or fails at once. A request that is alone always passes,
// so that no message is too large ever to be pulled.
func (t *tab) charge(bytes int64) error {
	if bytes <= t.free {
		t.free -= bytes
		return nil
	}
	if used := t.budget.used.Add(bytes); used > t.budget.limit && used > t.bytes+bytes {
		t.budget.used.Add(-bytes)
		return errOverloaded
	}
	t.bytes += bytes
	return nil
}

func (t *tab) close() {
	t.budget.used.Add(-t.bytes)
	if t.buffer != nil {
		t.buffer.Free()
	}
}
