package peer

import (
	"slices"
	"testing"

	"github.com/belfry-mq/belfry/pde/sched"
)

func TestALimitLetsAnUrgentClassAheadOfBackupsAndStarvesNeither(t *testing.T) {
	classes, n := sched.DefaultClasses(), new(Network)
	n.SetWeights(classes.Weights())
	l := n.NewLimit(1 << 30)
	l.timing = true // as if the bucket were in debt
	var turns []chan struct{}
	for _, lane := range []Lane{Bulk, Data, LaneFor(classes.Lane(0))} {
		for range 10 {
			turns = append(turns, l.ask(lane.class(), sched.Quantum))
		}
	}
	order := ""
	for l.queue.Len() > 0 {
		order += string("bdc"[slices.Index(turns, l.queue.Pop(classes.Weights()).turn)/10])
	}
	if order != "ccccccccbbccbbbbbbbbdddddddddd" {
		t.Errorf("pieces of critical messages, bulk and data go as %s", order)
	}
}
