package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/belfry-mq/belfry/broker/priority"
	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/pde/plan"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// A consumer's times are exponential, with this mean.
const meanWork = 40 * time.Millisecond

var classMix = [classCount]float64{0.15, 0.2, 0.35, 0.3}

type planResult struct {
	// MaxError is the most by which a class's predicted mean delay is off, as a share of the measured one.
	MaxError float64  `json:"max_error"`
	Levels   []*level `json:"levels"`
}

// level is a load, and the consumers that are under it. They are many, each with a mailbox
// and a stream of its own, since near full load a mean needs some 100,000 messages.
type level struct {
	Load     float64   `json:"load"`
	Messages int       `json:"messages"`
	Measured []float64 `json:"measured_s"`
	Planned  []float64 `json:"planned_s"`

	first, consumers int
}

func planCommand() *cobra.Command {
	return command("plan", "Compare the planner's mean delays with a real broker's, at three loads", belfry, runPlan)
}

func runPlan(ctx context.Context, l lab) (any, error) {
	warmUp, watch, watches, tail := 20*time.Second, 50*time.Second, 3, 10*time.Second
	if l.quick {
		warmUp, watch, watches, tail = 8*time.Second, 20*time.Second, 1, 4*time.Second
	}
	levels := []*level{{Load: 0.3, consumers: 30}, {Load: 0.6, consumers: 30}, {Load: 0.85, consumers: 90}}
	all, until, consumers := new(events), warmUp+watch*time.Duration(watches), 0
	for _, lv := range levels {
		lv.first, consumers = consumers, consumers+lv.consumers
		lv.draw(all, until+tail)
	}
	r, err := rig.Start(ctx, l.binary, 1, rig.PortsFrom(0))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if err := prioritise(ctx, r, byUrgency); err != nil {
		return nil, err
	}
	ids, stop, err := all.subscribe(ctx, r.Nodes[0], consumers, sdk.WithMaxBatch(1))
	if err != nil {
		return nil, err
	}
	loads := make([][]priority.Load, len(ids))
	running, during := errgroup.WithContext(ctx)
	running.Go(func() error { return all.publish(during, r.Nodes[0]) })
	for i, id := range ids {
		loads[i] = make([]priority.Load, watches)
		running.Go(func() error { return watchLoad(during, r.Nodes[0], id, warmUp, watch, loads[i]) })
	}
	err = running.Wait()
	if stop(); err != nil {
		return nil, err
	}
	result := planResult{Levels: levels}
	for _, lv := range levels {
		lv.measure(all.list, warmUp, until, until+tail)
		if err := lv.predict(ctx, l.binary, r.Dir, loads[lv.first:][:lv.consumers]); err != nil {
			return nil, err
		}
		for class, measured := range lv.Measured {
			result.MaxError = max(result.MaxError, math.Abs(lv.Planned[class]/measured-1))
		}
	}
	return result, nil
}

func (lv *level) draw(all *events, length time.Duration) {
	rates := classMix
	for class := range rates {
		rates[class] *= lv.Load / meanWork.Seconds()
	}
	for consumer := range lv.consumers {
		all.add(lv.first+consumer, rates, length, func(chance *rand.Rand) time.Duration { return time.Duration(chance.ExpFloat64() * float64(meanWork)) })
	}
}

// watchLoad asks the broker what "belfry plan broker --url" would.
func watchLoad(ctx context.Context, n *rig.Node, id string, after, each time.Duration, loads []priority.Load) error {
	err := retry.Wait(ctx, after)
	for i := 0; i < len(loads) && err == nil; i++ {
		err = rest.Call(ctx, http.MethodGet, fmt.Sprint(n.URL, "/api/v1/subscriptions/", id, "/load?for=", each), nil, &loads[i])
	}
	return err
}

// measure takes the mean delays of what was published in a period. The odd event that was never answered counts until the end.
func (lv *level) measure(list []event, from, until, end time.Duration) {
	var counts, delays [classCount]float64
	for _, e := range list {
		if e.consumer >= lv.first && e.consumer < lv.first+lv.consumers && e.published >= from && e.published < until {
			counts[e.class]++
			delays[e.class] += (cmp.Or(e.answered, end) - e.published).Seconds()
		}
	}
	for class, count := range counts {
		lv.Measured, lv.Messages = append(lv.Measured, delays[class]/count), lv.Messages+int(count)
	}
}

// predict gives the planner the rates and the times that the broker has seen, of all the level's consumers.
func (lv *level) predict(ctx context.Context, binary, dir string, loads [][]priority.Load) error {
	var arrived [classCount]float64
	var watched, transit float64
	var times []byte
	for _, load := range slices.Concat(loads...) {
		watched, transit = watched+load.Seconds, transit+load.Seconds*load.TransitSeconds
		for class, count := range load.Arrived {
			arrived[class] += float64(count)
		}
		for _, push := range load.Pushes {
			times = fmt.Appendln(times, push.Seconds)
		}
	}
	var rates []string
	for _, count := range arrived {
		rates = append(rates, fmt.Sprint(count/watched))
	}
	file := filepath.Join(dir, "times")
	if err := os.WriteFile(file, times, 0o600); err != nil {
		return err
	}
	planner := exec.CommandContext(ctx, binary, "plan", "broker", "--arrival", strings.Join(rates, ","), "--times", file,
		"--transit", fmt.Sprint(transit/watched), "--messages", "1000000", "--json")
	planner.Stderr = os.Stderr
	answer, err := planner.Output()
	if err != nil {
		return err
	}
	var report plan.Report
	if err := json.Unmarshal(answer, &report); err != nil {
		return err
	}
	for class, mean := range report.DelayMean {
		if mean == nil {
			return fmt.Errorf("at a load of %v the planner has the backlog of %s growing", lv.Load, report.Classes[class])
		}
		lv.Planned = append(lv.Planned, *mean)
	}
	return nil
}
