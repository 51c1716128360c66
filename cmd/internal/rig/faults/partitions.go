package faults

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/cmd/internal/rig/faulty"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// block lets nothing get from some nodes to others.
func (s *scene) block(from, to []*member, reset bool) heal {
	return together(
		s.afflict(func(c *faulty.Conditions) { c.Mute, c.Reset = append(c.Mute, addresses(to)...), c.Reset || reset }, from...),
		s.afflict(func(c *faulty.Conditions) { c.Deaf, c.Reset = append(c.Deaf, addresses(from)...), c.Reset || reset }, to...),
	)
}

func addresses(members []*member) (list []string) {
	for _, m := range members {
		list = append(list, m.PeerAddress)
	}
	return list
}

// separate mostly swallows traffic, and at times breaks the connections. Clients still reach every node.
func (s *scene) separate(a, b []*member) heal {
	reset := s.dice.IntN(3) == 0
	s.notef("separate %v from %v (reset: %t)", a, b, reset)
	return together(s.block(a, b, reset), s.block(b, a, reset))
}

func (s *scene) others(some []*member) []*member {
	return slices.DeleteFunc(s.all(), func(m *member) bool { return slices.Contains(some, m) })
}

func (s *scene) isolate(victims ...*member) heal { return s.separate(victims, s.others(victims)) }

func (s *scene) isolateCluster() heal { return s.isolate(s.disabled(s.cluster())...) }

// separateClusters leaves both in touch with the third.
func (s *scene) separateClusters() heal {
	a := s.disabled(s.cluster())
	return s.separate(a, s.clusterOf(pick(s.dice, s.others(a))))
}

func (s *scene) cutOneWay() heal {
	from := []*member{s.node()}
	to := s.others(from)
	if s.dice.IntN(2) == 0 {
		from, to = to, from
	}
	s.notef("let nothing get from %v to %v", from, to)
	return s.block(from, to, false)
}

// flap isolates a node or a cluster again and again, for about an election time-out.
func (s *scene) flap() heal {
	victims := s.disabled(pick(s.dice, [][]*member{{s.node()}, s.cluster()}))
	ctx, stop := context.WithCancel(s.ctx)
	pause := func() { _ = retry.Wait(ctx, time.Duration(50+s.dice.IntN(700))*time.Millisecond) }
	var flapping sync.WaitGroup
	flapping.Go(func() {
		for ctx.Err() == nil {
			rejoin := s.isolate(victims...)
			pause()
			rejoin()
			pause()
		}
	})
	return together(stop, flapping.Wait)
}
