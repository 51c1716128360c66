package main

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/priority"
	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// The default classes, and rules that give each the events that are meant for it.
const (
	critical, high, normal, low, classCount = 0, 1, 2, 3, 4

	byUrgency = `rules:
  - {class: critical, fields: {"substring(., 1, 1)": 0}}
  - {class: high, fields: {"substring(., 1, 1)": 1}}
  - {class: low, fields: {"substring(., 1, 1)": 3}}
`
)

// event has its times from the beginning of a run.
type event struct {
	consumer, class int
	// work is how long its consumer takes.
	due, work time.Duration
	// answered is 0 until the consumer has finished with it.
	published, answered time.Duration
}

// events are published whatever the broker and the consumers can take, as a plant's would be.
type events struct {
	list    []event
	padding int

	mu    sync.Mutex
	began time.Time
}

// add draws a Poisson stream for one more consumer. Its rates are for each class, a second.
func (e *events) add(consumer int, rates [classCount]float64, length time.Duration, work func(*rand.Rand) time.Duration) {
	for class, rate := range rates {
		chance := rand.New(rand.NewChaCha8([32]byte{byte(class), byte(consumer), byte(consumer >> 8)}))
		gap := func() time.Duration { return time.Duration(chance.ExpFloat64() / rate * float64(time.Second)) }
		for due := gap(); due < length; due += gap() {
			e.list = append(e.list, event{consumer: consumer, class: class, due: due, work: work(chance)})
		}
	}
}

func topicOf(consumer int) string { return "events/c" + strconv.Itoa(consumer) }

// subscribe starts so many consumers, and returns the ids of their subscriptions and what stops them.
func (e *events) subscribe(ctx context.Context, n *rig.Node, consumers int, options ...sdk.SubscribeOption) (ids []string, stop func(), err error) {
	client, err := rig.NewClient(n.URL)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var servers []*httptest.Server
	stop = func() {
		cancel()
		for _, server := range servers {
			server.Close()
		}
	}
	for consumer := range consumers {
		servers = append(servers, httptest.NewServer(sdk.NewConsumer(func(_ context.Context, m wsn.Message) error { return e.handle(ctx, m) })))
		s, err := client.SubscribePush(ctx, topicOf(consumer), servers[consumer].URL, options...)
		if err == nil {
			err = s.WaitConfirmed(ctx)
		}
		if err != nil {
			stop()
			return nil, nil, err
		}
		ids = append(ids, path.Base(s.Address()))
	}
	return ids, stop, nil
}

func (e *events) handle(ctx context.Context, m wsn.Message) error {
	var class, number int
	text, _ := sdk.TextOf(m)
	if _, err := fmt.Sscan(text, &class, &number); err != nil {
		return err
	}
	err := retry.Wait(ctx, e.list[number].work)
	e.mu.Lock()
	defer e.mu.Unlock()
	if err == nil {
		e.list[number].answered = time.Since(e.began)
	}
	return err
}

// publish sends each event when it is due.
func (e *events) publish(ctx context.Context, n *rig.Node) error {
	client, err := rig.NewClient(n.URL)
	if err != nil {
		return err
	}
	publisher, noise, padding := client.NewPublisher(), rand.NewChaCha8([32]byte{}), make([]byte, e.padding/4*3)
	e.mu.Lock()
	slices.SortFunc(e.list, func(a, b event) int { return cmp.Compare(a.due, b.due) })
	e.began = time.Now()
	e.mu.Unlock()
	for number := 0; number < len(e.list) && err == nil; number++ {
		next := &e.list[number]
		_, _ = noise.Read(padding) // it never fails
		text := fmt.Sprint(next.class, " ", number, " ", base64.StdEncoding.EncodeToString(padding))
		if err = retry.Wait(ctx, next.due-time.Since(e.began)); err == nil {
			next.published = time.Since(e.began)
			err = publisher.Publish(ctx, sdk.Text(wsn.Topic(topicOf(next.consumer)), text))
		}
	}
	return errors.Join(err, publisher.Close(ctx))
}

func prioritise(ctx context.Context, r *rig.Rig, rules string) error {
	return rest.Call(ctx, http.MethodPut, r.Nodes[0].URL+"/api/v1/priorities", []byte(rules), new(priority.Rules))
}
