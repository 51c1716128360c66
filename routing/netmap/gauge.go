package netmap

import (
	"slices"
	"time"
)

const (
	// window is how many probes a gauge goes by.
	window = 32
	// lossCost is what a link costs that loses all probes. It grows with the square, so that one lost probe is no event.
	lossCost = time.Second
	// A link that has failed is on probation for firstProbation, and twice as long
	// each time that it fails again within forgiveAfter.
	firstProbation, lastProbation = 2 * time.Second, time.Minute
	forgiveAfter                  = 5 * time.Minute
)

// Gauge turns the probes of one link into what the map says of it. That changes
// seldom, since every head must hear of each change.
type Gauge struct {
	// Patience is how long a link may be silent before it is down.
	Patience time.Duration
	Link     Link

	// trips has the latest round trips, and lost for a probe that was not answered.
	trips                           []time.Duration
	answeredAt, failedAt, trustedAt time.Time
	probation                       time.Duration
}

const lost time.Duration = -1

// Answered counts a probe that has come back.
func (g *Gauge) Answered(now time.Time, trip time.Duration) {
	switch g.answeredAt = now; {
	case g.Link.State == Down:
		g.Link.State, g.trustedAt, g.trips = Suspected, now.Add(g.probation), nil
	case !now.Before(g.trustedAt):
		g.Link.State = Up
	}
	g.note(trip)
}

// Lost counts one that has not.
func (g *Gauge) Lost(sent, now time.Time) {
	if g.answeredAt.IsZero() {
		g.answeredAt = sent
	}
	if g.Link.State != Down && now.Sub(g.answeredAt) > g.Patience {
		if now.Sub(g.failedAt) > forgiveAfter {
			g.probation = 0
		}
		g.Link.State, g.failedAt, g.probation = Down, now, min(max(2*g.probation, firstProbation), lastProbation)
	} else if g.Link.State == Suspected {
		g.trustedAt = now.Add(g.probation)
	}
	g.note(lost)
}

func (g *Gauge) note(trip time.Duration) {
	if len(g.trips) == window {
		g.trips = g.trips[1:]
	}
	g.trips = append(g.trips, trip)
	r := g.Reading()
	loss := r.Loss * float64(len(g.trips)) / window // so that the first few count for little
	weight := r.RoundTrip + 2*r.Jitter + time.Duration(loss*loss*float64(lossCost))
	if old := g.Link.Weight; g.Link.State != Down && (weight-old).Abs() > old/4+hopCost/2 {
		g.Link.Weight = weight
	}
}

// Reading is what the latest probes have shown. The times are medians, which one slow probe does not move.
type Reading struct {
	RoundTrip, Jitter time.Duration
	// Loss is the share that was not answered.
	Loss float64
}

// Reading returns the gauge's.
func (g *Gauge) Reading() (r Reading) {
	trips := slices.DeleteFunc(slices.Clone(g.trips), func(trip time.Duration) bool { return trip == lost })
	r.RoundTrip, r.Loss = median(trips), float64(len(g.trips)-len(trips))/float64(max(len(g.trips), 1))
	for i, trip := range trips {
		trips[i] = (trip - r.RoundTrip).Abs()
	}
	r.Jitter = median(trips)
	return r
}

func median(values []time.Duration) time.Duration {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}
