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
	buffer      *buffers.Buffer // that holds the request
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

// grow moves the request to a buffer with just so much more room.
func (t *tab) grow(request []byte, more int) []byte {
	size := len(request) + more
	larger := buffers.Get(size)
	request = append(larger.B, request...)
	t.freeBuffer()
	t.buffer = larger
	return request[:len(request):size]
}

func (t *tab) freeBuffer() {
	if t.buffer != nil {
		t.buffer.Free()
	}
}

func (t *tab) close() {
	t.budget.used.Add(-t.bytes)
	t.freeBuffer()
}
