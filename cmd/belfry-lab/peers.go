package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/pde/plan/chart"
)

// slowSync is how long an ordinary disk takes.
const slowSync = 5 * time.Millisecond

// race has some brokers take the same load in turns.
type race struct {
	name    string
	load    load
	runners []runner
}

type runner struct {
	name  string
	start contender
}

// The numbers of publishers at which the chart has points.
var publisherCounts = []int{1, 8, 32, 128}

func publishersRace(publishers int) string { return "publishers_" + strconv.Itoa(publishers) }

func (s *brokers) races() (races []race) {
	usual, synced := s.jetStream(1, false), s.jetStream(1, true)
	for _, publishers := range publisherCounts {
		r := race{publishersRace(publishers), load{publishers: publishers, consumers: 1}, []runner{{"belfry", s.alone}, {"default", usual}, {"synced", synced}, {"slow_disk", s.slowDisk}}}
		if publishers == 32 {
			r.runners = append(r.runners, runner{"tls", s.secure})
		}
		races = append(races, r)
	}
	return append(races,
		race{"batched", load{publishers: 1, consumers: 1}, []runner{{"belfry", s.batching}, {"default", s.asyncJetStream}}},
		race{"fanout", load{publishers: 32, consumers: 20}, []runner{{"belfry", s.alone}, {"default", usual}}},
		race{"latency", load{publishers: 1, consumers: 1, rate: 100}, []runner{{"belfry", s.alone}, {"synced", synced}}},
		race{"replicated", load{publishers: 32, consumers: 1}, []runner{{"belfry", s.overlay(1, 1)}, {"synced", s.jetStream(3, true)}}},
		race{"clusters", load{publishers: 32, consumers: 1}, []runner{{"across", s.overlay(2, 3)}, {"within", s.overlay(2, 1)}}},
	)
}

// ratios divides a figure of one runner by that of another.
var ratios = []struct {
	key, race, of, to string
	figure            func(outcome) float64
}{
	{"vs_synced", publishersRace(32), "belfry", "synced", perSecond},
	{"vs_default", publishersRace(32), "belfry", "default", perSecond},
	{"batched", "batched", "belfry", "default", perSecond},
	{"fanout", "fanout", "belfry", "default", perSecond},
	{"replicated", "replicated", "belfry", "synced", perSecond},
	{"latency", "latency", "belfry", "synced", func(o outcome) float64 { return o.P50 }},
	{"latency_p99", "latency", "belfry", "synced", func(o outcome) float64 { return o.P99 }},
	{"tls", publishersRace(32), "tls", "belfry", perSecond},
	{"across_clusters", "clusters", "across", "within", perSecond},
}

func perSecond(o outcome) float64 { return o.PerSecond }

// standings has the medians, by race and runner.
type standings map[string]map[string]outcome

// comparison is one run of the experiment.
type comparison struct {
	only, runners []string
	rounds        int
	length        time.Duration
	chart         string
}

func peersCommand() (cmd *cobra.Command) {
	var m comparison
	cmd = command("peers", "Load Belfry and NATS JetStream in turns, and compare them", belfry, func(ctx context.Context, l lab) (any, error) {
		if l.quick {
			m.shorten(cmd.Flags().Changed)
		}
		return m.runAll(ctx, l)
	})
	cmd.Flags().StringSliceVar(&m.only, "only", nil, "the races to run, such as batched or publishers_32")
	cmd.Flags().StringSliceVar(&m.runners, "runners", nil, "those to run in each race, such as belfry alone for a profile")
	cmd.Flags().IntVar(&m.rounds, "rounds", 3, "how often each broker runs each race")
	cmd.Flags().DurationVar(&m.length, "duration", 5*time.Second, "how long the publishers send each time")
	cmd.Flags().StringVar(&m.chart, "chart", "", "`file` for an SVG chart of the rates by the number of publishers")
	return cmd
}

func (m *comparison) shorten(given func(flag string) bool) {
	if !given("only") {
		m.only = []string{publishersRace(32), "batched", "fanout", "latency", "replicated"}
	}
	if !given("rounds") {
		m.rounds = 1
	}
	if !given("duration") {
		m.length = time.Second
	}
}

func (m *comparison) runAll(ctx context.Context, l lab) (any, error) {
	s, err := buildBrokers(ctx, l)
	if err != nil {
		return nil, err
	}
	races := slices.DeleteFunc(s.races(), func(r race) bool { return m.only != nil && !slices.Contains(m.only, r.name) })
	if m.rounds < 1 || len(races) < len(m.only) || m.chart != "" && (m.only != nil || m.runners != nil) {
		return nil, errors.New("--rounds must be at least 1, --only must name races, and --chart needs all races and runners")
	}
	all := standings{}
	for _, r := range races {
		if all[r.name], err = m.run(ctx, r); err != nil {
			return nil, err
		}
	}
	if m.chart != "" {
		err = os.WriteFile(m.chart, all.chart(), 0o666) //nolint:gosec // It is for the docs.
	}
	return all.result(), err
}

func (m *comparison) run(ctx context.Context, r race) (map[string]outcome, error) {
	trials, middle := map[string][]outcome{}, map[string]outcome{}
	for range m.rounds {
		for _, runner := range r.runners {
			if m.runners != nil && !slices.Contains(m.runners, runner.name) {
				continue
			}
			o, err := runner.start.trial(ctx, r.load, m.length)
			if err != nil {
				return nil, fmt.Errorf("%s, %s: %w", r.name, runner.name, err)
			}
			progress("%-15s %-10s %+v", r.name, runner.name, o)
			trials[runner.name] = append(trials[runner.name], o)
			middle[runner.name] = medians(trials[runner.name])
		}
	}
	if len(middle) == 0 {
		return nil, fmt.Errorf("--runners names none of the race %s", r.name)
	}
	return middle, nil
}

func (s standings) result() map[string]any {
	result := map[string]any{"medians": s}
	for _, r := range ratios {
		if race := s[r.race]; r.figure(race[r.of]) > 0 && r.figure(race[r.to]) > 0 {
			result[r.key] = math.Round(100*r.figure(race[r.of])/r.figure(race[r.to])) / 100
		}
	}
	var slow []float64
	for _, publishers := range publisherCounts {
		if rate := s[publishersRace(publishers)]["slow_disk"].PerSecond; rate > 0 {
			slow = append(slow, rate)
		}
	}
	if len(slow) > 1 { // the least that more publishers have gained
		least := math.Inf(1)
		for i := range slow[1:] {
			least = min(least, slow[i+1]/slow[i])
		}
		result["slow_disk_growth"] = math.Round(100*least) / 100
	}
	return result
}

func (s standings) chart() []byte {
	c := chart.Chart{Title: "Messages of 1 KiB, one a request, end to end", XLabel: "publishers", YLabel: "thousands a second"}
	for _, publishers := range publisherCounts {
		c.X = append(c.X, float64(publishers))
	}
	for _, runner := range [][2]string{{"belfry", "Belfry"}, {"slow_disk", "5 ms a sync"}, {"default", "JS, default"}, {"synced", "JS, synced"}} {
		line := chart.Line{Name: runner[1]}
		for _, publishers := range publisherCounts {
			line.Y = append(line.Y, s[publishersRace(publishers)][runner[0]].PerSecond/1000)
		}
		c.Lines = append(c.Lines, line)
	}
	return chart.SVG(c)
}
