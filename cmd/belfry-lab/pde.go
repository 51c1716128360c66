package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/pde"
	"github.com/belfry-mq/belfry/pde/sched"
)

type pdeResult struct {
	// The first timing is of traffic in which some events are much commoner than others
	// (Zipf, s = 1.1). In the Scattered none is, so nearly every probe waits for memory.
	timing
	Scattered timing `json:"scattered"`
	// FalsePositiveRate is the share of promotions among the events that could be promoted.
	FalsePositiveRate float64 `json:"false_positive_rate"`
	ConfiguredRate    float64 `json:"configured_rate"`
	Promoted          int     `json:"promoted"`
	Demoted           int     `json:"demoted"`
	Events            int     `json:"events"`
	Matched           int     `json:"matched"`
	Instances         int     `json:"instances"`
	InstancesSmall    int     `json:"instances_small"`
	Groups            int     `json:"groups"`
	SummaryBytes      int     `json:"summary_bytes"`
	SummariseSeconds  float64 `json:"summarise_seconds"`
}

// timing is with the signature cache off, and given the fields.
type timing struct {
	Ratio           float64 `json:"ratio"`
	NsPerEvent      float64 `json:"ns_per_event"`
	NsPerEventSmall float64 `json:"ns_per_event_small"`
}

// distinctEvents are drawn for a trial, and timed a batch at a time.
const distinctEvents, batch = 1_000_000, 100_000

func pdeCommand() *cobra.Command {
	return command("pde", "Label events by 1,000 and by 1,000,000 rule instances, and check each label", "", runPDE)
}

func runPDE(ctx context.Context, l lab) (any, error) {
	events, rounds := distinctEvents, 51
	if l.quick {
		events, rounds = distinctEvents/5, 9
	}
	small, err := newTrial(plantOf(1))
	if err != nil {
		return nil, err
	}
	large, err := newTrial(plantOf(10))
	if err != nil {
		return nil, err
	}
	rules := large.engine.Rules()
	result := pdeResult{
		ConfiguredRate: rules.FalsePositiveRate, Events: events, Instances: rules.Signatures, InstancesSmall: small.engine.Rules().Signatures,
		Groups: rules.Groups(), SummaryBytes: rules.SummaryBytes(), SummariseSeconds: seconds(large.summarising),
	}

	progress("timing %d and %d instances by turns", result.InstancesSmall, result.Instances)
	result.timing = compare(small, large, rounds, func(t *trial) []reading { return t.skewed })
	result.Scattered = compare(small, large, rounds, func(t *trial) []reading { return t.events })
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	progress("judging %d labels of each", events)
	ofSmall, ofLarge := small.judge(events), large.judge(events)
	result.Matched, result.Promoted, result.Demoted = ofLarge.matched, ofLarge.promoted, ofSmall.demoted+ofLarge.demoted
	result.FalsePositiveRate = max(ofSmall.rate(), ofLarge.rate())
	if result.Demoted > 0 || result.FalsePositiveRate > result.ConfiguredRate {
		err = fmt.Errorf("%d events were demoted, and %v were promoted where %v may be", result.Demoted, result.FalsePositiveRate, result.ConfiguredRate)
	}
	return result, err
}

// compare takes turns and medians, so that the machine's noise falls on both alike.
func compare(small, large *trial, rounds int, traffic func(*trial) []reading) timing {
	var smallNs, largeNs, ratios []float64
	for round := range rounds {
		from := round * batch % distinctEvents
		a, b := small.time(traffic(small)[from:from+batch]), large.time(traffic(large)[from:from+batch])
		smallNs, largeNs, ratios = append(smallNs, a), append(largeNs, b), append(ratios, b/a)
	}
	return timing{median(ratios), median(largeNs), median(smallNs)}
}

func median(values []float64) float64 {
	slices.Sort(values)
	return math.Round(100*values[len(values)/2]) / 100
}

// trial is a plant's engine, and events for it.
type trial struct {
	plant          *plant
	engine         *pde.Engine
	fields         []int // the index in reading.values of each of the engine's
	events, skewed []reading
	summarising    time.Duration
}

func newTrial(p *plant) (*trial, error) {
	rules, err := pde.Parse(p.document())
	if err != nil {
		return nil, err
	}
	began := time.Now()
	summary := rules.Summarise()
	t := &trial{plant: p, summarising: time.Since(began)}
	engine, err := pde.NewEngine(rules, summary)
	if err != nil {
		return nil, err
	}
	t.engine = engine.WithoutCache()
	for _, path := range rules.Fields() {
		t.fields = append(t.fields, slices.Index(plantFields[:], path))
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range distinctEvents {
		t.events = append(t.events, p.draw(random))
	}
	rank := rand.NewZipf(random, 1.1, 1, distinctEvents-1)
	for range distinctEvents {
		t.skewed = append(t.skewed, t.events[rank.Uint64()])
	}
	return t, nil
}

func (t *trial) label(e *reading) sched.Lane {
	p := t.plant
	return t.engine.Classify(p.sites[e.site].topics[e.kind], p.gateways[e.gateway], func(field int) (string, bool) { return p.value(e, t.fields[field]), true })
}

// time returns the nanoseconds for each event. It takes the median of stretches
// that are too short for most of them to include a turn of another process.
func (t *trial) time(events []reading) float64 {
	const stretch = 500
	var times []float64
	for some := range slices.Chunk(events, stretch) {
		began := time.Now()
		for i := range some {
			t.label(&some[i])
		}
		times = append(times, float64(time.Since(began))/stretch)
	}
	return median(times)
}

type verdict struct{ matched, promotable, promoted, demoted int }

func (v verdict) rate() float64 { return float64(v.promoted) / float64(v.promotable) }

func (t *trial) judge(events int) (v verdict) {
	classes := &t.engine.Rules().Classes
	for i := range events {
		want, matched := t.plant.classOf(&t.events[i])
		if matched {
			v.matched++
		}
		if want > 0 {
			v.promotable++
		}
		if got := classes.Index(t.label(&t.events[i])); got < want {
			v.promoted++
		} else if got > want {
			v.demoted++
		}
	}
	return v
}
