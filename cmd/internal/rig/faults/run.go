package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/cmd/internal/rig/ledger"
	"github.com/belfry-mq/belfry/cmd/internal/rig/workload"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// runWithin ends a run in which a client waits for ever.
const runWithin = 5 * ledger.Patience

var errOver = errors.New("the run is over")

// run is one schedule, played on an overlay that has settled.
type run struct {
	*overlay
	schedule Schedule
	before   topology.Overlay
	load     *workload.Workload
	// workflows is nil in a takeover. It has had so many instances, and moves that were ordered and made, and moves in which a node was killed.
	workflows                     *workload.Workflows
	instances, moves, brokenMoves int
	// ctx ends with the first failure, which is its cause.
	ctx  context.Context
	fail context.CancelCauseFunc

	// lag is that of the outside backups, if they have taken over, and slack what is allowed besides.
	lag, slack time.Duration

	mu      sync.Mutex
	journal strings.Builder
	struck  []string
	// lingering heals what is left when the faults are over, and tidying what is left after the run.
	lingering, tidying []heal
}

// play leaves the overlay settled, unless it fails.
func (r *run) play(ctx context.Context, messages int) (tally ledger.Tally, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, runWithin, errors.New("the run has not come to an end"))
	defer cancel()
	r.ctx, r.fail = context.WithCancelCause(ctx)
	if r.before, err = topology.Fetch(ctx, r.Nodes[0].URL); err != nil {
		return tally, err
	}
	clients, dismiss := context.WithCancel(r.ctx)
	defer dismiss()
	if r.load, err = workload.Start(clients, r.schedule.Seed, messages, r.before, r.fail); err != nil {
		return tally, fmt.Errorf("before any fault: %w", err)
	}
	r.notef("%v", r.load)
	if !r.schedule.takesOver() { // which may lose a new subscription, or a step of a workflow
		r.load.Churn()
		if r.workflows, err = r.load.StartWorkflows(clients, r.schedule.Seed, !r.schedule.breaksMoves()); err != nil {
			return tally, fmt.Errorf("before any fault: %w", err)
		}
	}
	r.step("strike", r.strikeAll)
	r.step("serve clients after healing", func() error { return r.load.Flows(r.ctx) })
	together(r.lingering...)()
	r.step("settle", func() error { return r.settle(r.ctx) })
	r.step("acknowledge enough", r.acknowledge)
	r.step("deliver the rest", func() error { return r.load.Finish(r.ctx) })
	r.step("finish the workflows", r.finishWorkflows)
	r.check(r.load.Tally().Err()) // now too, as the audit of a broken overlay would wait in vain
	r.step("account for every copy", r.audit)
	tally = r.load.Tally()
	r.check(tally.Err())
	if dismiss(); r.ctx.Err() == nil {
		r.load.Wait()
	}
	r.step("tidy up", func() error { together(r.tidying...)(); return r.settle(r.ctx) })
	if r.fail(errOver); errors.Is(context.Cause(r.ctx), errOver) {
		return tally, nil
	}
	return tally, context.Cause(r.ctx)
}

// step is skipped once the run has failed.
func (r *run) step(name string, do func() error) {
	if r.ctx.Err() != nil {
		return
	}
	r.notef("%s", name)
	if err := do(); err != nil {
		r.fail(fmt.Errorf("%s: %w", name, err))
	}
}

func (r *run) check(err error) {
	if err != nil {
		r.fail(err)
	}
}

func (r *run) strikeAll() error {
	var scenes sync.WaitGroup
	for i, fault := range r.schedule.Faults {
		s := &scene{run: r, dice: rand.New(rand.NewPCG(r.schedule.Seed, uint64(100+i)))}
		scenes.Go(func() { r.check(s.play(fault)) })
	}
	scenes.Wait()
	return nil
}

func (s *scene) play(fault Fault) error {
	for wait := fault.At; ; wait = time.Millisecond {
		if err := retry.Wait(s.ctx, wait); err != nil {
			return err
		} else if s.load.Busy() {
			break
		}
	}
	kind := kindNamed(fault.Kind)
	heal := kind.strike(s)
	s.locked(func() { s.struck = append(s.struck, kind.name) })
	if err := retry.Wait(s.ctx, fault.For); err != nil {
		return err
	}
	if fault.Outlast {
		if err := s.load.Flows(s.ctx, s.down...); err != nil {
			return fmt.Errorf("%s has stopped clients that it should not: %w", kind.name, err)
		}
	}
	if kind.lingers {
		s.locked(func() { s.lingering = append(s.lingering, heal) })
		return nil
	}
	s.notef("heal %s", kind.name)
	heal()
	return nil
}

func (r *run) acknowledge() error {
	for !r.load.Enough() {
		if err := r.load.Flows(r.ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) finishWorkflows() error {
	if r.workflows == nil {
		return nil
	}
	r.instances, r.moves = r.workflows.Stop()
	return until(r.ctx, "they have not ended well", func() error { return r.workflows.Check(r.ctx, r.Nodes[0].URL) })
}

// afterwards has something done once the run has passed.
func (r *run) afterwards(tidy heal) { r.locked(func() { r.tidying = append(r.tidying, tidy) }) }

func (r *run) notef(format string, args ...any) {
	r.locked(func() {
		fmt.Fprintf(&r.journal, "  %s %s\n", time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
	})
}

func (r *run) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *run) failure(err error) *Failure {
	return &Failure{Schedule: r.schedule, Journal: r.journal.String(), Dir: r.Dir, Err: err}
}
