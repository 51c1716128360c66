package service

import (
	"bytes"
	"container/list"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// cached is the outcome of a call that has got the reply to another.
const cached = "cached"

// sendOnce is send for a cacheable operation. Equal calls that come meanwhile share its result.
func (j *journey) sendOnce(ctx context.Context, lifetime time.Duration) (r *Result, outcome string) {
	key, ours := j.key(), false
	shared, _, _ := j.flights.Do(key, func() (any, error) {
		if r := j.cache.get(key); r != nil {
			return r, nil
		}
		// It goes on if its own caller leaves, since others may wait.
		ctx, cancel := j.config.Work.until(context.WithoutCancel(ctx))
		defer cancel()
		r := j.send(ctx)
		if ours = true; keepable(r) {
			j.cache.put(key, r, lifetime, j.config.Rules().ServiceCache)
		}
		return r, nil
	})
	if r = shared.(*Result); ours || r.Packet == nil {
		return r, "answered"
	} else if t, err := r.transit(); err == nil && personal(t) {
		return j.send(ctx), "answered"
	}
	return r, cached
}

func (x *Result) transit() (*soap.Transit, error) {
	return soap.ReadTransit(x.Packet.Body, x.Packet.header().Get("Content-Type"), xml.NoLimits)
}

// personal reports whether a reply's signature may cover the id of its request.
func personal(t *soap.Transit) bool { return t.Signed && t.Header.RelatesTo != "" }

func keepable(r *Result) bool {
	if r.Outcome != Outcome_OUTCOME_ANSWERED || r.Packet.Status != http.StatusOK {
		return false
	}
	t, err := r.transit()
	return err == nil && t.Fault == nil && !personal(t)
}

// These differ for each request, and mean nothing to a service.
var (
	traceHeaders  = []string{"Traceparent", "Tracestate", "Baggage", "B3", "X-Request-Id", "X-Correlation-Id", "X-Amzn-Trace-Id", "Idempotency-Key"}
	returnHeaders = []string{"MessageID", "ReplyTo", "FaultTo"}
)

// key has all that a reply may depend on. That includes every header but those, since any may say who calls.
func (j *journey) key() string {
	m, sum := j.message, sha256.New()
	add := func(parts ...any) { fmt.Fprintf(sum, "%q\n", parts) }
	add(j.contract.name, fmt.Sprint(j.contract.termsAt, j.hops, m.Header.Addressed, m.Header.Of2004), j.contract.wsdl().GetSum(), j.choice.Query(), m.ContentType, m.Header.Action)
	for _, name := range slices.Sorted(maps.Keys(j.header)) {
		if !slices.Contains(traceHeaders, name) && !strings.HasPrefix(name, "X-B3-") {
			add(name, j.header[name])
		}
	}
	for _, b := range m.Blocks {
		if !b.Addressing() || !slices.Contains(returnHeaders, b.Local) {
			add(b.Space, bytes.TrimSpace(b.XML))
		}
	}
	if add(m.Body.Namespaces); m.Attached {
		sum.Write(m.Doc)
	}
	sum.Write(m.Body.XML)
	return string(sum.Sum(nil))
}

// related returns the reply to an equal call as one to this.
func (j *journey) related(reply *Reply) *Reply {
	reply.Header.Set(services.CacheHeader, "hit")
	reply.Header.Del("Set-Cookie")
	if j.message.Header.MessageID == "" {
		return reply
	}
	if t, err := soap.ReadTransit(reply.Body, reply.Header.Get("Content-Type"), xml.NoLimits); err == nil && t.Header.RelatesTo != "" {
		set := soap.Header{Of2004: t.Header.Of2004, RelatesTo: j.message.Header.MessageID}
		if t.Header.MessageID != "" {
			set.MessageID = j.newID()
		}
		reply.replaceBody(t.Edit(nil, set))
	}
	return reply
}

func (r *Reply) replaceBody(doc []byte, contentType string) {
	r.Body = doc
	r.Header.Set("Content-Type", contentType)
}

// cache keeps results until they end, or until it is full and they have been used least lately. Its zero value is ready.
type cache struct {
	mu    sync.Mutex
	byKey map[string]*list.Element
	order list.List // of *kept, the latest first
	bytes int64
}

type kept struct {
	key    string
	result *Result
	bytes  int64
	ends   time.Time
}

func (c *cache) get(key string) *Result {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.byKey[key]
	if e == nil {
		return nil
	} else if time.Now().After(e.Value.(*kept).ends) {
		c.remove(e)
		return nil
	}
	c.order.MoveToFront(e)
	return e.Value.(*kept).result
}

// put does nothing if it has the key. No result may have more than an eighth of the room.
func (c *cache) put(key string, r *Result, lifetime time.Duration, room int64) {
	const perField, perResult = 128, 512
	k := &kept{key, r, int64(perResult + proto.Size(r) + cap(r.Packet.Body) - len(r.Packet.Body) + perField*len(r.Packet.Header)), time.Now().Add(lifetime)}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byKey == nil {
		c.byKey = map[string]*list.Element{}
	}
	if k.bytes <= room/8 && c.byKey[key] == nil {
		c.byKey[key], c.bytes = c.order.PushFront(k), c.bytes+k.bytes
	}
	for c.bytes > room {
		c.remove(c.order.Back())
	}
}

func (c *cache) remove(e *list.Element) {
	k := c.order.Remove(e).(*kept)
	delete(c.byKey, k.key)
	c.bytes -= k.bytes
}
