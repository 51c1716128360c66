package main

import (
	"cmp"
	"context"
	"io"
	"math"
	"syscall"
	"time"

	"github.com/belfry-mq/belfry/cmd/internal/bench"
)

// load is what both sides of a race are given. A payload has 1 KiB.
type load struct {
	publishers, consumers int
	// rate is 0 for as many as the broker takes.
	rate float64
}

// outcome is what one broker has made of a load.
type outcome struct {
	// PerSecond counts checked deliveries, from the first message sent to the last one received.
	PerSecond float64 `json:"per_second"`
	// The latencies run from sending to arrival.
	P50 float64 `json:"p50_ms"`
	P99 float64 `json:"p99_ms"`
	// These are the processor time of a delivery, start-up included: in the broker's processes, and in the clients.
	BrokerMicroseconds float64 `json:"broker_us"`
	ClientMicroseconds float64 `json:"client_us"`
}

func (c contender) trial(ctx context.Context, l load, length time.Duration) (outcome, error) {
	brokerBefore, clientBefore := processorTime(syscall.RUSAGE_CHILDREN), processorTime(syscall.RUSAGE_SELF)
	broker, stop, err := c(ctx)
	if stop == nil {
		return outcome{}, err
	}
	var r *bench.Report
	var warmup time.Duration
	if l.rate > 0 { // for enough samples, none of them from a broker that has only just started
		warmup, length = length/5, 2*length
	}
	if err == nil {
		r, err = bench.Run(ctx, bench.Config{
			Broker: broker, Connections: l.publishers, Consumers: l.consumers, Rate: l.rate,
			Size: 1024, Batch: 1, Warmup: warmup, Duration: length, Drain: 30 * time.Second, Progress: io.Discard,
		})
	}
	if err = cmp.Or(err, stop(), ctx.Err()); err != nil {
		return outcome{}, err
	}
	each := func(d time.Duration) float64 {
		return math.Round(10*float64(d.Microseconds())/float64(r.Delivered)) / 10
	}
	return outcome{
		r.OverallPerSecond, r.DeliveryLatency.P50, r.DeliveryLatency.P99,
		each(processorTime(syscall.RUSAGE_CHILDREN) - brokerBefore), each(processorTime(syscall.RUSAGE_SELF) - clientBefore),
	}, r.Flaw()
}

// processorTime counts a child only once it has ended.
func processorTime(who int) time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(who, &usage) // it fails only for a wrong who
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// medians takes that of each figure by itself.
func medians(trials []outcome) outcome {
	of := func(figure func(outcome) float64) float64 {
		var values []float64
		for _, o := range trials {
			values = append(values, figure(o))
		}
		return median(values)
	}
	return outcome{
		of(func(o outcome) float64 { return o.PerSecond }), of(func(o outcome) float64 { return o.P50 }), of(func(o outcome) float64 { return o.P99 }),
		of(func(o outcome) float64 { return o.BrokerMicroseconds }), of(func(o outcome) float64 { return o.ClientMicroseconds }),
	}
}
