package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/cmd/internal/rig/partner"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// loops is the paper's process. B and C answer "back" to return to the task before. $C has what B is to begin with.
var loops = partner.Ask("A", "$in", "C") + "<repeatUntil><sequence>" + partner.Ask("B", "$C", "B") +
	"<while><condition>starts-with($B, 'back')</condition><sequence>" + partner.Ask("A", "$B", "A") + partner.Ask("B", "$A", "B") + "</sequence></while>" +
	partner.Ask("C", "$B", "C") + "</sequence><condition>starts-with($C, 'on')</condition></repeatUntil>"

// The most that the two ratios may be, at the full size.
const steadyGoal, shiftingGoal = 0.10, 0.28

type placementResult struct {
	// These are the medians of messages between the tasks' agents that cross engines, over those with moving turned off.
	SteadyRatio   float64 `json:"steady_ratio"`
	ShiftingRatio float64 `json:"shifting_ratio"`
	// These also count the coordinator's, and the word to forget an instance. The paper has neither.
	SteadyRatioOfAll   float64 `json:"steady_ratio_of_all"`
	ShiftingRatioOfAll float64 `json:"shifting_ratio_of_all"`
	// These are the medians of one run that moves, without TLS.
	ProbeBytes float64 `json:"probe_bytes"`
	MoveBytes  float64 `json:"move_bytes"`
	recovery
	Trials []*loopTrial `json:"trials"`
}

// loopTrial is one run of the process.
type loopTrial struct {
	Shifting bool   `json:"shifting"`
	Seed     uint64 `json:"seed"`
	Moving   bool   `json:"moving"`
	overhead
	instances int
}

// overhead is what the metrics of all nodes say of a process.
type overhead struct {
	Messages    float64 `json:"messages"`
	AllMessages float64 `json:"all_messages"`
	Moves       float64 `json:"moves"`
	ProbeBytes  float64 `json:"probe_bytes"`
	MoveBytes   float64 `json:"move_bytes"`
}

func placementCommand() *cobra.Command {
	return command("placement", "Have agents move by themselves to keep an SLA", belfry, func(ctx context.Context, l lab) (any, error) {
		seeds, instances := uint64(5), 100
		if l.quick {
			seeds, instances = 1, 20
		}
		result := new(placementResult)
		for seed := range seeds {
			for i := range 4 {
				result.Trials = append(result.Trials, &loopTrial{Shifting: i >= 2, Seed: seed + 1, Moving: i%2 == 0, instances: instances})
			}
		}
		var both errgroup.Group
		both.Go(func() error { return runLoops(ctx, l, result.Trials) })
		both.Go(func() error { return result.run(ctx, l) })
		if err := both.Wait(); err != nil {
			return nil, err
		}
		result.sumUp()
		switch {
		case !result.Recovered:
			return result, errors.New("the threshold has not been met again by a push-back")
		case l.quick && max(result.SteadyRatio, result.ShiftingRatio) >= 1:
			return result, errors.New("moving has saved nothing")
		case !l.quick && (result.SteadyRatio > steadyGoal || result.ShiftingRatio > shiftingGoal):
			return result, fmt.Errorf("the ratios are to be at most %v and %v", steadyGoal, shiftingGoal)
		}
		return result, nil
	})
}

func (r *placementResult) sumUp() {
	var ratios, ofAll [2][]float64
	var probing, moving []float64
	for pair := range slices.Chunk(r.Trials, 2) {
		on, off, i := pair[0], pair[1], map[bool]int{true: 1}[pair[0].Shifting]
		ratios[i], ofAll[i] = append(ratios[i], on.Messages/off.Messages), append(ofAll[i], on.AllMessages/off.AllMessages)
		probing, moving = append(probing, on.ProbeBytes), append(moving, on.MoveBytes)
	}
	rounded := func(all []float64) float64 { return math.Round(1000*median(all)) / 1000 }
	r.SteadyRatio, r.ShiftingRatio, r.SteadyRatioOfAll, r.ShiftingRatioOfAll = rounded(ratios[0]), rounded(ratios[1]), rounded(ofAll[0]), rounded(ofAll[1])
	r.ProbeBytes, r.MoveBytes = median(probing), median(moving)
}

// runLoops runs all at once, each as a process of its own, since they mostly wait.
func runLoops(ctx context.Context, l lab, trials []*loopTrial) error {
	engines, err := rig.StartOverlay(ctx, l.binary, rig.Clusters(3, 1), rig.PortsFrom(0), "--placement", "isolated")
	if err != nil {
		return err
	}
	defer engines.Close()
	progress("%d runs of %d instances, at one a second", len(trials), trials[0].instances)
	running, ctx := errgroup.WithContext(ctx)
	for i, t := range trials {
		running.Go(func() error {
			return t.run(ctx, engines, fmt.Sprint("loops", i), time.Duration(i)*time.Second/time.Duration(len(trials)))
		})
	}
	return running.Wait()
}

// tasks answers for A, B and C. Each instance has dice of its own, so two runs of a seed take the same branches.
func (t *loopTrial) tasks() partner.Service {
	var dice sync.Map
	return func(m partner.Message) (string, bool) {
		_, text, _ := strings.Cut(m.Text(""), " ")
		number, _ := strconv.Atoi(text) // as run has written it
		own, _ := dice.LoadOrStore(number, rand.New(rand.NewPCG(t.Seed, uint64(number))))
		p, q := 0.9, 0.1
		if t.Shifting && number >= t.instances/2 {
			p, q = q, p
		}
		if own.(*rand.Rand).Float64() < map[string]float64{"/B": p, "/C": q}[m.Path] {
			return partner.Text("back " + text), true
		}
		return partner.Text("on " + text), true
	}
}

func (t *loopTrial) run(ctx context.Context, engines *rig.Rig, name string, offset time.Duration) error {
	tasks := httptest.NewServer(t.tasks())
	defer tasks.Close()
	u := partner.Echoing("tell", []string{"A", "B", "C"}, loops, fmt.Sprintf("name: %s\npartners:\n  A: {address: '%s/A', node: n1}\n  B: {address: '%[2]s/B', node: %s}\n  C: {address: '%[2]s/C', node: n3}",
		name, tasks.URL, map[bool]string{false: "n2", true: "n1"}[t.Shifting]))
	u.SLA = fmt.Sprintf("goal: least bandwidth\npins: {coordinator: n1, A: n1, C: n3}\nmove: %t", t.Moving)
	p, err := partner.Deploy(ctx, engines.Nodes[0].URL, u)
	began := time.Now().Add(offset)
	for i := 0; err == nil && i < t.instances; i++ {
		if err = retry.Wait(ctx, time.Until(began.Add(time.Duration(i)*time.Second))); err == nil {
			_, err = partner.Call(ctx, p.Address, "tell", partner.Text(fmt.Sprint("begin ", i)))
		}
	}
	if err != nil {
		return err
	}
	return within(ctx, time.Minute, "the instances of "+name+" to end", func() (bool, error) {
		var d workflow.ProcessDetails
		if err := rest.Call(ctx, http.MethodGet, engines.Nodes[0].URL+"/api/v1"+workflow.Path+name, nil, &d); err != nil {
			return false, err
		}
		ended, err := t.read(ctx, engines, name)
		return int(ended) == t.instances && !slices.ContainsFunc(d.Mailboxes, func(m workflow.AgentMailbox) bool { return m.Kept > 0 }), err
	})
}

// read also returns how many instances have completed.
func (o *overhead) read(ctx context.Context, r *rig.Rig, process string) (completed float64, err error) {
	*o = overhead{}
	for _, n := range r.Nodes {
		metrics, err := n.Metrics(ctx)
		if err != nil {
			return 0, err
		}
		for name, value := range metrics {
			for part, sum := range map[string]*float64{
				`kind="work"`: &o.Messages, "workflow_messages_total": &o.AllMessages, "workflow_moves_total": &o.Moves,
				`purpose="probing"`: &o.ProbeBytes, `purpose="moving"`: &o.MoveBytes, `outcome="completed"`: &completed,
			} {
				if strings.Contains(name, part) && strings.Contains(name, `process="`+process+`"`) {
					*sum += value
				}
			}
		}
	}
	return completed, nil
}

// within waits for a condition.
func within(ctx context.Context, patience time.Duration, what string, holds func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if done, err := holds(); done || err != nil {
			return err
		} else if retry.Wait(ctx, 100*time.Millisecond) != nil {
			return fmt.Errorf("gave up waiting for %s", what)
		}
	}
}
