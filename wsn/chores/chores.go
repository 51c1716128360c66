// Package chores runs goroutines that end together, as those of one term of leadership
// do. It is Belfry's own, and no part of the offered API.
package chores

import (
	"context"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/wsn/retry"
)

// Group is a context that ends when it is told to stop. From then on it begins nothing.
type Group struct {
	context.Context
	// Lingering ends after it, when those under way have had their grace.
	Lingering context.Context

	end, abort context.CancelFunc
	mu         sync.Mutex
	running    sync.WaitGroup
	stops      []func()
}

// New returns a group. It must be stopped.
func New() *Group {
	g := new(Group)
	g.Lingering, g.abort = context.WithCancel(context.Background())
	g.Context, g.end = context.WithCancel(g.Lingering)
	return g
}

// Begin counts the caller as a chore until done is called, unless the group has ended.
func (g *Group) Begin() (done func(), ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.Err() != nil {
		return nil, false
	}
	g.running.Add(1)
	return g.running.Done, true
}

// Go runs f beside the caller, and reports whether it does.
func (g *Group) Go(f func()) bool {
	done, ok := g.Begin()
	if ok {
		go func() {
			defer done()
			f()
		}()
	}
	return ok
}

// After is Go after some time.
func (g *Group) After(wait time.Duration, f func()) *time.Timer {
	return time.AfterFunc(wait, func() { g.Go(f) })
}

// Every runs f at once, and again after each pause.
func (g *Group) Every(pause time.Duration, f func(context.Context)) {
	g.Go(func() {
		for ok := true; ok; ok = retry.Wait(g, pause) == nil {
			f(g)
		}
	})
}

// OnStop has Stop call some functions in their order, once the group has ended and before it waits.
func (g *Group) OnStop(stops ...func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stops = append(g.stops, stops...)
}

// Stop ends the group, and returns when all its chores have ended.
func (g *Group) Stop() { g.StopWithin(0) }

// StopWithin is Stop with some grace for those that go by Lingering.
func (g *Group) StopWithin(grace time.Duration) {
	g.mu.Lock()
	stops := g.stops
	g.stops = nil
	g.end()
	g.mu.Unlock()
	defer g.abort()
	defer time.AfterFunc(grace, g.abort).Stop()
	for _, stop := range stops {
		stop()
	}
	g.running.Wait()
}
