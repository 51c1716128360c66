package bench

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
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

// workbench is the memory for reading one delivery.
type workbench struct {
	body bytes.Buffer
	checker
}

var workbenches = sync.Pool{New: func() any { return &workbench{checker: checker{scanner: xml.NewScanner(nil)}} }}

func (c *consumer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	bench := workbenches.Get().(*workbench)
	defer workbenches.Put(bench)
	bench.body.Reset()
	if _, err := bench.body.ReadFrom(http.MaxBytesReader(w, r.Body, maxDeliveryBytes)); err != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	defer w.WriteHeader(http.StatusAccepted)
	envelope, err := soap.Read(bench.body.Bytes(), r.Header.Get("Content-Type"), soap.Limits{Messages: maxDeliveryBytes})
	notify, ok := envelope.Body.(*soap.Notify)
	if !ok {
		c.damaged(fmt.Errorf("a delivery is no Notify: %w", cmp.Or(err, errors.ErrUnsupported)))
		return
	}
	for i := range notify.Messages {
		if s, err := bench.check(notify.Messages[i].Payload); err != nil || s.publisher >= uint64(len(c.streams)) {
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
