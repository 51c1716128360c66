package cli

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

func planCommand() *cobra.Command {
	return family("plan", "Predict delays, losses and how much more load fits", planBrokerCommand(), planReactorCommand())
}

// perClass is a flag with a value for each class. Unlike pflag's lists, it says what is wrong in a user's words.
type perClass[T any] struct {
	values []T
	parse  func(string) (T, error)
}

func (p *perClass[T]) Set(text string) error {
	p.values = nil
	for field := range strings.SplitSeq(text, ",") {
		value, err := p.parse(strings.TrimSpace(field))
		if err != nil {
			return err
		}
		p.values = append(p.values, value)
	}
	return nil
}

func (p *perClass[T]) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(p.values), "[]"), " ", ",")
}

func (*perClass[T]) Type() string { return "list" }

func parseRate(text string) (float64, error) {
	rate, err := strconv.ParseFloat(strings.TrimSuffix(text, "/s"), 64)
	if err != nil || math.IsNaN(rate) || math.IsInf(rate, 0) {
		return 0, fmt.Errorf("%.40q is not a rate: write a finite number a second, such as 0.4 or 250", text)
	}
	return rate, nil
}

func parseCount(text string) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a whole number, or is too large", text)
	}
	return count, nil
}

// figure writes three digits of a number, and no exponent unless it is tiny.
func figure(n float64) string {
	if n == 0 || n < 1e-4 {
		return strconv.FormatFloat(n, 'g', 2, 64)
	}
	return strconv.FormatFloat(n, 'f', max(2-int(math.Floor(math.Log10(n*1.0005))), 0), 64)
}

// percent writes a share so that nearly all does not look like all.
func percent(share float64) string {
	switch {
	case share < 0.99:
		return figure(100*share) + "%"
	case share < 1:
		return fmt.Sprintf("%.2f%%", min(100*share, 99.99))
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

// timeText writes seconds in the unit that suits them.
func timeText(seconds float64) string {
	switch {
	case seconds < 1:
		return figure(1000*seconds) + " ms"
	case seconds < 120:
		return figure(seconds) + " s"
	case seconds < 2*3600:
		return figure(seconds/60) + " min"
	case seconds < 48*3600:
		return figure(seconds/3600) + " h"
	}
	return figure(seconds/(24*3600)) + " days"
}
