package faults

import (
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/belfry-mq/belfry/cmd/internal/rig/faulty"
)

// kind is one kind of fault.
type kind struct {
	name   string
	strike func(*scene) heal
	// replaces says that it costs a node its data or its place. A run has one such
	// fault at most, since two could take a majority of a shard.
	replaces bool
	// lingers keeps it up until all others are healed, and the other clients have been served.
	lingers bool
}

// heal ends a fault.
type heal = func()

var kinds = []kind{
	{name: "kill-leader", strike: func(s *scene) heal { return s.kill(s.leader()) }},
	{name: "kill-head", strike: func(s *scene) heal { return s.kill(s.head()) }},
	{name: "kill-cluster", strike: func(s *scene) heal { return s.kill(s.disabled(s.cluster())...) }},
	{name: "kill-all", strike: func(s *scene) heal { return s.kill(s.disabled(s.all())...) }},
	{name: "power-node", strike: func(s *scene) heal { return s.cutPower(s.node()) }},
	{name: "power-cluster", strike: func(s *scene) heal { return s.cutPower(s.disabled(s.cluster())...) }},
	{name: "power-all", strike: func(s *scene) heal { return s.cutPower(s.disabled(s.all())...) }},
	{name: "pause-node", strike: func(s *scene) heal { return s.pause(s.node()) }},
	{name: "pause-cluster", strike: func(s *scene) heal { return s.pause(s.disabled(s.cluster())...) }},
	{name: "partition-node", strike: func(s *scene) heal { return s.isolate(s.node()) }},
	{name: "partition-one-way", strike: (*scene).cutOneWay},
	{name: "partition-cluster", strike: (*scene).isolateCluster},
	{name: "partition-two-clusters", strike: (*scene).separateClusters},
	{name: "partition-flapping", strike: (*scene).flap},
	{name: "clock-jump", strike: (*scene).jumpClocks},
	{name: "add-node", strike: (*scene).addNode, replaces: true},
	{name: "remove-node", strike: (*scene).removeNode, replaces: true},
	{name: "wipe-node", strike: (*scene).wipeNode, replaces: true},
	{name: "damaged-file", strike: (*scene).damageFile, replaces: true},
	{name: "disk-full", strike: (*scene).fillDisk},
	{name: "disk-slow", strike: (*scene).slowDisk},
	{name: "disk-failing", strike: (*scene).failDisk},
	{name: "lost-replies", strike: func(s *scene) heal { return raise(&s.load.LosingReplies) }},
	{name: "consumer-slow", strike: func(s *scene) heal { return raise(&s.load.SlowConsumers) }, lingers: true},
	{name: "consumer-dead", strike: func(s *scene) heal { return raise(&s.load.DeadConsumers) }, lingers: true},
}

// These are never mixed with others.
var (
	destroySite = kind{name: "destroy-site", strike: (*scene).destroySite}
	takeover    = kind{name: "takeover", strike: (*scene).takeOver}
	killSource  = kind{name: "kill-move-source", strike: func(s *scene) heal { return s.breakMoves(true) }}
	killTarget  = kind{name: "kill-move-target", strike: func(s *scene) heal { return s.breakMoves(false) }}
)

func kindNamed(name string) kind {
	all := slices.Concat(kinds, []kind{destroySite, takeover, killSource, killTarget})
	return all[slices.IndexFunc(all, func(k kind) bool { return k.name == name })]
}

func raise(count *atomic.Int32) heal {
	count.Add(1)
	return func() { count.Add(-1) }
}

func (s *scene) kill(victims ...*member) heal {
	s.notef("kill -9 %v", victims)
	return s.each(victims, func(m *member) (undo, error) { return m.stop(syscall.SIGKILL) })
}

func (s *scene) cutPower(victims ...*member) heal {
	s.notef("cut the power of %v", victims)
	return s.each(victims, func(m *member) (undo, error) { return m.stop(faulty.PowerCut) })
}

func (s *scene) pause(victims ...*member) heal {
	s.notef("pause %v", victims)
	return s.each(victims, func(m *member) (undo, error) { return m.pause(), nil })
}

// jumpClocks moves those of a cluster, each its own way. Healing is a jump too. Three
// jumps stay within the day for which a publisher's session is remembered.
func (s *scene) jumpClocks() heal {
	var heals []heal
	for _, m := range s.cluster() {
		jump := pick(s.dice, []time.Duration{time.Second, time.Minute, 2 * time.Hour}) * pick(s.dice, []time.Duration{-1, 1})
		s.notef("move the clock of %v by %v", m, jump)
		heals = append(heals, s.afflict(func(c *faulty.Conditions) { c.ClockAhead += jump }, m))
	}
	return together(heals...)
}

// fillDisk leaves less than the watermark for publishers, or even than that for Raft.
func (s *scene) fillDisk() heal {
	victim, mib := s.node(), pick(s.dice, []uint64{200, 1})
	if s.disabled([]*member{victim}); s.schedule.Spread { // so it votes for homes everywhere
		s.disabled(s.all())
	}
	s.notef("leave %d MiB on the disk of %v", mib, victim)
	return s.afflict(func(c *faulty.Conditions) { c.FreeBytes = mib << 20 }, victim)
}

func (s *scene) slowDisk() heal {
	victim, delay := s.node(), pick(s.dice, []time.Duration{10, 100, 700})*time.Millisecond
	s.notef("have each sync of %v take %v", victim, delay)
	return s.afflict(func(c *faulty.Conditions) { c.SyncDelay = delay }, victim)
}

// failDisk is healed by a restart, as the node is meant to stop.
func (s *scene) failDisk() heal {
	victim, errno := s.node(), pick(s.dice, []syscall.Errno{syscall.EIO, syscall.ENOSPC})
	s.notef("fail the writes of %v: %v", victim, errno)
	reprieve := victim.doom()
	mend := s.afflict(func(c *faulty.Conditions) { c.DiskError = errno }, victim)
	return func() { together(mend, reprieve, s.cutPower(victim))() }
}

// together heals in order.
func together(heals ...heal) heal {
	return func() {
		for _, heal := range heals {
			heal()
		}
	}
}
