package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/wsn/retry"
)

// Report is the result of a run. Rates and latencies are of the time that was
// counted; the other numbers are of the whole run.
type Report struct {
	Seconds            float64 `json:"seconds"`
	PublishedPerSecond float64 `json:"published_per_second"`
	DeliveredPerSecond float64 `json:"delivered_per_second"`
	// OverallPerSecond is all deliveries over the time until the last, so a backlog that is left counts against it.
	OverallPerSecond float64 `json:"overall_per_second"`
	PublishLatency   Latency `json:"publish_latency_ms"`
	DeliveryLatency  Latency `json:"delivery_latency_ms"`

	Acknowledged int64 `json:"acknowledged"`
	Refused      int64 `json:"refused"`
	Unknown      int64 `json:"unknown"`
	Delivered    int64 `json:"delivered"`
	Lost         int64 `json:"lost"`
	Repeated     int64 `json:"repeated"`
	Reordered    int64 `json:"reordered"`
	Corrupt      int64 `json:"corrupt"`

	FirstError string `json:"first_error,omitempty"`
}

// Latency is percentiles in milliseconds, each at most 1% too high.
type Latency struct {
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p999"`
	Max  float64 `json:"max"`
}

func (r *run) report(counted time.Duration) *Report {
	rate := func(count *atomic.Int64, over time.Duration) float64 {
		return math.Round(10*float64(count.Load())/max(over, time.Millisecond).Seconds()) / 10
	}
	report := &Report{
		Seconds: counted.Seconds(), PublishedPerSecond: rate(&r.publishLatency.count, counted), DeliveredPerSecond: rate(&r.deliveryLatency.count, counted),
		OverallPerSecond: rate(&r.delivered, time.Duration(r.lastArrival.Load())),
		PublishLatency:   r.publishLatency.summary(), DeliveryLatency: r.deliveryLatency.summary(),
		Acknowledged: r.acknowledged.Load(), Refused: r.refused.Load(), Unknown: r.unknown.Load(), Delivered: r.delivered.Load(),
		Lost: r.missing(), Repeated: r.repeated.Load(), Reordered: r.reordered.Load(), Corrupt: r.corrupt.Load(),
	}
	if err := r.firstError.Load(); err != nil {
		report.FirstError = (*err).Error()
	}
	return report
}

// Err says why the broker has failed the run, if it has. Repeats and disorder
// are no failure, since the standard allows them.
func (r *Report) Err() error {
	switch {
	case r.Acknowledged == 0:
		return errors.New("the broker accepted no message")
	case r.Delivered == 0 && r.Corrupt == 0:
		return errors.New("no message arrived: can the broker reach the consumer? See --listen and --consumer-url")
	case r.Lost > 0 || r.Corrupt > 0:
		return fmt.Errorf("%d acknowledged messages were lost, and %d arrived damaged", r.Lost, r.Corrupt)
	}
	return nil
}

// Flaw is Err for a run in which nothing was made to fail, and so nothing may be refused, repeated or out of order.
func (r *Report) Flaw() error {
	if r.Refused+r.Unknown+r.Repeated+r.Reordered > 0 {
		return fmt.Errorf("%d refused, %d unknown, %d repeated, %d reordered: %s", r.Refused, r.Unknown, r.Repeated, r.Reordered, r.FirstError)
	}
	return r.Err()
}

// String writes the report for people.
func (r *Report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "delivered  %9.0f/s   %s\n", r.DeliveredPerSecond, r.DeliveryLatency)
	fmt.Fprintf(&text, "published  %9.0f/s   %s\n", r.PublishedPerSecond, r.PublishLatency)
	fmt.Fprintf(&text, "counted for %.1f s\n", r.Seconds)
	fmt.Fprintf(&text, "sent:     %d acknowledged, %d refused, %d unknown\n", r.Acknowledged, r.Refused, r.Unknown)
	fmt.Fprintf(&text, "received: %d delivered, %d lost, %d repeated, %d reordered, %d corrupt\n", r.Delivered, r.Lost, r.Repeated, r.Reordered, r.Corrupt)
	if r.FirstError != "" {
		fmt.Fprintf(&text, "first error: %q\n", r.FirstError)
	}
	return text.String()
}

// String writes the percentiles on one line.
func (l Latency) String() string {
	return fmt.Sprintf("p50 %.2f  p90 %.2f  p99 %.2f  p99.9 %.2f  max %.2f ms", l.P50, l.P90, l.P99, l.P999, l.Max)
}

// showProgress writes a line each second: over the last one, on a terminal.
func (r *run) showProgress() (stop func()) {
	end, last := "\n", ""
	if file, ok := r.Progress.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
			end, last = "\x1b[K\r", "\x1b[K"
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var showing sync.WaitGroup
	showing.Go(func() {
		defer fmt.Fprint(r.Progress, last)
		var published, delivered int64
		for before := r.now(); retry.Wait(ctx, time.Second) == nil; {
			now, p, d := r.now(), r.acknowledged.Load(), r.delivered.Load()
			seconds := (now - before).Seconds()
			fmt.Fprintf(r.Progress, "%4.0f s  published %6.0f/s  delivered %6.0f/s  on the way %d  failed %d%s", now.Seconds(),
				float64(p-published)/seconds, float64(d-delivered)/seconds, max(0, p*int64(r.Consumers)-d), r.refused.Load()+r.unknown.Load(), end)
			before, published, delivered = now, p, d
		}
	})
	return func() { cancel(); showing.Wait() }
}
