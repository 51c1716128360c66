// Package balance chooses among the instances of a service. It has no clock and no socket.
// It is Belfry's own, and no part of the offered API.
package balance

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Policy is a way to choose.
type Policy string

// The policies.
const (
	Balanced    Policy = "balanced"
	Nearest     Policy = "nearest"
	LeastLoaded Policy = "least-loaded"
	Fastest     Policy = "fastest"
	Cheapest    Policy = "cheapest"
)

// Parse takes a policy's name, also with a space or an underscore for its hyphen.
func Parse(name string) (Policy, error) {
	p := Policy(strings.NewReplacer("_", "-", " ", "-").Replace(strings.ToLower(strings.TrimSpace(name))))
	if !slices.Contains([]Policy{Balanced, Nearest, LeastLoaded, Fastest, Cheapest}, p) {
		return "", fmt.Errorf("the policy is %.40q, and none of balanced, nearest, least-loaded, fastest and cheapest", name)
	}
	return p, nil
}

// Instance is what is known of one. Zero means unknown.
type Instance struct {
	// Distance is the round trip to its node, and Trip that from there to the instance.
	Distance, Trip time.Duration
	// Took is how long its calls have lately taken, from its node.
	Took time.Duration
	// Rate and Volume are calls and bytes a second.
	InFlight, Rate, Volume float64
	// It has reported these. Load is from 0 to 1.
	Load, Cores float64
	// Price is +Inf if it has none.
	Price float64
}

const (
	// noise is added to every expected time, so that the jitter of quick calls does not count.
	noise = 2 * time.Millisecond
	// TripStep is the least difference between two Trips that counts.
	TripStep = 5 * time.Millisecond
)

// Choose returns the index of an instance, of which there must be one. Random is in [0, 1).
func (p Policy) Choose(all []Instance, random float64) int {
	f := fieldOf(all)
	var best []int
	switch p {
	case Nearest:
		best = least(all, func(i *Instance) float64 { return float64(i.Distance + i.Trip.Truncate(TripStep)) })
	case LeastLoaded:
		best = least(all, f.burden)
	case Fastest:
		best = least(all, f.expected)
	case Cheapest:
		best = least(all, func(i *Instance) float64 { return i.Price })
	default:
		best = least(all, func(*Instance) float64 { return 0 })
	}
	// By lot, so that nodes which know the same do not all pick the same. The square makes a poor one rare.
	weights, sum := make([]float64, len(best)), 0.0
	for n, i := range best {
		cost := all[i].Distance.Seconds() + (f.took(&all[i])+noise).Seconds()*f.burden(&all[i])
		weights[n] = 1 / (cost * cost)
		sum += weights[n]
	}
	left := random * sum
	for n, weight := range weights {
		if left -= weight; left < 0 {
			return best[n]
		}
	}
	return best[len(best)-1]
}

// least returns the indexes of those with the lowest cost.
func least(all []Instance, cost func(*Instance) float64) (best []int) {
	lowest := math.Inf(1)
	for i := range all {
		if c := cost(&all[i]); c < lowest {
			lowest, best = c, append(best[:0], i)
		} else if c == lowest {
			best = append(best, i)
		}
	}
	return best
}

// field is what each instance is compared with.
type field struct {
	rate, volume, usualCores float64
	quickest                 time.Duration
}

func fieldOf(all []Instance) (f field) {
	reporting := 0.0
	for _, i := range all {
		f.rate, f.volume = f.rate+i.Rate, f.volume+i.Volume
		if i.Cores > 0 {
			f.usualCores, reporting = f.usualCores+i.Cores, reporting+1
		}
		if i.Took > 0 && (f.quickest == 0 || i.Took < f.quickest) {
			f.quickest = i.Took
		}
	}
	f.usualCores /= max(reporting, 1)
	return f
}

// took is hopeful about one that has not been timed, so that it gets to be.
func (f field) took(i *Instance) time.Duration { return cmp.Or(i.Took, f.quickest/2) }

// burden is 1 for an idle instance on usual hardware. Each call in flight adds as
// much, and so would all of the service's recent calls and bytes.
func (f field) burden(i *Instance) float64 {
	work := 1 + i.InFlight + (i.Rate/max(f.rate, 1)+i.Volume/max(f.volume, 1))/2
	if i.Cores > 0 {
		work *= f.usualCores / i.Cores
	}
	return work / room(i)
}

func room(i *Instance) float64 { return max(1-i.Load, 0.02) }

// expected is how long a call would take, in seconds, if it had to wait for a core.
func (f field) expected(i *Instance) float64 {
	return i.Distance.Seconds() + f.took(i).Seconds()*(1+i.InFlight/max(i.Cores, 1))/room(i)
}
