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
	"syscall"
	"time"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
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
	if err != nil {
		return err
	}
	rates, cpu, err := r.inTurns([]*rig.Lone{few, many}, func(n *rig.Lone) (float64, int, error) {
		return rateAtFullLoad(ctx, n, "site0/camera0/load", r.spell(5*time.Second))
	})
	if err != nil {
		return err
	}
	r.Figures.set("published_per_s", rates[1])
	r.atLeast("publishing_vs_ten", rates[1]/rates[0], 0.8)
	r.Figures.set("publishing_cpu_vs_ten", cpu[1]/cpu[0])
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
		sdk.NewConsumer(func(_ context.Context, m wsn.Message) error {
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
	return forEach(ctx, count, func(ctx context.Context, number int) error {
		expression, _ := watched(number)
		return subscribeAt(ctx, n, expression, w.URL+"/"+strconv.Itoa(number))
	})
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
