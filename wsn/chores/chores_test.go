package chores

import (
	"context"
	"fmt"
	"testing"
	"time"
)

func TestStopWaitsForChoresAndLetsNoMoreBegin(t *testing.T) {
	g, steps := New(), make(chan string, 4)
	g.OnStop(func() { steps <- "stopped" })
	g.Go(func() {
		steps <- fmt.Sprint(<-steps, " ", g.Err() != nil, " ", g.Lingering.Err() != nil, " ", g.Go(func() {}))
	})
	if g.StopWithin(time.Hour); len(steps) != 1 || <-steps != "stopped true false false" || g.Lingering.Err() == nil {
		t.Error("the chore has not seen the group end before its grace, or Stop has not waited for it")
	}
}

func TestAChoreIsCutOffAfterItsGrace(t *testing.T) {
	g, rounds, cutOff := New(), make(chan bool), false
	g.Every(time.Nanosecond, func(ctx context.Context) {
		select {
		case rounds <- true:
		case <-ctx.Done():
		}
	})
	g.Go(func() { <-g.Lingering.Done(); cutOff = true })
	<-rounds
	<-rounds
	if g.StopWithin(time.Millisecond); !cutOff {
		t.Error("Stop has not waited")
	}
}
