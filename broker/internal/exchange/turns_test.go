package exchange

import (
	"testing"

	"github.com/belfry-mq/belfry/pde/sched"
)

func TestAChangeOfWeightsWakesTheLaneWhoseTurnItBecomes(t *testing.T) {
	const first, second = sched.Default, sched.Default + 1
	var link turns
	before, after := &sched.Weights{first: 1, second: 8}, &sched.Weights{first: 200, second: 8}
	if link.take(first, 10*sched.Quantum, before) != nil || link.take(second, sched.Quantum, before) != nil {
		t.Fatal("a lane with some of its share left has to wait")
	}
	sleeping := link.take(first, sched.Quantum, before)
	if sleeping == nil || link.take(second, sched.Quantum, after) == nil {
		t.Fatal("a lane has gone out of turn")
	}
	select {
	case <-sleeping:
	default:
		t.Error("each lane waits for the other")
	}
}
