package soaptest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// Delivery is one request to a Consumer.
type Delivery struct {
	*soap.Envelope
	Request  *http.Request
	Doc      []byte
	Messages []soap.Notification
	// Taken says that it was answered with 202.
	Taken bool
}

// Answer returns true to take a delivery, or else writes a response of its own.
type Answer func(w http.ResponseWriter, d Delivery) (take bool)

// Consumer records what a broker pushes.
type Consumer struct {
	URL string
	t   testing.TB

	mu         sync.Mutex
	deliveries []Delivery
	taken      []soap.Notification
}

// NewConsumer serves until the test ends. With a nil answer it takes everything.
func NewConsumer(t testing.TB, answer Answer) *Consumer {
	c := &Consumer{t: t}
	server := httptest.NewServer(c.Handler(answer))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	c.URL = server.URL
	return c
}

// Handler returns a further way in to the consumer.
func (c *Consumer) Handler(answer Answer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		d := Delivery{Request: r}
		var err error
		if d.Doc, err = io.ReadAll(r.Body); err != nil {
			panic(http.ErrAbortHandler) // the broker has died
		}
		if d.Envelope, err = soap.Read(d.Doc, r.Header.Get("Content-Type"), soap.Limits{}); err != nil {
			c.t.Errorf("a delivery is unreadable: %v\n%.2000s", err, d.Doc)
		}
		switch body := d.Body.(type) {
		case *soap.Notify:
			d.Messages = body.Messages
		case *soap.Raw:
			d.Messages = []soap.Notification{body.Notification}
		}
		d.Taken = answer == nil || answer(w, d)
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.deliveries = append(c.deliveries, d); d.Taken {
			c.taken = append(c.taken, d.Messages...)
			w.WriteHeader(http.StatusAccepted)
		}
	}
}

// Deliveries returns the requests so far, taken or not.
func (c *Consumer) Deliveries() []Delivery {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clip(c.deliveries)
}

// Taken returns the messages that have been taken so far.
func (c *Consumer) Taken() []soap.Notification {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clip(c.taken)
}

// Await is Taken, once there are count.
func (c *Consumer) Await(count int) []soap.Notification {
	c.t.Helper()
	waittest.For(c.t, fmt.Sprint(count, " messages"), func() bool { return len(c.Taken()) >= count })
	return c.Taken()
}

// Expect waits for messages with just these texts.
func (c *Consumer) Expect(texts ...string) {
	c.t.Helper()
	Equal(c.t, "delivered", Texts(c.Await(len(texts))), texts...)
}
