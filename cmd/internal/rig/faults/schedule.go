package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// Schedule is the faults of one run.
type Schedule struct {
	// Seed also chooses the victims, and where the clients are.
	Seed   uint64
	Faults []Fault
	// Spread asks for an overlay of that placement.
	Spread bool
}

// takesOver reports whether it has an outside backup take over, which may lose messages.
func (s Schedule) takesOver() bool { return len(s.Faults) > 0 && s.Faults[0].Kind == takeover.name }

// breaksMoves reports whether it kills nodes in the middle of agents' moves.
func (s Schedule) breaksMoves() bool {
	return len(s.Faults) > 0 && (s.Faults[0].Kind == killSource.name || s.Faults[0].Kind == killTarget.name)
}

// Fault strikes some time after messages have begun to flow, and is healed some time after that.
type Fault struct {
	Kind    string
	At, For time.Duration
	// Outlast keeps it up, too, until the clients that it should not stop have been served.
	Outlast bool
}

// Plan returns the schedules of so many seeds from first on. Even seeds go through
// the kinds, one at a time, and then have no fault. Odd seeds mix two to four.
// Of every fifty seeds, the last ten have the placement spread, and two of those destroy a site.
func Plan(first uint64, count int) (schedules []Schedule) {
	for seed := first; len(schedules) < count; seed++ {
		schedules = append(schedules, plan(seed))
	}
	return schedules
}

// PlanTakeovers is Plan for runs in which a site is lost, and its outside backups take over.
func PlanTakeovers(first uint64, count int) (schedules []Schedule) {
	for seed := first; len(schedules) < count; seed++ {
		dice := rand.New(rand.NewPCG(seed, 0))
		schedules = append(schedules, Schedule{Seed: seed, Faults: []Fault{{Kind: takeover.name, At: leastSlack, For: upTo(dice, 1000)}}})
	}
	return schedules
}

// PlanMoves is Plan for runs in which one end of an agent's move is killed, at each step in turn. Four seeds have every case.
func PlanMoves(first uint64, count int) (schedules []Schedule) {
	for seed := first; len(schedules) < count; seed++ {
		schedules = append(schedules, Schedule{Seed: seed, Faults: []Fault{{Kind: []kind{killSource, killTarget}[seed%2].name}}})
	}
	return schedules
}

func plan(seed uint64) Schedule {
	s, dice := Schedule{Seed: seed, Spread: (seed+49)%50 >= 40}, rand.New(rand.NewPCG(seed, 0))
	if s.Spread && seed%5 == 0 {
		s.Faults = []Fault{{destroySite.name, upTo(dice, 500), upTo(dice, 2000), true}}
		return s
	}
	if seed%2 == 0 {
		if i := int(seed / 2 % uint64(len(kinds)+1)); i < len(kinds) {
			s.Faults = []Fault{{kinds[i].name, upTo(dice, 500), upTo(dice, 2000), dice.IntN(3) > 0}}
		}
		return s
	}
	for count, replacing := 2+dice.IntN(3), false; len(s.Faults) < count; {
		if k := pick(dice, kinds); !replacing || !k.replaces {
			s.Faults, replacing = append(s.Faults, Fault{Kind: k.name, At: upTo(dice, 1500), For: upTo(dice, 2000)}), replacing || k.replaces
		}
	}
	slices.SortStableFunc(s.Faults, func(a, b Fault) int { return int(a.At - b.At) })
	return s
}

func (s Schedule) String() string {
	var faults []string
	if s.Spread {
		faults = append(faults, "spread")
	}
	if len(s.Faults) == 0 {
		faults = append(faults, "no fault")
	}
	for _, f := range s.Faults {
		text := fmt.Sprintf("%s at %v for %v", f.Kind, f.At, f.For)
		if f.Outlast {
			text += " or more"
		}
		faults = append(faults, text)
	}
	return fmt.Sprintf("seed %d (%s)", s.Seed, strings.Join(faults, ", "))
}

func upTo(dice *rand.Rand, ms int) time.Duration {
	return time.Duration(dice.IntN(ms)) * time.Millisecond
}

func pick[T any](dice *rand.Rand, among []T) T { return among[dice.IntN(len(among))] }
