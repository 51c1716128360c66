package sla

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/wsn/units"
)

// Aim is what is to become of a cost.
type Aim int

// The aims. An SLA that only pins has None.
const (
	None Aim = iota
	Minimise
	Maximise
	Under
)

// Goal is an aim for a weighted sum, which is that of one instance.
type Goal struct {
	// Text is as it was written.
	Text      string
	Aim       Aim
	Weights   Costs
	Threshold float64
}

// plainNames has the usual sums. A component's own name will do too.
var plainNames = map[string]Costs{
	"response-time": weighing(times...),
	"latency":       weighing(MessageLatency, ServiceLatency),
	"bandwidth":     weighing(MessageSize),
	"messages":      weighing(MessageRate),
	"load":          weighing(EngineLoad),
	"cost":          weighing(Price),
}

var (
	lowest  = regexp.MustCompile(`^(?:least|fewest|lowest|shortest|minimi[sz]e|minimum|min) (.+)$`)
	highest = regexp.MustCompile(`^(?:most|highest|maximi[sz]e|maximum|max) (.+)$`)
	bounded = regexp.MustCompile(`^(?:keep )?(.+?)(?: (?:under|below|within|at most|less than) | ?(?:<=?|≤) ?)(.+)$`)
)

// parseGoal reads such as "least bandwidth". Unless sum is zero, that is what "cost" stands for.
func parseGoal(text string, sum Costs) (g Goal, err error) {
	g.Text = strings.Join(strings.Fields(text), " ")
	words, measure, bound := strings.TrimSuffix(strings.ToLower(g.Text), "."), "", ""
	switch least, most, under := lowest.FindStringSubmatch(words), highest.FindStringSubmatch(words), bounded.FindStringSubmatch(words); {
	case least != nil:
		g.Aim, measure = Minimise, least[1]
	case most != nil:
		g.Aim, measure = Maximise, most[1]
	case under != nil:
		g.Aim, measure, bound = Under, under[1], under[2]
	default:
		return g, fmt.Errorf(`the goal is %.80q: write it as "least bandwidth", "most load" or "response time under 3 s"`, g.Text)
	}
	if g.Weights, err = weightsOf(hyphenated(measure), sum); err == nil && g.Aim == Under {
		g.Threshold, err = threshold(bound, g.Weights, sum != Costs{})
	}
	return g, err
}

func hyphenated(name string) string {
	return strings.NewReplacer(" ", "-", "_", "-", "marshaling", "marshalling").Replace(strings.ToLower(name))
}

func weightsOf(measure string, sum Costs) (Costs, error) {
	component := slices.Index(componentNames[:], measure)
	switch given := (sum != Costs{}); {
	case given && measure == "cost":
		return sum, nil
	case given:
		return sum, errors.New(`the goal does not use the weights under cost: write it as "least cost" or "cost under 3"`)
	case component >= 0:
		return weighing(Component(component)), nil
	case plainNames[measure] != Costs{}:
		return plainNames[measure], nil
	}
	valid := slices.Concat(slices.Sorted(maps.Keys(plainNames)), componentNames[:])
	return sum, fmt.Errorf("the goal is about %.60q, and none of %s", measure, strings.Join(valid, ", "))
}

var timeWords = strings.NewReplacer(
	"milliseconds", "ms", "millisecond", "ms", "seconds", "s", "second", "s", "secs", "s", "sec", "s", "minutes", "m", "minute", "m", "min", "m", "hours", "h", "hour", "h", " ", "",
)

// duration is units.ParseDuration for one that may be spelled out.
func duration(text string) (time.Duration, error) {
	return units.ParseDuration(timeWords.Replace(strings.ToLower(text)))
}

// threshold needs a unit for a time. A sum of the operator's own may have any, or none.
func threshold(text string, weights Costs, own bool) (float64, error) {
	var size units.Bytes
	number, plain := positive(text)
	long, err := duration(text)
	switch timed, sized := weights.Timed() && !own, weights.Only(MessageSize) && !own; {
	case plain && !timed:
		return number, nil
	case err == nil && long > 0 && (timed || own):
		return long.Seconds(), nil
	case size.Set(strings.Replace(text, "bytes", "B", 1)) == nil && size > 0 && (sized || own):
		return float64(size), nil
	case timed:
		return 0, fmt.Errorf("the threshold is %.40q, and not a time with its unit, such as 3 s or 250 ms", text)
	case sized:
		return 0, fmt.Errorf("the threshold is %.40q, and not a size for one instance, such as 200 kB", text)
	}
	return 0, fmt.Errorf("the threshold is %.40q, and not a number above 0", text)
}

// largest keeps sums of products finite.
const largest = 1e15

func positive(text string) (float64, bool) {
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil && number > 0 && number <= largest
}

// Show writes a cost in the goal's unit.
func (g Goal) Show(cost float64) string {
	switch {
	case g.Weights.Timed() && math.Abs(cost) < 1:
		return Round(cost*1000) + " ms"
	case g.Weights.Timed():
		return Round(cost) + " s"
	case g.Weights == weighing(MessageSize):
		return Round(cost/1000) + " kB"
	case g.Weights == weighing(MessageRate):
		return Round(cost) + " messages"
	}
	return Round(cost)
}

// Round writes three digits of a number, and no exponent.
func Round(number float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(number, 'g', 3, 64), 64) // which it has just written
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
