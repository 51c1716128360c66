package rig

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// Traffic has an SDK publisher and an SDK subscriber at each of some URLs. Every
// subscriber wants every publisher's messages, which are numbered.
type Traffic struct {
	stopPublishing, stopSubscribing context.CancelFunc
	publishing                      sync.WaitGroup
	subscriptions                   []*sdk.Subscription

	mu           sync.Mutex
	acknowledged []int     // by publisher
	flows        [][]*flow // by subscriber and publisher
	tally        Tally
	failure      error
	mark         time.Time
}

// flow is what one subscriber has had from one publisher.
type flow struct {
	next    int
	skipped map[int]bool
	// resumed is when the first message came that was sent after the mark.
	resumed time.Time
}

// Tally counts messages. All but Acknowledged count each subscriber's copy.
type Tally struct {
	Acknowledged, Delivered, Lost, Repeated, Reordered int
}

// tick is the payload.
type tick struct {
	Publisher int       `xml:"publisher,attr"`
	Number    int       `xml:"number,attr"`
	Sent      time.Time `xml:"sent,attr"`
}

// StartTraffic has each publisher pause so long between its messages, on a topic below root.
func StartTraffic(ctx context.Context, root string, urls []string, pause time.Duration) (*Traffic, error) {
	t := &Traffic{acknowledged: make([]int, len(urls))}
	ctx, t.stopSubscribing = context.WithCancel(ctx)
	var clients []*sdk.Client
	for range urls {
		t.flows = append(t.flows, make([]*flow, len(urls)))
	}
	for i, url := range urls {
		for publisher := range urls {
			t.flows[i][publisher] = &flow{skipped: map[int]bool{}}
		}
		client, err := sdk.New(url, sdk.WithLogger(slog.New(slog.DiscardHandler)))
		if err == nil {
			err = t.subscribe(ctx, client, root, t.flows[i])
		}
		if err != nil {
			t.stopSubscribing()
			return nil, err
		}
		clients = append(clients, client)
	}
	var pacing context.Context
	pacing, t.stopPublishing = context.WithCancel(ctx)
	for i, client := range clients {
		t.publishing.Go(func() {
			topic := wsn.Topic(fmt.Sprint(root, "/publisher", i+1))
			for number := 0; t.publish(ctx, client, topic, tick{i, number, time.Now()}) && retry.Wait(pacing, pause) == nil; number++ {
				continue
			}
		})
	}
	return t, nil
}

func (t *Traffic) subscribe(ctx context.Context, client *sdk.Client, root string, flows []*flow) error {
	s, err := client.Subscribe(ctx, root+"/*", func(_ context.Context, m wsn.Message) error {
		var got tick
		if m.Payload.Decode(&got) == nil && !got.Sent.IsZero() && uint(got.Publisher) < uint(len(flows)) { // or somebody else has sent it
			t.count(flows[got.Publisher], got)
		}
		return nil
	})
	if err != nil {
		return err
	}
	t.subscriptions = append(t.subscriptions, s)
	return s.WaitConfirmed(ctx)
}

func (t *Traffic) publish(ctx context.Context, client *sdk.Client, topic wsn.Topic, payload tick) bool {
	m, err := sdk.Marshal(topic, payload)
	if err == nil {
		err = client.Publish(ctx, m)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failure = errors.Join(t.failure, err); err == nil {
		t.acknowledged[payload.Publisher]++
		t.tally.Acknowledged++
	}
	return err == nil
}

func (t *Traffic) count(f *flow, got tick) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case got.Number >= f.next:
		for ; f.next < got.Number; f.next++ {
			f.skipped[f.next] = true
		}
		f.next++
	case f.skipped[got.Number]:
		delete(f.skipped, got.Number)
		t.tally.Reordered++
	default:
		t.tally.Repeated++
		return
	}
	if t.tally.Delivered++; f.resumed.IsZero() && got.Sent.After(t.mark) {
		f.resumed = time.Now()
	}
}

// Tally returns the counts so far. Lost has only the messages that later ones have overtaken.
func (t *Traffic) Tally() Tally {
	t.mu.Lock()
	defer t.mu.Unlock()
	tally := t.tally
	t.each(func(_ int, f *flow) { tally.Lost += len(f.skipped) })
	return tally
}

func (t *Traffic) each(visit func(publisher int, f *flow)) {
	for _, flows := range t.flows {
		for publisher, f := range flows {
			visit(publisher, f)
		}
	}
}

// patience is how long the traffic may stand still.
const patience = time.Minute

// Flow waits until every subscriber has had a message from every publisher that
// was sent after this call, and returns when the last of those came.
func (t *Traffic) Flow(ctx context.Context) (at time.Time, err error) {
	t.mu.Lock()
	t.mark = time.Now()
	t.each(func(_ int, f *flow) { f.resumed = time.Time{} })
	t.mu.Unlock()
	waiting := t.await(ctx, func(_ int, f *flow) int {
		if f.resumed.After(at) {
			at = f.resumed
		} else if f.resumed.IsZero() {
			return 1
		}
		return 0
	})
	if waiting > 0 {
		return at, errors.Join(fmt.Errorf("messages do not flow between %d pairs of a publisher and a subscriber", waiting), t.Err())
	}
	return at, nil
}

// await returns the sum of missing over all flows, once that is 0 or has stopped falling.
func (t *Traffic) await(ctx context.Context, missing func(publisher int, f *flow) int) (sum int) {
	for last, progress := -1, time.Now(); ; last = sum {
		sum = 0
		t.mu.Lock()
		t.each(func(publisher int, f *flow) { sum += missing(publisher, f) })
		t.mu.Unlock()
		if sum != last {
			progress = time.Now()
		}
		if sum == 0 || time.Since(progress) > patience || retry.Wait(ctx, 5*time.Millisecond) != nil {
			return sum
		}
	}
}

// Err returns why publishers have given up, if any has.
func (t *Traffic) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failure
}

// Finish stops publishing, waits for what is on its way, and returns the last tally.
func (t *Traffic) Finish(ctx context.Context) (Tally, error) {
	t.stopPublishing()
	giveUp := time.AfterFunc(patience, t.stopSubscribing) // on a request that is never answered
	t.publishing.Wait()
	giveUp.Stop()
	missing := t.await(ctx, func(publisher int, f *flow) int { return max(0, t.acknowledged[publisher]-f.next) })
	t.stopSubscribing()
	err := t.Err()
	for _, s := range t.subscriptions {
		err = errors.Join(err, s.Wait())
	}
	tally := t.Tally()
	tally.Lost += missing
	return tally, err
}
