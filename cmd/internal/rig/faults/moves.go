package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/cmd/internal/rig/faulty"
	"github.com/belfry-mq/belfry/cmd/internal/rig/workload"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// moveSteps are all that the two ends of a move log, in their order.
var moveSteps = []string{"accepted", "offered", "stored", "sent", "promised", "prepared", "decided", "arrived", "confirmed"}

// breakMoves cuts the power of one end at each step. The coordinator and a partner's agent take turns.
func (s *scene) breakMoves(source bool) heal {
	s.check(s.workflows.Load(s.ctx))
	for i, step := range moveSteps {
		agent := []string{s.workflows.Name, "a"}[(i+int(s.schedule.Seed/2%2))%2]
		if s.ctx.Err() != nil {
			break
		} else if err := s.breakMove(agent, step, source); err != nil {
			s.fail(fmt.Errorf("the move of %s, at the step %s: %w", agent, step, err))
		}
	}
	return func() {}
}

func (s *scene) breakMove(agent, step string, source bool) error {
	at, err := s.find(agent)
	if err != nil {
		return err
	}
	from := s.named(at)
	to := pick(s.dice, slices.DeleteFunc(s.all(), func(m *member) bool { return m == from }))
	release := s.afflict(func(c *faulty.Conditions) { c.HaltAt = "step=" + step }, from, to)
	var ordering sync.WaitGroup
	insisting, enough := context.WithCancel(s.ctx)
	ordering.Go(func() {
		for retry.Wait(insisting, faulty.InForceWithin) == nil { // on a busy machine, a move may be called off before the step
			err := s.workflows.Move(s.ctx, from.URL, agent, to.Name)
			if s.notef("the order has ended with: %v", err); err == nil {
				return
			}
		}
	})
	err = until(s.ctx, "it has not come so far", func() error {
		if faulty.Halted(from.Data) || faulty.Halted(to.Data) {
			return nil
		}
		return errors.New("neither node has logged it")
	})
	enough()
	s.notef("%s moves from %v to %v, and is at the step %s", agent, from, to, step)
	restart := s.cutPower(map[bool]*member{true: from, false: to}[source])
	release()
	restart()
	ordering.Wait()
	if err = errors.Join(err, s.settle(s.ctx)); err != nil {
		return err
	}
	s.brokenMoves++
	if at, err = s.find(agent); err == nil && at != from.Name && at != to.Name {
		err = fmt.Errorf("it has ended at %s", at)
	}
	return err
}

// find returns the node of an agent, once that is at exactly one, and an error if it has lost an instance.
func (s *scene) find(agent string) (node string, err error) {
	var place workflow.AgentMailbox
	err = until(s.ctx, "it is not at one node", func() (err error) {
		place, err = s.workflows.Find(s.ctx, s.Nodes[0].URL, agent)
		return err
	})
	if err == nil && place.Kept < workload.Ballast {
		err = fmt.Errorf("it has only %d instances at %s", place.Kept, place.Node)
	}
	return place.Node, err
}
