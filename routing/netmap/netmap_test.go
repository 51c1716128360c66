package netmap

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/belfry-mq/belfry/wsn/topics/topicstest"
)

func TestMain(m *testing.M) { topicstest.Main(m) }

const ms = time.Millisecond

// links is a map whose keys are two letters.
type links map[string]Link

func (l links) asMap(clusters string) Map {
	m := Map{Link: func(a, b string) (Link, bool) { link, ok := l[min(a, b)+max(a, b)]; return link, ok }}
	for _, name := range clusters {
		m.Clusters = append(m.Clusters, string(name))
	}
	return m
}

func TestNoPathIsCheaperThanTheOneFound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := links{}
		m := l.asMap("abcde")
		for i, a := range m.Clusters {
			for _, b := range m.Clusters[i+1:] {
				if state := rapid.IntRange(-1, int(Down)).Draw(t, a+b); state >= 0 {
					l[a+b] = Link{State(state), time.Duration(rapid.IntRange(0, 200).Draw(t, "weight")) * ms}
				}
			}
		}
		found, cheapest := m.Cheapest("a"), map[string]time.Duration{}
		var walk func(via []string)
		walk = func(via []string) {
			for _, to := range m.Clusters[1:] {
				if path, ok := m.follow("a", via, to); ok && !slices.Contains(via, to) {
					if cost, had := cheapest[to]; !had || path.Cost < cost {
						cheapest[to] = path.Cost
					}
					walk(append(slices.Clip(via), to))
				}
			}
		}
		walk(nil)
		for to, cost := range cheapest {
			if path, _ := m.follow("a", found[to].Via, to); path.Cost != cost || found[to].Cost != cost || len(found) != len(cheapest) {
				t.Fatalf("to %s: %+v, where %v would do", to, found[to], cost)
			}
		}
	})
}

// course probes the link from a to c twice a second, and returns each path that a has taken there.
func course(probes int, trip func(probe int) time.Duration) (taken []string) {
	l := links{"ab": {Weight: 20 * ms}, "bc": {Weight: 20 * ms}}
	gauge, router, now := Gauge{Patience: 1500 * ms}, Router{From: "a"}, time.Unix(1e9, 0)
	for probe := range probes {
		if now = now.Add(500 * ms); trip(probe) == lost {
			gauge.Lost(now, now)
		} else {
			gauge.Answered(now, trip(probe))
		}
		l["ac"] = gauge.Link
		router.Update(l.asMap("abc"), now)
		taken = append(taken, fmt.Sprint(router.Paths["c"].Via))
	}
	return slices.Compact(taken)
}

func TestPathsChangeForGoodReasonsOnly(t *testing.T) {
	during := func(so bool, trip time.Duration) time.Duration {
		return map[bool]time.Duration{true: trip, false: 40 * ms}[so]
	}
	for _, c := range []struct {
		link string
		trip func(probe int) time.Duration
		want string
	}{
		{"wobbles round the cost of the detour", func(p int) time.Duration { return time.Duration(45+p/40%2*15) * ms }, "[[]]"},
		{"is slow for 20 s in every 40", func(p int) time.Duration { return during(p/40%2 == 1, 300*ms) }, "[[] [b] [] [b] [] [b] []]"}, // three changes in five minutes
		{"has a slow probe now and then", func(p int) time.Duration { return during(p%7 == 6, time.Second) }, "[[]]"},
		{"loses a probe now and then", func(p int) time.Duration { return during(p%20 == 19, lost) }, "[[]]"},
		{"loses every other probe", func(p int) time.Duration { return during(p%2 == 1, lost) }, "[[] [b]]"},
		{"is slow for a while", func(p int) time.Duration { return during(p/100 == 1, 300*ms) }, "[[] [b] []]"},
		{"fails for a while", func(p int) time.Duration { return during(p/100 == 1, lost) }, "[[] [b] []]"},
		{"fails every 4 s for five minutes", func(p int) time.Duration { return during(p < 600 && p/4%2 == 1, lost) }, "[[] [b] []]"},
		{"fails every 20 s for five minutes", func(p int) time.Duration { return during(p < 600 && p%40 >= 35, lost) }, "[[] [b] [] [b] [] [b] []]"}, // until its probation outlasts that
	} {
		if got := fmt.Sprint(course(900, c.trip)); got != c.want {
			t.Errorf("over a link that %s: %s, want %s", c.link, got, c.want)
		}
	}
}

func TestAGaugeReadsRoundTripJitterAndLoss(t *testing.T) {
	g, now := Gauge{Patience: time.Minute}, time.Unix(1e9, 0)
	for _, trip := range []time.Duration{30 * ms, 34 * ms, 26 * ms} {
		g.Answered(now, trip)
	}
	g.Lost(now, now)
	if got := g.Reading(); got != (Reading{30 * ms, 4 * ms, 0.25}) {
		t.Errorf("got %+v", got)
	}
}
