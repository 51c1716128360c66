// Package faults is the fault suite: seeded runs in which faults strike an overlay
// under load, after which it is healed and its promises are checked.
package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
)

// Program is what a suite's binary is built from.
const Program = "./cmd/internal/rig/faulty/node"

// runsPerOverlay saves starts, and has faults meet what earlier ones have left.
const runsPerOverlay = 10

// Suite says how to run schedules.
type Suite struct {
	Binary   string
	Clusters []rig.Cluster
	// Messages is how many each run has acknowledged before it ends, at least.
	Messages int
	// GoOn is how often it goes on after a failure, with a new overlay.
	GoOn int
	Logf func(format string, args ...any)
}

// Run runs the schedules in turn. Its error has a [*Failure] for each that has failed.
func (s Suite) Run(ctx context.Context, schedules []Schedule) (Report, error) {
	report, ports := Report{Faults: map[string]int{}}, rig.PortsFrom(0)
	var failures []error
	for report.played() < len(schedules) && len(failures) <= s.GoOn && ctx.Err() == nil {
		next := forOneOverlay(schedules[report.played():])
		o, err := startOverlay(ctx, s.Binary, s.Clusters, next[0].flags(), ports)
		if err != nil {
			return report, errors.Join(append(failures, err)...)
		}
		if failure := s.use(ctx, o, next, &report); failure != nil && ctx.Err() == nil {
			o.Kill()
			s.Logf("%v has FAILED: %v", failure.Schedule, failure.Err)
			failures, report.FailedSeeds = append(failures, failure), append(report.FailedSeeds, failure.Schedule.Seed)
		} else if err := o.Close(); err != nil {
			return report, err
		}
	}
	return report, errors.Join(append(failures, ctx.Err())...)
}

func forOneOverlay(schedules []Schedule) []Schedule {
	count := 1
	for count < min(len(schedules), runsPerOverlay) && slices.Equal(schedules[count].flags(), schedules[0].flags()) {
		count++
	}
	return schedules[:count]
}

// use runs schedules on one overlay, and then compares its replicas.
func (s Suite) use(ctx context.Context, o *overlay, schedules []Schedule, report *Report) *Failure {
	var r *run
	for _, schedule := range schedules {
		began := time.Now()
		r = &run{overlay: o, schedule: schedule}
		tally, err := r.play(ctx, s.Messages)
		if report.add(r, tally); err != nil {
			return r.failure(err)
		}
		s.Logf("%v: %d acknowledged in %.1f s", schedule, tally.Acknowledged, time.Since(began).Seconds())
	}
	began := time.Now()
	compared, err := o.compareReplicas(ctx)
	if report.Compared += compared; err != nil {
		return r.failure(fmt.Errorf("after the seeds from %d on: %w", schedules[0].Seed, err))
	}
	s.Logf("%d replicas agree, compared in %.1f s", compared, time.Since(began).Seconds())
	return nil
}
