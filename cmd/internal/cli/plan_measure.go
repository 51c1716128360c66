package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/belfry-mq/belfry/broker/priority"
	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/pde/plan"
	"github.com/belfry-mq/belfry/pde/sched"
)

// measure takes from a running broker what the flags leave open.
func (p *planner) measure(ctx context.Context, progress io.Writer, root func() (string, error)) error {
	if p.watch <= 0 || p.watch > time.Minute {
		return fmt.Errorf("--for is %v, and must be above 0 and at most 60s", p.watch)
	}
	api, err := root()
	if err != nil {
		return err
	}
	api += "/api/v1"
	target, err := findTarget(ctx, api, p.subscription)
	if err != nil {
		return err
	}
	path, name := "/subscriptions/"+url.PathEscape(target.ID), "subscription "+target.ID
	if target.PullPoint != "" {
		path, name = "/pullpoints/"+url.PathEscape(target.PullPoint), "PullPoint "+target.PullPoint
	}
	if p.subscription == "" {
		fmt.Fprintf(progress, "The busiest subscription is %s, to %s; --subscription names another.\n", target.ID, target.Consumer)
	}
	if target.PullPoint != "" && p.service.values == nil {
		return fmt.Errorf("the broker cannot time the reader of %s: say how many messages a second it can take, with --service", name)
	}
	fmt.Fprintf(progress, "Watching %s for %v.\n", name, p.watch)
	var load priority.Load
	if err := rest.Call(ctx, http.MethodGet, api+path+"/load?for="+url.QueryEscape(p.watch.String()), nil, &load); err != nil {
		return err
	}
	if err := p.adoptTraffic(load); err != nil {
		return err
	}
	return p.adoptConsumer(load)
}

func (p *planner) adoptTraffic(load priority.Load) error {
	if load.Seconds <= 0 || len(load.Arrived) != len(load.Classes) {
		return errors.New("the broker's answer is not a measurement of load")
	}
	s, arrived := &p.scenario, int64(0)
	duration := func(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
	for i, c := range load.Classes {
		class := sched.Class{Name: c.Name, Weight: c.Weight, Deadline: duration(c.DeadlineSeconds), Lifetime: duration(c.LifetimeSeconds)}
		s.Classes = append(s.Classes, plan.Class{Class: class, Named: c.Used, Arrival: float64(load.Arrived[i]) / load.Seconds})
		arrived += load.Arrived[i]
	}
	if arrived == 0 && p.arrival.values == nil {
		return fmt.Errorf("no message came in %v: watch longer with --for, or give the rates with --arrival", p.watch)
	}
	if !p.flags.Changed("buffer") {
		s.Room = int(load.Room)
	}
	return nil
}

func (p *planner) adoptConsumer(load priority.Load) error {
	s := &p.scenario
	if !p.flags.Changed("batch") {
		s.Batch = max(load.MaxBatch, 1)
	}
	if !p.flags.Changed("transit") {
		s.Transit = load.TransitSeconds
	}
	var messages, seconds []float64
	for _, push := range load.Pushes {
		messages, seconds = append(messages, float64(push.Messages)), append(seconds, push.Seconds)
	}
	times, rate, overhead, err := plan.Fit(messages, seconds)
	switch {
	case err != nil && p.service.values == nil:
		return fmt.Errorf("the consumer took nothing in %v: watch longer with --for, or say how fast it is with --service", p.watch)
	case err == nil && !p.flags.Changed("times"):
		s.Times = times
	}
	if p.service.values == nil { // the measured overhead goes only with the measured rate
		if p.service.values = []float64{rate}; !p.flags.Changed("overhead") {
			s.Overhead = overhead
		}
	}
	return nil
}

// target is a subscription in the admin API.
type target struct {
	ID, Consumer, PullPoint              string
	Backlog, Delivered, Expired, Evicted int64
}

func (t target) messages() int64 { return t.Backlog + t.Delivered + t.Expired + t.Evicted }

// findTarget returns the subscription or PullPoint with an id, or without one the busiest subscription.
func findTarget(ctx context.Context, api, id string) (t target, err error) {
	if id == "" {
		return findBusiest(ctx, api)
	}
	err = rest.Call(ctx, http.MethodGet, api+"/subscriptions/"+url.PathEscape(id), nil, &t)
	if err != nil && rest.Call(ctx, http.MethodGet, api+"/pullpoints/"+url.PathEscape(id), nil, &t) == nil {
		return target{PullPoint: id}, nil
	}
	return t, err
}

// findBusiest returns the subscription that has had the most messages.
func findBusiest(ctx context.Context, api string) (busiest target, err error) {
	for after := ""; ; {
		var page struct {
			Items []target
			Next  string
		}
		if err := rest.Call(ctx, http.MethodGet, api+"/subscriptions?limit=1000&after="+url.QueryEscape(after), nil, &page); err != nil {
			return busiest, err
		}
		for _, t := range page.Items {
			if busiest.ID == "" || t.messages() > busiest.messages() {
				busiest = t
			}
		}
		if after = page.Next; after == "" {
			break
		}
	}
	if busiest.ID == "" {
		return busiest, errors.New("the broker has no subscription to measure")
	}
	return busiest, nil
}
