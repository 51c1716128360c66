package sdk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

const maxDeliveryBytes = 64 << 20

// NewConsumer returns the endpoint of a push consumer, which takes Notify and raw
// deliveries in either version of SOAP. It calls handler for their messages in
// order, and for different subscriptions at the same time.
//
// It remembers the last 100,000 messages, so a repeat does not reach the
// handler. Of the options, only [WithAttempts], [WithNewestOnly] and [WithLossHandler] apply.
func NewConsumer(handler Handler, options ...SubscribeOption) http.Handler {
	o, _ := readOptions(options)
	return &consumer{handler: handler.newestOnly(o.orderKey), history: &history{attempts: max(o.attempts, 1)}, losses: losses{handler: o.onLoss}}
}

type consumer struct {
	handler Handler
	history *history
	losses  losses
}

func (c *consumer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "This is a WS-Notification consumer: POST a Notify to it.", http.StatusMethodNotAllowed)
		return
	}
	doc, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxDeliveryBytes))
	if err == nil && r.Header.Get("Content-Encoding") == "gzip" {
		doc, err = gunzip(bytes.NewReader(doc), maxDeliveryBytes)
	}
	if errors.As(err, new(*http.MaxBytesError)) {
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		return
	} else if err != nil { // not 400: the content is not to blame
		http.Error(w, err.Error(), http.StatusRequestTimeout)
		return
	}
	envelope, err := soap.Read(doc, r.Header.Get("Content-Type"), readLimits)
	if err == nil {
		err = c.deliver(r.Context(), envelope.Body)
	}
	var fault *wsn.Fault
	if !errors.As(err, &fault) {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	reply := envelope.Reply(&soap.Fault{Fault: fault})
	reply.Write(w, reply.Status())
}

// deliver stops at the first message that fails, to keep the order. Its error is a fault.
func (c *consumer) deliver(ctx context.Context, body soap.Body) error {
	var messages []soap.Notification
	switch body := body.(type) {
	case *soap.Notify:
		messages = body.Messages
	case *soap.Raw:
		messages = []soap.Notification{body.Notification}
	default:
		return wsn.Faultf("a consumer takes Notify, and not %s", body.Operation())
	}
	for _, n := range messages {
		c.losses.report(n, n.Subscription, slog.Default())
		err := c.history.once(ctx, n.Message, func() error { return c.handler.call(ctx, n.Message, slog.Default()) })
		if err == nil {
			continue
		}
		fault := &wsn.Fault{Code: wsn.Receiver, Reason: fmt.Sprintf("%.500s", err.Error()), OutcomeUnknown: true}
		if isPermanent(err) {
			fault.Code = wsn.Sender
		}
		return fault
	}
	return nil
}
