package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// watched returns the expression of a subscription, and a topic that no other selects.
// Each has a camera to itself, so that they share as little as they can.
func watched(number int) (expression string, topic wsn.Topic) {
	kinds := [2]string{"site%d/camera%d/motion", "site%d/camera%d/motion"}
	if number%10 == 9 {
		kinds = wildcardKinds[number/10%len(wildcardKinds)]
	}
	return fmt.Sprintf(kinds[0], number/100, number%100), wsn.Topic(fmt.Sprintf(kinds[1], number/100, number%100))
}

var wildcardKinds = [][2]string{
	{"site%d/camera%d//.", "site%d/camera%d/lens/dirty"},
	{"site%d/camera%d/*", "site%d/camera%d/tamper"},
	{"site%d/*/alarm%d", "site%d/gate/alarm%d"},
	{"site%d//fault%d", "site%d/gate/motor/fault%d"},
}

// scaleSubscriptions gives a node push subscriptions, restarts it, and compares it with one that has ten.
func scaleSubscriptions(ctx context.Context, r *scaleRun) error {
	w := newWatchers()
	defer w.Close()
	many, err := r.start(ctx, "--max-subscriptions", strconv.Itoa(r.Size+1)) // and the load generator's
	if err != nil {
		return err
	}
	making, err := spend(many, func() error { return w.subscribe(ctx, many, r.Size) })
	if err != nil {
		return err
	}
	r.Figures.set("subscribed_per_s", float64(r.Size)/making.elapsed.Seconds())
	r.Costs.set("subscribe_us", microsecondsEach(making.elapsed, r.Size))
	r.Costs.set("subscribe_cpu_us", microsecondsEach(making.CPU, r.Size))

	if err := many.Restart(ctx, syscall.SIGKILL); err != nil {
		return err
	}
	r.atMost("restart_s", seconds(many.ReadyAfter), 15)
	r.Costs.set("restart_us", microsecondsEach(many.ReadyAfter, r.Size))
	if err := errors.Join(w.check(ctx, many, r.Size), timeAnswers(ctx, r, many), compareWithTen(ctx, r, many, w)); err != nil {
		return err
	}
	idle, err := leaveAlone(ctx, many, r.spell(15*time.Second))
	peak := max(making.Peak, idle.Peak)
	r.Figures.set("idle_cpu_percent", idle.percentOfCore())
	r.atMost("peak_mib", mebibytes(peak), 1024)
	r.Costs.set("peak_bytes", float64(peak)/float64(r.Size))
	return err
}

// compareWithTen has two nodes publish in turns, to a topic that one subscription selects.
func compareWithTen(ctx context.Context, r *scaleRun, many *rig.Lone, w *watchers) error {
	few, err := r.start(ctx)
	if err == nil {
		err = w.subscribe(ctx, few, 10)
	}
	turns := 10
	if r.quick {
		turns = 2
	}
	rates, cpu := map[*rig.Lone][]float64{}, map[*rig.Lone][]float64{}
	for turn := 0; turn < turns && err == nil; turn++ {
		n, messages := []*rig.Lone{few, many}[turn%2], 0
		var load spent
		load, err = spend(n, func() error {
			report, err := fullLoad(ctx, n, "site0/camera0/load", r.spell(5*time.Second))
			if err == nil {
				rates[n], messages = append(rates[n], report.DeliveredPerSecond), int(report.Delivered)
			}
			return err
		})
		cpu[n] = append(cpu[n], microsecondsEach(load.CPU, messages))
	}
	if err != nil {
		return err
	}
	r.Figures.set("published_per_s", median(rates[many]))
	r.atLeast("publishing_vs_ten", median(rates[many])/median(rates[few]), 0.8)
	r.Figures.set("publishing_cpu_vs_ten", median(cpu[many])/median(cpu[few]))
	return nil
}

// timeAnswers asks what an operator would.
func timeAnswers(ctx context.Context, r *scaleRun, n *rig.Lone) error {
	for name, path := range map[string]string{"metrics_ms": "/metrics", "status_ms": "/api/v1/status", "first_page_ms": "/api/v1/subscriptions"} {
		began := time.Now()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.URL+path, nil)
		if err == nil {
			err = expectOK(http.DefaultClient.Do(request))
		}
		if err != nil {
			return err
		}
		r.Figures.set(name, 1000*time.Since(began).Seconds())
	}
	return nil
}

func expectOK(response *http.Response, err error) error {
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s: %.2000s", response.Request.URL, response.Status, body)
	}
	return err
}

// watchers is the consumers of all subscriptions. Each has its number for a path.
type watchers struct {
	*httptest.Server
	deliveries chan delivery
}

type delivery struct {
	path  string
	topic wsn.Topic
}

func newWatchers() *watchers {
	w := &watchers{deliveries: make(chan delivery)}
	w.Server = httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		sdk.NewConsumer(func(ctx context.Context, m wsn.Message) error {
			select {
			case w.deliveries <- delivery{strings.TrimPrefix(r.URL.Path, "/"), m.Topic}:
				return nil
			case <-time.After(time.Second):
				return errors.New("no message is expected")
			}
		}).ServeHTTP(reply, r)
	}))
	return w
}

// subscribe makes count subscriptions that last a day, with a Subscribe request for each.
func (w *watchers) subscribe(ctx context.Context, n *rig.Lone, count int) error {
	const connections = 64
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections}}
	defer client.CloseIdleConnections()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var taken atomic.Int64
	var running sync.WaitGroup
	for range connections {
		running.Go(func() {
			for number := int(taken.Add(1)); number <= count && ctx.Err() == nil; number = int(taken.Add(1)) {
				request, err := w.request(ctx, n, number-1)
				if err == nil {
					err = expectOK(client.Do(request))
				}
				if err != nil {
					fail(err)
				}
			}
		})
	}
	running.Wait()
	return context.Cause(ctx)
}

func (w *watchers) request(ctx context.Context, n *rig.Lone, number int) (*http.Request, error) {
	text, _ := watched(number)
	expression, err := topics.ParseText(text)
	if err != nil {
		return nil, err
	}
	body := &soap.Subscribe{
		Consumer: wsn.Endpoint{Address: w.URL + "/" + strconv.Itoa(number)}, Topics: []topics.Expression{expression},
		Termination: soap.Termination{At: time.Now().Add(24 * time.Hour)},
	}
	envelope := &soap.Envelope{Version: soap.V11, Header: soap.Header{Action: soap.Action(body)}, Body: body}
	return envelope.NewRequest(ctx, n.URL+"/wsn/NotificationBroker")
}

// check sees that a node has all its subscriptions, and that a sample of each kind gets its messages.
func (w *watchers) check(ctx context.Context, n *rig.Lone, count int) error {
	if has, err := n.Metric(ctx, "subscriptions"); err != nil || int(has) != count {
		return errors.Join(err, fmt.Errorf("the node has %.0f subscriptions of %d", has, count))
	}
	client, err := rig.NewClient(n.URL)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for number := 0; number < count; number += count/1000*10 + 11 { // a step that meets every last digit
		_, topic := watched(number)
		if err := client.Publish(ctx, sdk.Text(topic, "seen")); err != nil {
			return err
		}
		select {
		case got := <-w.deliveries:
			if got != (delivery{strconv.Itoa(number), topic}) {
				return fmt.Errorf("subscription %s got %s, when %d was to get %s", got.path, got.topic, number, topic)
			}
		case <-ctx.Done():
			return fmt.Errorf("subscription %d did not get %s: %w", number, topic, ctx.Err())
		}
	}
	return nil
}
