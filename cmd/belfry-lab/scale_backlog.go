package main

import (
	"context"
	"fmt"
	"os"
	"syscall"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
)

// scaleBacklog fills one mailbox with small messages, restarts the node, and drains it.
func scaleBacklog(ctx context.Context, r *scaleRun) error {
	n, err := r.start(ctx, noEviction...)
	if err != nil {
		return err
	}
	const textBytes = 160 // and 42 of tags
	b, err := newBacklog(ctx, n.URL, textBytes)
	if err != nil {
		return err
	}
	// Before each restart comes a hundredth, so that the node has been busy.
	step, restarts := r.Size/100, min(r.turns(), 3)
	filling, err := spend(n, func() error { return b.fill(ctx, r.Size-2*restarts*step) })
	if err != nil {
		return err
	}
	r.Figures.set("filled_per_s", float64(b.count)/filling.elapsed.Seconds())
	r.Costs.set("fill_cpu_us", microsecondsEach(filling.CPU, b.count))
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

	draining, err := spend(n, func() error {
		if damaged := b.drain(ctx); damaged > 0 {
			return fmt.Errorf("%d messages have not come back whole and in their turn", damaged)
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.atMost("draining_peak_mib", mebibytes(draining.Peak), 512)
	r.Figures.set("drained_per_s", float64(r.Size)/draining.elapsed.Seconds())
	r.Costs.set("drain_us", microsecondsEach(draining.elapsed, r.Size))
	r.Costs.set("drain_cpu_us", microsecondsEach(draining.CPU, r.Size))
	return nil
}
