package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/belfry-mq/belfry/cmd/internal/bench"
	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// scaleRun is a case at one size.
type scaleRun struct {
	Size    int     `json:"size,omitempty"`
	Figures figures `json:"figures"`
	// Costs are for each item, or else should not depend on the size. Less is better.
	Costs figures `json:"costs,omitempty"`

	lab
	ports  *rig.Ports
	nodes  []*rig.Lone
	missed []string
}

// figures have their units in their names.
type figures map[string]float64

// set keeps four digits. It leaves out what a division by zero gave, which JSON cannot hold.
func (f figures) set(name string, value float64) {
	if !math.IsNaN(value) && !math.IsInf(value, 0) {
		f[name], _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 4, 64), 64)
	}
}

// atMost sets a figure that has a target.
func (r *scaleRun) atMost(name string, value, target float64) {
	if r.Figures.set(name, value); !(value <= target) {
		r.missed = append(r.missed, fmt.Sprintf("%s: at most %v", name, target))
	}
}

func (r *scaleRun) atLeast(name string, value, target float64) {
	if r.Figures.set(name, value); !(value >= target) {
		r.missed = append(r.missed, fmt.Sprintf("%s: at least %v", name, target))
	}
}

// start starts a node that lasts as long as the run.
func (r *scaleRun) start(ctx context.Context, flags ...string) (*rig.Lone, error) {
	n, err := rig.StartLone(ctx, r.binary, r.ports, flags...)
	if err == nil {
		r.nodes = append(r.nodes, n)
	}
	return n, err
}

func (r *scaleRun) close() (err error) {
	for _, n := range r.nodes {
		err = errors.Join(err, n.Close())
	}
	return err
}

// spell is how long to measure something that could go on for ever.
func (r *scaleRun) spell(full time.Duration) time.Duration {
	if r.quick {
		return full / 10
	}
	return full
}

// fullLoad is "belfry bench" with its defaults, on a topic. A lost or damaged message is an error.
func fullLoad(ctx context.Context, n *rig.Lone, topic wsn.Topic, length time.Duration) (*bench.Report, error) {
	broker, err := between(n.Node, n.Node)
	if err != nil {
		return nil, err
	}
	broker.Topic = topic
	report, err := bench.Run(ctx, bench.Config{
		Broker: broker, Duration: length, Warmup: min(length/5, time.Second), Drain: 30 * time.Second,
		Connections: 32, Size: 1024, Batch: 1, Consumers: 1, Progress: io.Discard,
	})
	if err != nil {
		return nil, err
	}
	return report, report.Flaw()
}

func rateAtFullLoad(ctx context.Context, n *rig.Lone, topic wsn.Topic, length time.Duration) (rate float64, messages int, err error) {
	report, err := fullLoad(ctx, n, topic, length)
	if err != nil {
		return 0, 0, err
	}
	return report.DeliveredPerSecond, int(report.Delivered), nil
}

// turns is how often to measure, for a median.
func (r *scaleRun) turns() int {
	if r.quick {
		return 1
	}
	return 5
}

// inTurns loads some nodes, and returns for each the medians of its rate and of its processor's microseconds for a message.
// The others are stopped meanwhile, so that each pays for its own work in the background.
func (r *scaleRun) inTurns(nodes []*rig.Lone, load func(*rig.Lone) (rate float64, messages int, err error)) (rates, cpu []float64, err error) {
	allRates, allCPU := make([][]float64, len(nodes)), make([][]float64, len(nodes))
	signalAll := func(signal os.Signal) {
		for _, n := range nodes {
			n.Signal(signal)
		}
	}
	defer signalAll(syscall.SIGCONT)
	for range r.turns() {
		for i, n := range nodes {
			signalAll(syscall.SIGSTOP)
			n.Signal(syscall.SIGCONT)
			var rate float64
			var messages int
			took, err := spend(n, func() (err error) {
				rate, messages, err = load(n)
				return err
			})
			if err != nil {
				return nil, nil, err
			}
			allRates[i], allCPU[i] = append(allRates[i], rate), append(allCPU[i], microsecondsEach(took.CPU, messages))
		}
	}
	for i := range nodes {
		rates, cpu = append(rates, median(allRates[i])), append(cpu, median(allCPU[i]))
	}
	return rates, cpu, nil
}

// spent is what something took. Its CPU is the node's in that time, and its memory that at the end.
type spent struct {
	rig.Usage
	elapsed time.Duration
}

func spend(n *rig.Lone, work func() error) (spent, error) {
	before, err := n.Usage()
	if err != nil {
		return spent{}, err
	}
	began := time.Now()
	if err := work(); err != nil {
		return spent{}, err
	}
	after, err := n.Usage()
	after.CPU -= before.CPU
	return spent{after, time.Since(began)}, err
}

// leaveAlone gives a node nothing to do for a while.
func leaveAlone(ctx context.Context, n *rig.Lone, length time.Duration) (spent, error) {
	return spend(n, func() error { return retry.Wait(ctx, length) })
}

func (s spent) percentOfCore() float64 { return 100 * s.CPU.Seconds() / s.elapsed.Seconds() }

func mebibytes(bytes int64) float64 { return float64(bytes) / (1 << 20) }

func microsecondsEach(d time.Duration, count int) float64 { return d.Seconds() * 1e6 / float64(count) }
