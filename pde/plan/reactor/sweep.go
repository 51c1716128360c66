package reactor

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// maxPoints bounds the values of a sweep, and maxSweptStates the states of all its chains together.
const maxPoints, maxSweptStates = 1000, 10 * MaxStates

// Sweep varies one parameter of one class.
type Sweep struct {
	// Parameter is arrival, service or buffer.
	Parameter string `json:"parameter"`
	// Class counts from 1.
	Class  int       `json:"class"`
	Values []float64 `json:"values"`
}

var sweepSyntax = regexp.MustCompile(`^(arrival|service|buffer)s?[-_ ]?(\d{0,3})(?:[=:]([^:]+):([^:]+)(?::([^:]+))?)?$`)

// ParseSweep reads PARAMETER[CLASS][=FROM:TO[:STEP]]. The class is the first unless it is
// named, and the range goes from the model's own value to five times that.
func ParseSweep(text string, m Model) (Sweep, error) {
	if err := m.check(); err != nil {
		return Sweep{}, err
	}
	parts := sweepSyntax.FindStringSubmatch(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(text)), "..", ":"))
	if parts == nil {
		return Sweep{}, fmt.Errorf("cannot sweep %.40q: write arrival, service or buffer, the class, and FROM:TO:STEP, as in arrival1=0.4:2.0:0.1", text)
	}
	s := Sweep{Parameter: parts[1], Class: 1}
	if parts[2] != "" {
		s.Class, _ = strconv.Atoi(parts[2])
	}
	if s.Class < 1 || s.Class > len(m.Buffer) {
		return Sweep{}, fmt.Errorf("cannot sweep class %d: the classes are numbered from 1 to %d", s.Class, len(m.Buffer))
	}
	own := map[string]float64{"arrival": m.Arrival[s.Class-1], "service": m.Service[s.Class-1], "buffer": float64(m.Buffer[s.Class-1])}[s.Parameter]
	bounds := [3]float64{own, 5 * own, 0}
	for i, part := range parts[3:] {
		if part == "" {
			continue
		}
		n, err := strconv.ParseFloat(strings.TrimSpace(part), 64)
		if err != nil || !(n >= minRate && n <= maxRate) {
			return Sweep{}, fmt.Errorf("cannot sweep %s: %.20q is not a positive number from %g to %g", s, part, minRate, maxRate)
		}
		if bounds[i] = n; s.Parameter == "buffer" && n != math.Trunc(n) {
			return Sweep{}, fmt.Errorf("cannot sweep %s: %v is not a whole number", s, n)
		}
	}
	err := s.span(bounds[0], bounds[1], bounds[2])
	return s, err
}

// span fills in the values. A step of 0 is a sixteenth of the range.
func (s *Sweep) span(from, to, step float64) error {
	if step == 0 {
		if step = (to - from) / 16; s.Parameter == "buffer" {
			step = math.Ceil(step)
		}
	}
	points := math.Floor((to-from)/step+1e-9) + 1
	switch {
	case to <= from || points < 2:
		return fmt.Errorf("cannot sweep %s from %v to %v: in FROM:TO:STEP, TO must be at least one STEP above FROM", s, from, to)
	case points > maxPoints:
		return fmt.Errorf("the sweep has %.0f values, and the limit is %d: take a larger step", points, maxPoints)
	case step < 1e-5*to:
		return fmt.Errorf("cannot sweep %s: beside %v, a step of %.3g is too small to show anything", s, to, step)
	}
	for i := range int(points) {
		value, _ := strconv.ParseFloat(fmt.Sprintf("%.12g", from+float64(i)*step), 64) // 0.7, and not 0.7000000000000001
		s.Values = append(s.Values, value)
	}
	return nil
}

// String names what is varied, as ParseSweep reads it.
func (s Sweep) String() string { return s.Parameter + strconv.Itoa(s.Class) }

func (s Sweep) apply(m Model, value float64) Model {
	m = m.clone()
	switch s.Parameter {
	case "arrival":
		m.Arrival[s.Class-1] = value
	case "service":
		m.Service[s.Class-1] = value
	default:
		m.Buffer[s.Class-1] = int(value)
	}
	return m
}

// Run solves the model at each value.
func (s Sweep) Run(ctx context.Context, m Model) (Curves, error) {
	states := 0
	for _, value := range s.Values {
		varied := s.apply(m, value)
		if err := varied.check(); err != nil {
			return Curves{}, fmt.Errorf("at %s=%v, %w", s, value, err)
		}
		states += space(varied.Buffer).size()
	}
	if states > maxSweptStates {
		return Curves{}, fmt.Errorf("the sweep has %d states in all, and the limit is %d: take a larger step or smaller buffers", states, maxSweptStates)
	}
	c := Curves{Sweep: s}
	for _, value := range s.Values {
		r, err := Solve(ctx, s.apply(m, value))
		if err != nil {
			return Curves{}, fmt.Errorf("at %s=%v, %w", s, value, err)
		}
		c.Results = append(c.Results, r)
	}
	c.Crossings = c.crossings()
	return c, nil
}
