package sdk

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

const (
	// A batch fits one of the broker's commits, with what that adds to each message.
	batchMessages = 500
	batchBytes    = 384 << 10
	// A Publisher holds this much before Publish waits.
	queueMessages = 10_000
	queueBytes    = 16 << 20
)

// Publisher publishes in the background, in order. Whatever is queued while one
// request is under way goes into the next, so batching adds no delay. It is
// safe for concurrent use.
//
// A message is safe only once Flush or Close has returned nil.
type Publisher struct {
	client *Client
	ctx    context.Context
	abort  context.CancelFunc

	mu      sync.Mutex
	queue   []soap.Notification // those under way come first
	bytes   int
	queued  uint64 // ever
	sending bool
	closed  bool
	failed  *PublishError
	// progress is closed and replaced whenever the queue gets shorter.
	progress chan struct{}
}

// NewPublisher returns a publisher. Close it when done.
func (c *Client) NewPublisher() *Publisher {
	p := &Publisher{client: c, progress: make(chan struct{})}
	p.ctx, p.abort = context.WithCancel(context.Background())
	return p
}

// Publish queues a copy of a message. It waits only while 10,000 messages or
// 16 MiB are queued. If it returns an error, the message will not be sent.
func (p *Publisher) Publish(ctx context.Context, m wsn.Message) error {
	n, err := prepare(m)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.await(ctx, func() bool { return p.closed || len(p.queue) < queueMessages && p.bytes < queueBytes }); err != nil {
		return err
	}
	if p.closed {
		return ErrClosed
	}
	p.queue, p.bytes, p.queued = append(p.queue, n), p.bytes+len(n.Payload.XML), p.queued+1
	if !p.sending {
		p.sending = true
		go p.send()
	}
	return nil
}

// Flush waits until the broker has answered for every message queued so far.
// If it has ever refused one, the error is a [*PublishError] that lists them all,
// so that no goroutine can miss its own.
// If ctx ends first, the messages stay queued.
func (p *Publisher) Flush(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	through := p.queued
	if err := p.await(ctx, func() bool { return p.queued-uint64(len(p.queue)) >= through }); err != nil {
		return err
	}
	if p.failed == nil {
		return nil
	}
	return &PublishError{Count: p.failed.Count, Failures: slices.Clip(p.failed.Failures)}
}

// Close is a last Flush. If ctx ends first, it stops trying, and returns the
// messages that are left in a [*PublishError].
func (p *Publisher) Close(ctx context.Context) error {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	defer p.abort()
	defer context.AfterFunc(ctx, p.abort)()
	return p.Flush(context.WithoutCancel(ctx))
}

// await is called with p.mu held, and lets go of it while it waits.
func (p *Publisher) await(ctx context.Context, done func() bool) error {
	for !done() {
		if err := ctx.Err(); err != nil {
			return fmt.Errorf("%w: %d messages are waiting for it (gave up: %w)", ErrUnavailable, len(p.queue), err)
		}
		progress := p.progress
		p.mu.Unlock()
		select {
		case <-progress:
		case <-ctx.Done():
		}
		p.mu.Lock()
	}
	return nil
}

// send runs until the queue is empty.
func (p *Publisher) send() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.queue) > 0 {
		count, size := 0, 0
		for count < min(len(p.queue), batchMessages) && (count == 0 || size+len(p.queue[count].Payload.XML) <= batchBytes) {
			size += len(p.queue[count].Payload.XML)
			count++
		}
		batch := p.queue[:count]
		p.mu.Unlock()
		p.sendBatch(batch)
		p.mu.Lock()
		clear(batch)
		p.queue, p.bytes = p.queue[count:], p.bytes-size
		close(p.progress)
		p.progress = make(chan struct{})
	}
	p.sending = false
}

// sendBatch halves a batch that is refused, so that only the messages to blame fail.
func (p *Publisher) sendBatch(batch []soap.Notification) {
	err := p.client.notify(p.ctx, batch)
	switch {
	case err == nil:
	case len(batch) > 1 && blamesContent(err) && !errors.Is(err, ErrMaybeStored):
		p.sendBatch(batch[:len(batch)/2])
		p.sendBatch(batch[len(batch)/2:])
	default:
		p.fail(batch, err)
	}
}

func blamesContent(err error) bool {
	var fault *wsn.Fault
	var reply *HTTPError
	return errors.As(err, &fault) && fault.Code == wsn.Sender ||
		errors.As(err, &reply) && reply.Status == http.StatusRequestEntityTooLarge
}

func (p *Publisher) fail(batch []soap.Notification, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failed == nil {
		p.failed = new(PublishError)
		if !p.closed { // or Close is about to say so
			p.client.log.Warn("a message was not published; Flush or Close will report it", "error", err)
		}
	}
	p.failed.Count += len(batch)
	for _, n := range batch[:min(len(batch), queueMessages-len(p.failed.Failures))] {
		p.failed.Failures = append(p.failed.Failures, Failure{n.Message, err})
	}
}
