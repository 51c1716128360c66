package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// scalePolls has a request wait at each of many PullPoints, and then wakes each with a message of its own.
func scalePolls(ctx context.Context, r *scaleRun) error {
	defer plainClient.CloseIdleConnections()
	n, err := r.start(ctx, "--max-connections", strconv.Itoa(r.Size+1000)) // and the publishers'
	if err != nil {
		return err
	}
	pullPoints, err := makePullPoints(ctx, n, r.Size)
	if err != nil {
		return err
	}
	before, err := leaveAlone(ctx, n, r.spell(5*time.Second))
	if err != nil {
		return err
	}
	var times, cpu []float64
	for wave := range r.turns() {
		waking, err := pollAll(ctx, n, pullPoints, func(ctx context.Context) error {
			if wave > 0 {
				return nil
			}
			return measureWaiting(ctx, r, n, before)
		})
		if err != nil {
			return err
		}
		times, cpu = append(times, seconds(waking.elapsed)), append(cpu, microsecondsEach(waking.CPU, r.Size))
	}
	r.Figures.set("all_woken_s", median(times))
	r.Costs.set("wake_cpu_us", median(cpu))
	return nil
}

// pollAll calls meanwhile when all are waiting, and returns what it has taken to wake them after that.
func pollAll(ctx context.Context, n *rig.Lone, pullPoints []string, meanwhile func(context.Context) error) (spent, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var polling errgroup.Group
	for number, address := range pullPoints {
		polling.Go(func() error { return poll(ctx, address, number) })
	}
	if err := awaitMetric(ctx, n, "soap_requests_in_flight", len(pullPoints)); err != nil {
		return spent{}, err
	} else if err := meanwhile(ctx); err != nil {
		return spent{}, err
	}
	return spend(n, func() error {
		if err := forEach(ctx, len(pullPoints), func(ctx context.Context, number int) error {
			return notifyAt(ctx, n, sdk.Text(pollerTopic(number), strconv.Itoa(number)))
		}); err != nil {
			return err
		}
		return polling.Wait()
	})
}

func pollerTopic(number int) wsn.Topic { return wsn.Topic("pollers/p" + strconv.Itoa(number)) }

func makePullPoints(ctx context.Context, n *rig.Lone, count int) ([]string, error) {
	addresses := make([]string, count)
	return addresses, forEach(ctx, count, func(ctx context.Context, number int) error {
		made, err := call[*soap.CreatePullPointResponse](ctx, n.URL+"/wsn/CreatePullPoint", &soap.CreatePullPoint{Termination: forADay()})
		if err != nil {
			return err
		}
		addresses[number] = made.PullPoint.Address
		return subscribeAt(ctx, n, string(pollerTopic(number)), made.PullPoint.Address)
	})
}

func poll(ctx context.Context, address string, number int) error {
	reply, err := call[*soap.GetMessagesResponse](ctx, address, &soap.GetMessages{Maximum: 10, Wait: 5 * time.Minute})
	if err != nil {
		return err
	}
	if len(reply.Messages) != 1 {
		return fmt.Errorf("poll %d has got %d messages", number, len(reply.Messages))
	}
	if text, _ := sdk.TextOf(reply.Messages[0].Message); text != strconv.Itoa(number) {
		return fmt.Errorf("poll %d has got %s", number, reply.Messages[0].Payload.XML)
	}
	return nil
}

func measureWaiting(ctx context.Context, r *scaleRun, n *rig.Lone, before spent) error {
	waiting, err := leaveAlone(ctx, n, r.spell(5*time.Second))
	r.Figures.set("resident_mib", mebibytes(waiting.Resident))
	r.Figures.set("cpu_percent_without", before.percentOfCore())
	r.Figures.set("cpu_percent", waiting.percentOfCore())
	r.Costs.set("resident_bytes", float64(waiting.Resident-before.Resident)/float64(r.Size))
	return err
}
