package bench

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/belfry-mq/belfry/wsn/buffers"
	"github.com/belfry-mq/belfry/wsn/soap"
)

const maxDeliveryBytes = 1 << 30

// consumer is the endpoint of one subscription. Unlike the SDK's, it wants to see repeats.
type consumer struct {
	*run
	mu      sync.Mutex
	streams []stream // by publisher
}

// stream is what has arrived from one publisher.
type stream struct {
	seen bitset
	next uint64 // above every number seen
}

func (c *consumer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	buffer := buffers.Get(1 << 20)
	defer buffer.Free()
	body := bytes.NewBuffer(buffer.B)
	if _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, maxDeliveryBytes)); err != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	defer w.WriteHeader(http.StatusAccepted)
	envelope, err := soap.Read(body.Bytes(), r.Header.Get("Content-Type"), soap.Limits{Messages: maxDeliveryBytes})
	notify, ok := envelope.Body.(*soap.Notify)
	if !ok {
		c.damaged(fmt.Errorf("a delivery is no Notify: %w", cmp.Or(err, errors.ErrUnsupported)))
		return
	}
	for i := range notify.Messages {
		if s, err := checkPayload(notify.Messages[i].Payload.XML); err != nil || s.publisher >= uint64(len(c.streams)) {
			c.damaged(cmp.Or(err, errCorrupt))
		} else {
			c.arrived(s)
		}
	}
}

func (c *consumer) damaged(err error) {
	c.corrupt.Add(1)
	c.note(err)
}

func (c *consumer) arrived(s stamp) {
	c.mu.Lock()
	defer c.mu.Unlock()
	stream := &c.streams[s.publisher]
	if stream.seen.has(s.number) {
		c.repeated.Add(1)
		return
	}
	if s.number < stream.next {
		c.reordered.Add(1)
	}
	stream.seen.set(s.number)
	stream.next = max(stream.next, s.number+1)
	c.delivered.Add(1)
	c.measure(&c.deliveryLatency, s.sent, c.now())
}
