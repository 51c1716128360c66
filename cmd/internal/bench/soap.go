package bench

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/buffers"
	"github.com/belfry-mq/belfry/wsn/http1"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// SOAP is a WS-Notification broker, which pushes to the consumers.
type SOAP struct {
	// Publishing makes the requests of publishers, and Subscribing the subscriptions.
	Publishing  Endpoint
	Subscribing *sdk.Client
	SOAP12      bool
	Topic       wsn.Topic
	// Listen is the address of the consumers, and ConsumerURL how the broker reaches that, if by another.
	Listen, ConsumerURL string
}

// Endpoint is where publishers send, and how they sign in.
type Endpoint struct {
	URL, Authorization string
	TLS                *tls.Config
}

const (
	// subscribeTimeout is how long a broker has to accept each subscription.
	subscribeTimeout = 10 * time.Second
	maxDeliveryBytes = 1 << 30
)

// Subscribe implements Broker.
func (b *SOAP) Subscribe(ctx context.Context, consumers []*Consumer) (stop func(), err error) {
	listener, err := net.Listen("tcp", b.Listen)
	if err != nil {
		return func() {}, fmt.Errorf("the consumer cannot listen: %w", err)
	}
	routes, base := http.NewServeMux(), strings.TrimSuffix(cmp.Or(b.ConsumerURL, "http://"+listener.Addr().String()), "/")
	server := http1.NewServer(&http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}, func(string) bool { return true })
	go func() { _ = server.Serve(listener) }() // until it is closed

	// The subscriptions outlast an interrupted run, for what is still on its way.
	lasting, end := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, end)()
	var subscriptions []*sdk.Subscription
	stop = func() {
		end()
		for _, s := range subscriptions {
			_ = s.Wait() // one that ended early shows as lost messages
		}
		_ = server.Close()
	}
	for i, c := range consumers {
		path := "/consumer/" + strconv.Itoa(i)
		routes.HandleFunc(path, c.notified)
		impatience := time.AfterFunc(subscribeTimeout, end)
		s, err := b.Subscribing.SubscribePush(lasting, string(b.Topic), base+path)
		if impatience.Stop(); err != nil {
			return stop, err
		}
		subscriptions = append(subscriptions, s)
	}
	return stop, nil
}

// notified is the endpoint of a subscription. Unlike the SDK's, it wants to see repeats.
func (c *Consumer) notified(w http.ResponseWriter, r *http.Request) {
	buffer := buffers.Get(int(min(max(r.ContentLength, 0)+bytes.MinRead, 1<<20)))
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
		c.Take(notify.Messages[i].Payload.XML)
	}
}

// Connect implements Broker.
func (b *SOAP) Connect() (Sender, error) {
	n, header := &notifier{topic: b.Topic, envelope: soap.Envelope{Version: soap.V11}}, http.Header{}
	if n.envelope.Body = &n.notify; b.SOAP12 {
		n.envelope.Version = soap.V12
	}
	if n.envelope.SetRequestHeaders(header); b.Publishing.Authorization != "" {
		header.Set("Authorization", b.Publishing.Authorization)
	}
	n.conn = newConnection(b.Publishing.URL, header, b.Publishing.TLS)
	_ = n.conn.open() // so that the first message does not pay for it; or that one tries again
	return n, nil
}

// notifier sends a Notify at a time, and never one twice.
type notifier struct {
	conn     *connection
	topic    wsn.Topic
	envelope soap.Envelope
	notify   soap.Notify
	doc      []byte
}

func (n *notifier) Send(payloads [][]byte) error {
	n.notify.Messages = n.notify.Messages[:0]
	for _, payload := range payloads {
		n.notify.Messages = append(n.notify.Messages, soap.Notification{Message: wsn.Message{Topic: n.topic, Payload: wsn.Element{XML: payload}}})
	}
	n.doc = n.envelope.Append(n.doc[:0])
	if err := n.conn.open(); err != nil {
		return refusal{err}
	}
	response, reply, err := n.conn.post(n.doc)
	if err != nil || response.StatusCode/100 == 2 {
		return err
	}
	switch fault := soap.FaultIn(reply, response.Header.Get("Content-Type")); {
	case fault == nil:
		return refusal{fmt.Errorf("HTTP %d: %.200q", response.StatusCode, reply)}
	case fault.OutcomeUnknown:
		return fault
	default:
		return refusal{fault}
	}
}

func (n *notifier) Close() error {
	n.conn.close()
	return nil
}
