package plan

import (
	"errors"
	"fmt"
	"math"

	"github.com/belfry-mq/belfry/pde/sched"
)

// Scenario is a mailbox, what comes for it, and its consumer.
type Scenario struct {
	// Classes has the most urgent first.
	Classes []Class
	// Regular has the messages of each class arrive at even intervals, and not as a Poisson process.
	Regular bool
	// Room is how many messages may wait beside those being sent. 0 is no limit.
	Room int
	// Batch is the most messages in a request, and Overhead the seconds that one takes beside its messages.
	Batch    int
	Overhead float64
	// Transit is the seconds from publication to the mailbox.
	Transit float64
	Times   Times
	Goal    Goal

	Seed uint64
	// Messages is how many are simulated, after a warm-up.
	Messages int
}

// Class is one of the broker's, and its traffic. A Lifetime of 0 is none.
type Class struct {
	sched.Class
	// Arrival is in messages a second, and so is Service: how fast the consumer takes them, overhead aside.
	Arrival, Service float64
	// Named says that it is the default class or that a rule names it. It then bears on the
	// length of batches even while nothing of it arrives.
	Named bool
}

// Goal is what each class must keep to, beside a backlog that does not grow.
type Goal struct {
	// EDOR is the least for a class with a deadline.
	EDOR float64
	// Loss is the greatest share that may expire or be evicted.
	Loss float64
}

// DefaultClasses returns the broker's own if there are as many. Otherwise they
// have no deadlines, and each has twice the weight of the next.
func DefaultClasses(count int) ([]Class, error) {
	if err := checkCount(count); err != nil {
		return nil, err
	}
	classes, usual := make([]Class, count), sched.DefaultClasses().List
	for i := range classes {
		classes[i].Class = sched.Class{Name: fmt.Sprint("class", i+1), Weight: 1 << (count - 1 - i)}
		if count == len(usual) {
			classes[i].Class = usual[i]
		}
	}
	return classes, nil
}

const (
	minRate, maxRate         = 1e-6, 1e9
	maxWeight, maxBatch      = 1_000_000, 10_000
	minMessages, maxMessages = 10_000, 50_000_000
	// Beyond maxLoad a run would be all arrivals, and have too few deliveries to go by.
	maxLoad = 1000
)

func checkCount(classes int) error {
	return within("the number of classes", classes, 1, sched.MaxClasses)
}

func checkLoad(load float64) error {
	if load > maxLoad {
		return fmt.Errorf("the load is %.4g times what the consumer can take, and the limit is %d: both rates are in messages a second", load, maxLoad)
	}
	return nil
}

func (s Scenario) check() error {
	problems := []error{
		checkCount(len(s.Classes)),
		within("the batch", s.Batch, 1, maxBatch),
		within("the buffer", s.Room, 0, math.MaxInt),
		within("the overhead in seconds", s.Overhead, 0, 1/minRate),
		within("the transit in seconds", s.Transit, 0, 1/minRate),
		within("the goal for EDOR", s.Goal.EDOR, 0, 1),
		within("the goal for loss", s.Goal.Loss, 0, 1),
		within("the number of messages", s.Messages, minMessages, maxMessages),
	}
	for _, c := range s.Classes {
		if c.Arrival != 0 {
			problems = append(problems, within("the arrival rate of "+c.Name, c.Arrival, minRate, maxRate))
		}
		problems = append(problems, within("the service rate of "+c.Name, c.Service, minRate, maxRate), within("the weight of "+c.Name, c.Weight, 1, maxWeight))
	}
	if s.arrival() == 0 {
		problems = append(problems, errors.New("no message arrives: at least one arrival rate must be above 0"))
	}
	for _, err := range problems {
		if err != nil {
			return err // one is enough, since a single value may stand for all classes
		}
	}
	return nil
}

func within[N int | float64](what string, value, least, most N) error {
	switch {
	case value >= least && value <= most:
		return nil
	case most == math.MaxInt:
		return fmt.Errorf("%s is %v, and must be at least %v", what, value, least)
	}
	return fmt.Errorf("%s is %v, and must be from %v to %v", what, value, least, most)
}

// arrival returns the rate of all classes together.
func (s Scenario) arrival() (rate float64) {
	for _, class := range s.Classes {
		rate += class.Arrival
	}
	return rate
}

// active returns the classes of which something arrives. Here a class's lane is its index.
func (s Scenario) active() (lanes sched.Set) {
	for i, class := range s.Classes {
		if class.Arrival > 0 {
			lanes = lanes.With(sched.Lane(i))
		}
	}
	return lanes
}

// schedule returns the classes as the broker has them.
func (s Scenario) schedule() *sched.Classes {
	classes := &sched.Classes{Default: int(sched.Default), Used: s.active()} // so that lanes count from 0
	for i, class := range s.Classes {
		if classes.List = append(classes.List, class.Class); class.Named {
			classes.Used = classes.Used.With(sched.Lane(i))
		}
	}
	return classes
}
