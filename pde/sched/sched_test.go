package sched_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/belfry-mq/belfry/pde/sched"
)

func TestLanesThatAlwaysWaitGetBytesByWeightWhateverTheirSizes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s sched.Scheduler
		var weights sched.Weights
		var sizes, sent [sched.Lanes]int64
		waiting := sched.Set(rapid.Uint16Range(1, 1<<sched.Lanes-1).Draw(t, "waiting"))
		for lane := range waiting.All() {
			weights[lane], sizes[lane] = rapid.Int32Range(1, 20).Draw(t, "weight"), rapid.Int64Range(1000, 50_000).Draw(t, "size")
		}
		for range 3000 {
			lane := s.Next(&weights, waiting)
			s.Charge(lane, sizes[lane])
			sent[lane] += sizes[lane]
		}
		first := waiting.First()
		for lane := range waiting.All() {
			// None is ahead of another by more than a round and a message.
			if lead := sent[lane]/int64(weights[lane]) - sent[first]/int64(weights[first]); max(lead, -lead) > sched.Quantum+50_000 {
				t.Fatalf("with the weights %v they have sent %v", weights, sent)
			}
		}
	})
}

func TestAClassWithinItsShareGoesFirstAndAnIdleOneSavesNothingUp(t *testing.T) {
	classes := sched.DefaultClasses()
	weights, critical, low := classes.Weights(), classes.Lane(0), classes.Lane(3)
	var q sched.Queue[int]
	for i := range 1000 {
		q.Push(low, sched.Quantum, i)
	}
	for i := range 500 {
		if q.Push(critical, sched.Quantum, -1); q.Pop(weights) != -1 || q.Pop(weights) != i {
			t.Fatalf("in step %d, the critical one has waited or the low ones are out of order", i)
		}
	}
	for range 100 {
		q.Pop(weights)
	}
	for range 100 {
		q.Push(critical, sched.Quantum, -1)
	}
	var order []int
	for range 26 {
		order = append(order, q.Pop(weights))
	}
	// The low one has had its turn in the round under way, and comes last in the next.
	if slices.Index(order, 600) != 8+8 || slices.Index(order, 601) != 8+9+8 {
		t.Errorf("a flood of critical ones is served as %v", order)
	}
}

func TestLanesKeepTheirRankWhenTheClassesChange(t *testing.T) {
	old := sched.DefaultClasses()
	now := sched.Classes{List: []sched.Class{{Name: "alarm"}, {Name: "rest"}}, Default: 1}
	var names []string
	for i := range old.List {
		names = append(names, now.Of(old.Lane(i)).Name)
	}
	if !slices.Equal(names, []string{"alarm", "alarm", "rest", "rest"}) {
		t.Errorf("critical, high, normal and low have become %v", names)
	}
}

func TestOnlyClassesInUseAreRefusedEarlyOrShortenBatches(t *testing.T) {
	c := sched.DefaultClasses()
	if c.Tolerance(sched.Default) != 1 || c.Slack() != 0 {
		t.Errorf("without rules the tolerance is %v and the slack %v", c.Tolerance(sched.Default), c.Slack())
	}
	c.Used = c.Used.With(c.Lane(0)).With(c.Lane(3))
	if got := []float64{c.Tolerance(c.Lane(0)), c.Tolerance(c.Lane(2)), c.Tolerance(c.Lane(3))}; !slices.Equal(got, []float64{1, 0.75, 0.5}) || c.Slack() != 200*time.Millisecond {
		t.Errorf("the tolerances are %v and the slack is %v", got, c.Slack())
	}
}

func TestAStintIsShortForASlowConsumerAndFullForAFarOne(t *testing.T) {
	const ms, slack = time.Millisecond, 200 * time.Millisecond
	for name, c := range map[string]struct {
		request, message time.Duration
		want             int
	}{
		"fast": {ms, ms / 100, 100}, "slow": {ms, 20 * ms, 11}, "far": {2000 * ms, ms, 100}, "very slow": {0, 5000 * ms, 2}, "far and slow": {400 * ms, 50 * ms, 10},
	} {
		var s sched.Stint
		for range 5 {
			count := s.Limit(slack, 100)
			s.Took(slack, count, c.request+time.Duration(count)*c.message)
		}
		if got := s.Limit(slack, 100); got != c.want || s.Limit(0, 100) != 100 {
			t.Errorf("a consumer that is %s gets %d messages at a time, want %d", name, got, c.want)
		}
	}
}
