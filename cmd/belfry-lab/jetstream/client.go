package jetstream

import (
	"bytes"
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/belfry-mq/belfry/cmd/internal/bench"
)

const (
	// subject names the stream too.
	subject = "bench"
	// A publisher that does not wait has this many messages under way, as many as Belfry's SDK queues.
	maxPending = 10_000
	// A consumer asks for, and acknowledges, this many at a time.
	pullBatch, ackBatch = 500, 100
	ackTimeout          = 30 * time.Second
)

func connect(address string) (jetstream.JetStream, error) {
	conn, err := nats.Connect(address, nats.NoReconnect())
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn, jetstream.WithDefaultTimeout(ackTimeout))
}

// Subscribe implements [bench.Broker]. Each consumer has a connection of its own.
func (c *Cluster) Subscribe(ctx context.Context, consumers []*bench.Consumer) (stop func(), err error) {
	var conns []*nats.Conn
	stop = func() {
		for _, conn := range conns {
			conn.Close()
		}
	}
	for i, consumer := range consumers {
		js, err := connect(c.follower)
		if err != nil {
			return stop, err
		}
		conns = append(conns, js.Conn())
		if err := consume(ctx, js, "consumer"+strconv.Itoa(i), consumer); err != nil {
			return stop, err
		}
	}
	return stop, nil
}

// consume acknowledges by the batch, as a consumer of Belfry's does. That costs JetStream less than one for each message.
func consume(ctx context.Context, js jetstream.JetStream, name string, consumer *bench.Consumer) error {
	durable, err := js.CreateConsumer(ctx, subject, jetstream.ConsumerConfig{Durable: name, AckPolicy: jetstream.AckAllPolicy, MaxAckPending: maxPending})
	if err != nil {
		return err
	}
	taken := 0
	_, err = durable.Consume(func(m jetstream.Msg) {
		consumer.Take(m.Data())
		if taken++; taken%ackBatch == 0 {
			_ = m.Ack() // or the next one covers it
		}
	}, jetstream.PullMaxMessages(pullBatch))
	return err
}

// Connect implements [bench.Broker], for a publisher that waits for each acknowledgement.
func (c *Cluster) Connect() (bench.Sender, error) {
	js, err := connect(c.leader)
	return sender{js}, err
}

type sender struct{ js jetstream.JetStream }

func (s sender) Send(payloads [][]byte) error {
	for _, payload := range payloads {
		if _, err := s.js.Publish(context.Background(), subject, payload); err != nil {
			return err
		}
	}
	return nil
}

func (s sender) Close() error {
	s.js.Conn().Close()
	return nil
}

// Async is a Cluster whose publishers do not wait.
type Async struct{ *Cluster }

// Connect implements [bench.Broker].
func (a Async) Connect() (bench.Sender, error) {
	conn, err := nats.Connect(a.leader, nats.NoReconnect())
	if err != nil {
		return nil, err
	}
	s := new(asyncSender)
	s.js, err = jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(maxPending), jetstream.WithPublishAsyncTimeout(ackTimeout),
		jetstream.WithPublishAsyncErrHandler(func(_ jetstream.JetStream, _ *nats.Msg, err error) { s.failure.Store(&err) }))
	return s, err
}

type asyncSender struct {
	js      jetstream.JetStream
	failure atomic.Pointer[error]
}

func (s *asyncSender) Send(payloads [][]byte) error {
	for _, payload := range payloads {
		// The client keeps the bytes, to send them again.
		if _, err := s.js.PublishAsync(subject, bytes.Clone(payload), jetstream.WithStallWait(ackTimeout)); err != nil {
			return err
		}
	}
	return nil
}

func (s *asyncSender) Close() error {
	defer s.js.Conn().Close()
	<-s.js.PublishAsyncComplete()
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}
