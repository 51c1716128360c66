package main

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// fifth is a part of a long run. Its sizes are means, since both rise and fall in waves.
type fifth struct {
	perSecond, residentMiB, diskMiB, cpuMicroseconds float64
}

// scaleEndurance keeps a node at full load, and compares the last fifth of the time with the second. Its size is in milliseconds.
func scaleEndurance(ctx context.Context, r *scaleRun) error {
	n, err := r.start(ctx)
	if err != nil {
		return err
	}
	length := time.Duration(r.Size) * time.Millisecond
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error {
		_, err := fullLoad(ctx, n, "endurance", length)
		return err
	})
	var fifths [5]fifth
	running.Go(func() (err error) {
		began := time.Now()
		for i := 0; i < len(fifths) && err == nil; i++ {
			fifths[i], err = watchFifth(ctx, n, time.Until(began.Add(length*time.Duration(i+1)/5)))
			if !r.quick {
				progress("  %+.0f", fifths[i])
			}
		}
		return err
	})
	if err := running.Wait(); err != nil {
		return err
	}
	second, last := fifths[1], fifths[4]
	r.Figures.set("delivered_per_s", last.perSecond)
	r.Figures.set("resident_mib", last.residentMiB)
	r.Figures.set("disk_mib", last.diskMiB)
	r.atLeast("rate_vs_second", last.perSecond/second.perSecond, 0.9)
	r.atMost("resident_vs_second", last.residentMiB/second.residentMiB, 1.1)
	r.atMost("disk_vs_second", last.diskMiB/second.diskMiB, 1.1)
	r.Figures.set("cpu_vs_second", last.cpuMicroseconds/second.cpuMicroseconds)
	r.Costs.set("message_cpu_us", last.cpuMicroseconds)
	return nil
}

func watchFifth(ctx context.Context, n *rig.Lone, length time.Duration) (f fifth, err error) {
	const samples, counter = 50, "messages_delivered_total"
	before, err := n.Metric(ctx, counter)
	if err != nil {
		return f, err
	}
	began := time.Now()
	took, err := spend(n, func() error {
		for i := range time.Duration(samples) {
			usage, err := n.Usage()
			if err != nil {
				return err
			}
			f.residentMiB += mebibytes(usage.Resident) / samples
			f.diskMiB += mebibytes(rig.FolderBytes(n.Data)) / samples
			if err := retry.Wait(ctx, time.Until(began.Add(length*(i+1)/samples))); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return f, err
	}
	after, err := n.Metric(ctx, counter)
	f.perSecond, f.cpuMicroseconds = (after-before)/took.elapsed.Seconds(), microsecondsEach(took.CPU, int(after-before))
	return f, err
}
