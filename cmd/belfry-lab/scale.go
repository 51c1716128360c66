package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
)

// scaleCase is one thing that a lone node must bear much of.
type scaleCase struct {
	name string
	// size and quickSize count its items. A case that has none is run once.
	size, quickSize int
	// measure fills in the figures. It fails if a promise is broken, but not for a poor figure.
	measure func(context.Context, *scaleRun) error
}

var scaleCases = []scaleCase{
	{"idle", 0, 0, scaleIdle},
	{"subscriptions", 1_000_000, 5_000, scaleSubscriptions},
	{"filters", 100_000, 2_000, scaleFilters},
	{"backlog", 10_000_000, 20_000, scaleBacklog},
	{"polls", 10_000, 500, scalePolls},
	{"dead", 1_000, 30, scaleDead},
	{"endurance", 600_000, 2_000, scaleEndurance},
}

// mostGrowth is the target for each cost per item, from a tenth of a case's size to all of it.
const mostGrowth = 1.5

type scaleResult struct {
	Full   *scaleRun `json:"full"`
	Tenth  *scaleRun `json:"tenth,omitempty"`
	Growth figures   `json:"growth,omitempty"`
	// Missed names the targets that were not reached at the full size.
	Missed []string `json:"missed"`
}

func scaleCommand() *cobra.Command {
	var only, names []string
	var shrink int
	for _, c := range scaleCases {
		names = append(names, c.name)
	}
	cmd := command("scale", "Give a lone node much of each thing, and a tenth as much, and compare the costs", belfry,
		func(ctx context.Context, l lab) (any, error) {
			if shrink < 1 || slices.ContainsFunc(only, func(name string) bool { return !slices.Contains(names, name) }) {
				return nil, fmt.Errorf("--shrink must be at least 1, and the cases are %s", strings.Join(names, ", "))
			}
			return scale(ctx, l, only, shrink)
		})
	cmd.Flags().StringSliceVar(&only, "only", names, "the cases to run")
	cmd.Flags().IntVar(&shrink, "shrink", 1, "divide the sizes by this")
	return cmd
}

func scale(ctx context.Context, l lab, only []string, shrink int) (results map[string]*scaleResult, failures error) {
	results = map[string]*scaleResult{}
	ports := rig.PortsFrom(0)
	for _, c := range scaleCases {
		if !slices.Contains(only, c.name) || ctx.Err() != nil {
			continue
		}
		size, result := c.size, new(scaleResult)
		if l.quick {
			size = c.quickSize
		}
		run := func(size int) *scaleRun {
			r := &scaleRun{lab: l, ports: ports, Size: size, Figures: figures{}, Costs: figures{}}
			progress("%s, size %d", c.name, size)
			began := time.Now()
			if err := errors.Join(c.measure(ctx, r), r.close()); err != nil {
				r.missed = append(r.missed, "the case has failed")
				failures = errors.Join(failures, fmt.Errorf("%s, size %d: %w", c.name, size, err))
			}
			progress("  %.0f s: %v, and for each item %v", time.Since(began).Seconds(), r.Figures, r.Costs)
			return r
		}
		if size > 0 {
			size = max(size/shrink, 10)
			result.Tenth = run(size / 10)
		}
		result.Full = run(size)
		result.judge()
		results[c.name] = result
	}
	return results, errors.Join(failures, ctx.Err())
}

func (r *scaleResult) judge() {
	r.Missed, r.Growth = append([]string{}, r.Full.missed...), figures{}
	for name, cost := range r.Full.Costs {
		if r.Tenth == nil || r.Tenth.Costs[name] <= 0 { // too small to measure
			continue
		}
		if r.Growth.set(name, cost/r.Tenth.Costs[name]); r.Growth[name] > mostGrowth {
			r.Missed = append(r.Missed, fmt.Sprintf("growth of %s: at most %v", name, mostGrowth))
		}
	}
	slices.Sort(r.Missed)
}
