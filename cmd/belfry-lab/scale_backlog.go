package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// scaleBacklog pushes some small messages as they come, then lets many wait, restarts the node, and pushes those.
func scaleBacklog(ctx context.Context, r *scaleRun) error {
	n, err := r.start(ctx, noEviction...)
	if err != nil {
		return err
	}
	b := &backlog{textBytes: 160} // and 42 of tags
	if b.client, err = rig.NewClient(n.URL); err != nil {
		return err
	}
	consumer, arrival := b.consumer(ctx)
	defer consumer.Close()
	subscription, err := subscriptionAt(ctx, n, "backlog", consumer.URL)
	if err != nil {
		return err
	}
	live, err := spend(n, func() error {
		if err := b.fill(ctx, r.Size/20); err != nil {
			return err
		}
		return arrival()
	})
	if err != nil {
		return err
	}
	liveRate := float64(b.count) / live.elapsed.Seconds()
	if _, err := call[soap.Body](ctx, subscription, &soap.PauseSubscription{}); err != nil {
		return err
	} else if err := fillAndRestart(ctx, r, n, b); err != nil {
		return err
	}
	draining, err := spend(n, func() error {
		if _, err := call[soap.Body](ctx, subscription, &soap.ResumeSubscription{}); err != nil {
			return err
		}
		return arrival()
	})
	if err != nil {
		return err
	}
	rate := float64(r.Size) / draining.elapsed.Seconds()
	r.Figures.set("drained_per_s", rate)
	r.atLeast("drained_vs_live", rate/liveRate, 1)
	r.atMost("draining_peak_mib", mebibytes(draining.Peak), 512)
	r.Costs.set("drain_us", microsecondsEach(draining.elapsed, r.Size))
	r.Costs.set("drain_cpu_us", microsecondsEach(draining.CPU, r.Size))
	return nil
}

func fillAndRestart(ctx context.Context, r *scaleRun, n *rig.Lone, b *backlog) error {
	// Before each restart comes a hundredth, so that the node has been busy.
	step, restarts := r.Size/100, min(r.turns(), 3)
	first := r.Size - 2*restarts*step
	filling, err := spend(n, func() error { return b.fill(ctx, first) })
	if err != nil {
		return err
	}
	r.Figures.set("filled_per_s", float64(first)/filling.elapsed.Seconds())
	r.Costs.set("fill_cpu_us", microsecondsEach(filling.CPU, first))
	peak := filling.Peak
	for name, signal := range map[string]os.Signal{"restart_after_kill_s": syscall.SIGKILL, "restart_s": syscall.SIGTERM} {
		var times []float64
		for range restarts {
			more, err := spend(n, func() error { return b.fill(ctx, step) })
			if err == nil {
				err = n.Restart(ctx, signal)
			}
			if err != nil {
				return err
			}
			peak, times = max(peak, more.Peak), append(times, seconds(n.ReadyAfter))
		}
		r.Costs.set(name, median(times))
	}
	r.atMost("filling_peak_mib", mebibytes(peak), 512)
	r.Costs.set("disk_bytes", float64(rig.FolderBytes(n.Data))/float64(r.Size))
	return nil
}

// consumer takes pushes. Its arrival waits for all that were published, whole and in their turn.
func (b *backlog) consumer(ctx context.Context) (_ *httptest.Server, arrival func() error) {
	var taken, damaged atomic.Int64
	server := httptest.NewServer(sdk.NewConsumer(func(_ context.Context, m wsn.Message) error {
		if !slices.Equal(m.Payload.XML, b.message(int(taken.Load())).Payload.XML) {
			damaged.Add(1)
		}
		taken.Add(1)
		return nil
	}))
	return server, func() error {
		err := awaitCount(ctx, "deliveries", b.count, func() (int, error) { return int(taken.Load()), nil })
		if damaged.Load() > 0 {
			return fmt.Errorf("%d messages have not come whole and in their turn", damaged.Load())
		}
		return err
	}
}
