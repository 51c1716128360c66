package balance

import (
	"math"
	"testing"
	"time"
)

const ms = time.Millisecond

// shareOfFirst tries the whole range of the lot.
func shareOfFirst(p Policy, all ...Instance) (share float64) {
	const lots = 1000
	for lot := range lots {
		if p.Choose(all, (float64(lot)+0.5)/lots) == 0 {
			share++
		}
	}
	return share / lots
}

func TestTheBetterInstanceIsPreferred(t *testing.T) {
	for _, c := range []struct {
		policy        Policy
		better, worse Instance
		least         float64
	}{
		{Nearest, Instance{Distance: ms, InFlight: 50}, Instance{Distance: 2 * ms}, 1},
		{Nearest, Instance{Distance: ms}, Instance{Trip: 20 * ms}, 1},
		{Nearest, Instance{Trip: 4 * ms}, Instance{Trip: ms, InFlight: 3}, 0.9},
		{LeastLoaded, Instance{Distance: time.Second, InFlight: 1}, Instance{InFlight: 2}, 1},
		{LeastLoaded, Instance{Rate: 10}, Instance{Rate: 11}, 1},
		{LeastLoaded, Instance{Volume: 1e3}, Instance{Volume: 1e6}, 1},
		{LeastLoaded, Instance{InFlight: 1}, Instance{Load: 0.8}, 1},
		{LeastLoaded, Instance{InFlight: 4, Cores: 16}, Instance{InFlight: 1, Cores: 2}, 1},
		{Fastest, Instance{Took: 5 * ms, Distance: 10 * ms}, Instance{Took: 20 * ms}, 1},
		{Fastest, Instance{Took: 20 * ms}, Instance{Took: 5 * ms, InFlight: 4}, 1},
		{Fastest, Instance{}, Instance{Took: ms}, 1},
		{Cheapest, Instance{Price: 1, InFlight: 50}, Instance{Price: 1.01}, 1},
		{Cheapest, Instance{Price: 1e9}, Instance{Price: math.Inf(1)}, 1},
		{Cheapest, Instance{Price: math.Inf(1)}, Instance{Price: math.Inf(1), Load: 1}, 0.99},
		{Balanced, Instance{Took: 2 * ms}, Instance{Took: 20 * ms}, 0.95},
		{Balanced, Instance{Took: 5 * ms}, Instance{Took: 5 * ms, Distance: 80 * ms}, 0.99},
		{Balanced, Instance{Took: 5 * ms, Distance: 80 * ms}, Instance{Took: 5 * ms, InFlight: 50}, 0.9},
	} {
		if share, reversed := shareOfFirst(c.policy, c.better, c.worse), shareOfFirst(c.policy, c.worse, c.better); share < c.least || math.Abs(share+reversed-1) > 0.002 {
			t.Errorf("%s gives %+v a share of %v beside %+v, which has %v when it comes first", c.policy, c.better, share, c.worse, reversed)
		}
	}
}

func TestEqualInstancesShareEqually(t *testing.T) {
	for _, name := range []string{"balanced", "Nearest", "least loaded", "fastest", "cheapest"} {
		p, err := Parse(name)
		if share := shareOfFirst(p, make([]Instance, 4)...); err != nil || math.Abs(share-0.25) > 0.002 {
			t.Errorf("%s: %v, %v", name, share, err)
		}
	}
}
