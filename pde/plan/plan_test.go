package plan

import (
	"context"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// scenario has a consumer that takes 100 messages a second.
func scenario(arrivals ...float64) Scenario {
	s := Scenario{Batch: 1, Goal: Goal{0.99, 0.001}, Seed: 1, Messages: 100_000}
	s.Classes, _ = DefaultClasses(len(arrivals))
	for i, rate := range arrivals {
		s.Classes[i].Arrival, s.Classes[i].Service = rate, 100
	}
	return s
}

// outcomes spares a test the search for headroom.
func outcomes(t *testing.T, s Scenario) []outcome {
	return s.outcomes(t.Context(), s.overload(t.Context()))
}

func run(t *testing.T, s Scenario) Report {
	t.Helper()
	r, err := Run(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func near(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	if !(math.Abs(got-want) <= share*want) {
		t.Errorf("%s is %.5g, want %.5g", what, got, want)
	}
}

func TestMM1(t *testing.T) {
	t.Parallel()
	s := scenario(50) // whose delays are exponential, at a rate of 100-50
	s.Classes[0].Deadline, s.Messages = 20*time.Millisecond, 200_000
	o := outcomes(t, s)[0]
	near(t, "the mean", o.delayMean, 1.0/50, 0.02)
	near(t, "the 99th percentile", o.delayP99, math.Log(100)/50, 0.04)
	near(t, "EDOR", o.edor, 1-math.Exp(-1), 0.02)
	near(t, "the error", o.delayError, 0.013, 0.5)
}

func TestOtherTimesFollowPollaczekAndKhinchine(t *testing.T) {
	t.Parallel()
	measured, _, _ := Measured([]float64{1, 1, 1, 5})
	for meanSquare, times := range map[float64]Times{1: Constant, 1.75: measured} {
		s := scenario(60)
		s.Times = times
		near(t, "the mean", outcomes(t, s)[0].delayMean, 0.01+60*meanSquare*1e-4/(2*0.4), 0.03)
	}
}

func TestRegularArrivalsNeverWait(t *testing.T) {
	t.Parallel()
	s := scenario(1e-6)
	s.Regular, s.Times, s.Overhead, s.Classes[0].Service, s.Messages = true, Constant, 1e-6, 1e6, minMessages
	near(t, "the delay", outcomes(t, s)[0].delayP99, 2e-6, 1e-9)
}

func TestWeightsMoveDelayButConserveWork(t *testing.T) {
	t.Parallel()
	s := scenario(30, 10, 20)
	s.Classes[0].Service, s.Classes[1].Service, s.Messages = 200, 50, 200_000
	const load, residual = 0.15 + 0.2 + 0.2, 30.0/200/200 + 10.0/50/50 + 20.0/100/100
	var first []float64
	for _, weight := range []int{1, 1000} {
		s.Classes[0].Weight = weight
		work, all := 0.0, outcomes(t, s)
		for i, c := range s.Classes {
			work += c.Arrival / c.Service * (all[i].delayMean - 1/c.Service)
		}
		near(t, "the waiting work", work, load*residual/(1-load), 0.04)
		first = append(first, all[0].delayMean)
	}
	near(t, "the delay with strict priority", first[1], 0.005+residual/(1-0.15), 0.03)
	if first[0] < 1.2*first[1] {
		t.Errorf("the weight hardly matters: %v", first)
	}
}

func TestOverloadNamesTheClassesThatGrow(t *testing.T) {
	t.Parallel()
	s := scenario(20, 30, 80, 70)
	s.Messages = minMessages
	r := run(t, s)
	if !slices.Equal(r.Growing, []bool{false, false, true, true}) || r.DelayMean[3] != nil || r.FullAfter[3] != nil || *r.Loss[3] != 0 || *r.EDOR[0] != 1 {
		t.Errorf("%+v", r)
	}
	near(t, "the load", r.Load, 2, 1e-9)
	near(t, "the growth of normal", r.Growth[2], 80-50*2.0/3, 1e-9)
	near(t, "the headroom", r.Headroom, 0.5, 0.01)
	near(t, "the headroom of normal", *r.ClassHeadroom[2], 100/(50+80*1.5), 0.01)
	if critical := *r.ClassHeadroom[0]; critical < 2 || critical > 100*8/15.0/20 || r.LimitedBy != "low" || r.ClassLimit[3] != Backlog {
		t.Errorf("critical has %v, and the limits are %v", critical, r.ClassLimit)
	}
}

func TestAFullLoadHasNoSteadyState(t *testing.T) {
	t.Parallel()
	if o := outcomes(t, scenario(10, 90)); o[0].growing || !o[1].growing {
		t.Errorf("%+v", o)
	}
}

func TestAFullMailbox(t *testing.T) {
	t.Parallel()
	s := scenario(100)
	s.Room = 3 // so that 0 to 4 messages are as likely
	near(t, "the loss", outcomes(t, s)[0].loss, 0.2, 0.03)

	s = scenario(40, 160)
	s.Room = 500
	o := outcomes(t, s)
	near(t, "the loss of the urgent class", o[0].loss, 0, 0)
	near(t, "the loss of the other", o[1].loss, 100.0/160, 0.02)
	near(t, "its delay, since the oldest go", o[1].delayMean, 500.0/160, 0.02)

	s.Room = 1e9
	o = outcomes(t, s)
	near(t, "the time to fill a large one", o[1].fullAfter, 1e7, 1e-9)
	near(t, "the loss after that", o[1].loss, 100.0/160, 1e-9)
}

func TestExpiryLeavesTimeForOthers(t *testing.T) {
	t.Parallel()
	s := scenario(70, 35)
	s.Classes[0].Lifetime = time.Millisecond
	o := outcomes(t, s)
	if o[0].loss < 0.3 || math.Abs(o[0].edor+o[0].loss-1) > 1e-9 || o[0].delayMean > 0.0112 || o[1].growing {
		t.Errorf("%+v", o)
	}
}

func TestTheStintKeepsBatchesShort(t *testing.T) {
	t.Parallel()
	s := scenario(5, 0, 0, 200)
	s.Times, s.Batch, s.Overhead, s.Messages = Constant, 100, 0.04, minMessages
	// A slack of 200 ms allows 20 messages beyond the first, which makes 250 ms in all.
	near(t, "the load", s.load(t.Context()), 205*0.25/21, 0.02)
	near(t, "the urgent delay", outcomes(t, s)[0].delayMean, 1.5*0.25, 0.03)
	s.Classes[0].Arrival = 0
	near(t, "the load of one class", s.load(t.Context()), 200*1.04/100, 1e-9)
	s.Classes[0].Named = true
	near(t, "the load beside a silent class", s.load(t.Context()), 200*0.25/21, 0.02)
}

func TestHeadroom(t *testing.T) {
	t.Parallel()
	s := scenario(10)
	s.Classes[0].Deadline, s.Goal.EDOR, s.Messages = 40*time.Millisecond, 0.9, minMessages
	r := run(t, s)
	near(t, "the headroom", r.Headroom, (100-math.Log(10)/0.04)/10, 0.06)
	limits := r.ClassLimit

	s.Goal.EDOR = 0.999
	near(t, "the headroom of a consumer that is too slow", run(t, s).Headroom, 0, 0)

	s.Classes[0].Deadline, s.Room, s.Goal.Loss = 0, 1, 1.0/7
	r = run(t, s)
	near(t, "the headroom of a small mailbox", r.Headroom, 5, 0.06)
	if limits = append(limits, r.ClassLimit...); !slices.Equal(limits, []Limit{Deadline, Loss}) {
		t.Error(limits)
	}
}

func TestTheSeedDecides(t *testing.T) {
	t.Parallel()
	s := scenario(10, 20)
	s.Messages = minMessages
	first, again := run(t, s), run(t, s)
	if s.Seed++; !reflect.DeepEqual(first, again) || reflect.DeepEqual(first, run(t, s)) {
		t.Error("runs differ with one seed, or not with two")
	}
}

func TestRunCanBeInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Run(ctx, scenario(5, 10, 20, 15)); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestImpossibleScenarios(t *testing.T) {
	for cause, spoil := range map[string]func(*Scenario){
		"arrival rate of class1 is NaN": func(s *Scenario) { s.Classes[0].Arrival = math.NaN() },
		"no message arrives":            func(s *Scenario) { s.Classes[0].Arrival = 0 },
		"service rate of class1 is 0":   func(s *Scenario) { s.Classes[0].Service = 0 },
		"weight of class1 is 0":         func(s *Scenario) { s.Classes[0].Weight = 0 },
		"the load is 1e+04 times":       func(s *Scenario) { s.Classes[0].Arrival = 1e6 },
		"classes is 9":                  func(s *Scenario) { s.Classes = slices.Repeat(s.Classes, 9) },
		"batch is 0":                    func(s *Scenario) { s.Batch = 0 },
		"buffer is -1":                  func(s *Scenario) { s.Room = -1 },
		"EDOR is 99":                    func(s *Scenario) { s.Goal.EDOR = 99 },
		"number of messages":            func(s *Scenario) { s.Messages = 1e9 },
	} {
		s := scenario(1)
		spoil(&s)
		if _, err := Run(t.Context(), s); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
