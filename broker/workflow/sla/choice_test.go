package sla

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// usual has the agent at "here", with ten messages a run for a neighbour at "near", and one for another at "far".
func usual() (*Situation, Engine) {
	here := Engine{Home: "here", Load: 10, Busy: 0.3, Commit: 0.002, Effort: 0.001, Trips: map[string]float64{"near": 0.05, "far": 0.05, "http://s": 0.05}}
	other := here
	other.Home, other.Load, other.Busy, other.Trips = "other", 9, 0.27, map[string]float64{"near": 0.05, "far": 0.05, "http://s": 0.05}
	return &Situation{
		Work: Work{
			Runs: 10, Steps: 50, Computing: 0.5, Calling: 1, Marshalling: 0.5,
			Agents: Flows{"a": {100, 1e4, 50}, "c": {10, 1e6, 10}}, Services: Flows{"http://s": {20, 1e4, 10}},
		},
		Homes: map[string]string{"a": "near", "c": "far"}, Kept: 1, Here: here,
	}, other
}

func TestEachComponentCanCauseAMoveAndNoiseCannot(t *testing.T) {
	for goal, change := range map[string]func(*Engine){
		"least message rate":     func(e *Engine) { e.Home = "near" },
		"least message size":     func(e *Engine) { e.Home = "far" },
		"least message latency":  func(e *Engine) { e.Trips["near"] = 0.01 },
		"least engine load":      func(e *Engine) { e.Load = 2 },
		"most engine load":       func(e *Engine) { e.Load = 20 },
		"least engine resources": func(e *Engine) { e.Busy = 0.05 },
		"least task complexity":  func(e *Engine) { e.Effort = 0.0003 },
		"least service latency":  func(e *Engine) { e.Trips["http://s"] = 0.001 },
		"least marshalling":      func(e *Engine) { e.Effort = 0.0003 },
	} {
		s, other := usual()
		other.Load, other.Busy, other.Commit, other.Effort, other.Trips["near"], other.Trips["http://s"] = 8, 0.22, 0.001, 0.0007, 0.042, 0.042
		a := parsed(t, "goal: "+goal)
		if better, _ := a.Better(s, []Engine{other}, 0); len(better) > 0 {
			t.Errorf("%s: it has moved for noise: %v", goal, better)
		}
		change(&other)
		if better, now := a.Better(s, []Engine{s.Here, other}, 0); len(better) != 1 || a.Gain(now, better[0].Cost) <= 0 {
			t.Errorf("%s: got %v, against %v", goal, better, now)
		}
	}
}

func TestAMoveNeedsItsBenefitAndAPlaceThatReachesAll(t *testing.T) {
	s, other := usual()
	other.Trips["near"] = 0.03
	moves := func(text string, excess float64) bool {
		better, _ := parsed(t, text).Better(s, []Engine{other}, excess)
		return len(better) > 0
	}
	if !moves("goal: least message latency", 0) || moves("goal: least message latency\nbenefit: 50%", 0) {
		t.Error("the benefit is a third, and has not been held against the SLA's")
	}
	if s.Calling = 25; moves("goal: least response time", 0) || !moves("goal: response time under 3 s", 0.05) {
		t.Error("beside a slow service, only a broken threshold makes 0.1 s worth a move")
	}
	if delete(other.Trips, "far"); moves("goal: least message latency", 0) || moves("goal: most message latency", 0) {
		t.Error("it has chosen a place from which a neighbour cannot be reached")
	}
}

// follow has B choose after each second, with one instance of the paper's process in each. It returns the messages that have crossed.
func follow(a *SLA, seed uint64, at string, chances func(instance int) (p, q float64)) (crossed float64, moves int) {
	dice, rested, profile := rand.New(rand.NewPCG(seed, 1)), 0, Profile{}
	s := &Situation{Homes: map[string]string{"a": "left", "c": "right"}}
	for instance := range 100 {
		p, q := chances(instance)
		work := Work{Runs: 1, Agents: Flows{"a": {Messages: 1}}}
		for again := true; again; {
			for dice.Float64() < p {
				work.Agents.Add("a", Flow{Messages: 2})
			}
			if work.Agents.Add("c", Flow{Messages: 1}); dice.Float64() < q {
				work.Agents.Add("c", Flow{Messages: 1})
			} else {
				again = false
			}
		}
		for neighbour, f := range work.Agents {
			if s.Homes[neighbour] != at {
				crossed += f.Messages
			}
		}
		profile = profile.Then(work, time.Second)
		s.Work, s.Here = profile.Work, Engine{Home: at}
		if better, _ := a.Better(s, []Engine{{Home: "left"}, {Home: "middle"}, {Home: "right"}}, 0); len(better) > 0 && a.Moves && instance >= rested {
			at, profile, rested, moves = better[0].Home, Profile{}, instance+int(a.Rest.Seconds()), moves+1
		}
	}
	return crossed, moves
}

func TestAnAgentFollowsAShiftSoonAndChanceSeldom(t *testing.T) {
	moving, still := parsed(t, "goal: fewest messages"), parsed(t, "goal: fewest messages\nmove: false")
	steady := func(int) (p, q float64) { return 0.9, 0.1 }
	shifting := func(instance int) (p, q float64) {
		return []float64{0.9, 0.1}[instance/50], []float64{0.1, 0.9}[instance/50]
	}
	for _, c := range []struct {
		at      string
		chances func(int) (p, q float64)
		most    float64
	}{{"middle", steady, 0.10}, {"left", shifting, 0.28}} {
		var ratios []float64
		needless := 0
		for seed := range uint64(200) {
			crossed, moves := follow(moving, seed, c.at, c.chances)
			static, _ := follow(still, seed, c.at, c.chances)
			ratios, needless = append(ratios, crossed/static), needless+min(1, moves-1)
		}
		slices.Sort(ratios)
		if t.Logf("from the %s: %.3f, %.3f, %.3f; %d runs with more than one move", c.at, ratios[20], ratios[100], ratios[180], needless); ratios[100] > c.most || needless > 10 {
			t.Error("that is too much")
		}
	}
}
