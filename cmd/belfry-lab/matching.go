package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/routing"
	"github.com/belfry-mq/belfry/routing/filter"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
)

type matchingResult struct {
	Subscriptions int     `json:"subscriptions"`
	TopicUs       float64 `json:"topic_us"`
	SQLMs         float64 `json:"sql_ms"`
	XPathMs       float64 `json:"xpath_ms"`
	RegexMs       float64 `json:"regex_ms"`
}

// A kind of subscription has two forms, in which %[1]d is its number: one with a value to index on, and one with none.
// The event of a number matches just the subscription of that.
type subscriptionKind struct {
	about           soap.Subject
	indexed, opaque string
}

var (
	bySQL   = subscriptionKind{soap.BySQL, "customer = 'c%[1]d' AND total > 100", "serial BETWEEN %[1]d AND %[1]d.5 OR customer LIKE '%%x%[1]d'"}
	byXPath = subscriptionKind{soap.AboutMessage, "customer = 'c%[1]d' and total > 100", "serial >= %[1]d and serial < %[1]d.5 or contains(customer, 'x%[1]d')"}
	byRegex = subscriptionKind{soap.ByRegex, `shop/c%[1]d/(order|return)s?`, `(?i)[a-z]+/[a-c]0*%[1]d/(order|return)s?`}
)

func matchingCommand() *cobra.Command {
	return command("matching", "Time the matching of one event against many different subscriptions, with the broker's tables and filters", "",
		func(_ context.Context, l lab) (any, error) {
			r := &matchingResult{Subscriptions: 100_000}
			if l.quick {
				r.Subscriptions = 10_000
			}
			var errs [4]error
			r.TopicUs, errs[0] = timeTopics(r.Subscriptions)
			r.SQLMs, errs[1] = bySQL.time(r.Subscriptions)
			r.XPathMs, errs[2] = byXPath.time(r.Subscriptions)
			r.RegexMs, errs[3] = byRegex.time(r.Subscriptions)
			return r, errors.Join(errs[:]...)
		})
}

func eventOf(number int) *filter.Message {
	customer := fmt.Sprint("c", number)
	return &filter.Message{
		Topic:      []wsn.Name{{Local: "shop"}, {Local: customer}, {Local: "orders"}},
		Properties: map[string]any{"customer": customer, "serial": int64(number), "total": 120.5},
		Payload:    wsn.Element{XML: fmt.Appendf(nil, "<order><customer>%s</customer><serial>%d</serial><total>120.5</total></order>", customer, number)},
	}
}

// timeMatches returns the median of some rounds' mean times, in a unit. Each round has events of its own.
func timeMatches(subscriptions, events int, unit time.Duration, match func(*filter.Message) []int) (float64, error) {
	const rounds = 5
	var means []float64
	random := rand.New(rand.NewPCG(1, 2))
	for range rounds {
		numbers, messages := make([]int, events), make([]*filter.Message, events)
		for i := range numbers {
			numbers[i] = random.IntN(subscriptions)
			messages[i] = eventOf(numbers[i])
		}
		began := time.Now()
		for i, m := range messages {
			if found := match(m); len(found) != 1 || found[0] != numbers[i] {
				return 0, fmt.Errorf("the event %d has matched the subscriptions %v", numbers[i], found)
			}
			messages[i] = nil
		}
		means = append(means, float64(time.Since(began))/float64(events)/float64(unit))
	}
	return median(means), nil
}

// timeTopics gives a tenth of the subscriptions no step to begin with.
func timeTopics(subscriptions int) (float64, error) {
	var table routing.Table[int]
	for n := range subscriptions {
		pattern := "shop/c%d/orders"
		if n%10 == 0 {
			pattern = "*//c%d/*"
		}
		expression, err := topics.ParseText(fmt.Sprintf(pattern, n))
		if err != nil {
			return 0, err
		}
		table.Add([]topics.Expression{expression}, n)
	}
	found := make([]int, 0, 8)
	return timeMatches(subscriptions, 100_000, time.Microsecond, func(m *filter.Message) []int { return table.Match(found, m.Topic) })
}

// time files the subscriptions as a home does with those of one topic expression.
func (k subscriptionKind) time(subscriptions int) (float64, error) {
	filters, indexes, opaque := make([]*filter.Filter, subscriptions), map[string]*filter.Index[int]{}, []int(nil)
	for n := range filters {
		form := k.indexed
		if n%10 == 0 {
			form = k.opaque
		}
		f, err := filter.Compile([]soap.Query{{About: k.about, Text: fmt.Sprintf(form, n)}}, false)
		if err != nil {
			return 0, err
		}
		if filters[n] = f; f.Fields() == "" {
			opaque = append(opaque, n)
			continue
		} else if indexes[f.Fields()] == nil {
			indexes[f.Fields()] = filter.NewIndex[int](f)
		}
		indexes[f.Fields()].Add(f, n)
	}
	if len(opaque) != subscriptions/10 {
		return 0, fmt.Errorf("%d subscriptions have nothing to index on, and not a tenth", len(opaque))
	}
	return timeMatches(subscriptions, 40, time.Millisecond, func(m *filter.Message) []int {
		candidates := slices.Clone(opaque)
		for _, index := range indexes {
			index.Read(m)
			candidates = index.Candidates(candidates, m)
		}
		return slices.DeleteFunc(candidates, func(n int) bool {
			passes, _ := filters[n].Passes(m, filter.World{}) // or it is missing from what is found
			return !passes
		})
	})
}
