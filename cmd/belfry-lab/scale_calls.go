package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// The SDK keeps a goroutine for each of its subscriptions, and so the scale cases speak plain SOAP.
var plainClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: math.MaxInt}}

// call returns the body of the reply, which is nil if that is empty.
func call[Reply soap.Body](ctx context.Context, url string, body soap.Body) (reply Reply, err error) {
	request, err := (&soap.Envelope{Version: soap.V11, Header: soap.Header{Action: soap.Action(body)}, Body: body}).NewRequest(ctx, url)
	if err != nil {
		return reply, err
	}
	response, err := plainClient.Do(request)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	doc, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode == http.StatusAccepted {
		return reply, err
	}
	envelope, err := soap.Read(doc, response.Header.Get("Content-Type"), soap.Limits{})
	reply, ok := envelope.Body.(Reply)
	if !ok || response.StatusCode != http.StatusOK {
		return reply, fmt.Errorf("%s was answered with %s: %.2000s", body.Operation(), response.Status, doc)
	}
	return reply, err
}

func brokerAt(n *rig.Lone) string { return n.URL + "/wsn/NotificationBroker" }

func forADay() soap.Termination { return soap.Termination{At: time.Now().Add(24 * time.Hour)} }

// subscriptionAt returns the address of a new one.
func subscriptionAt(ctx context.Context, n *rig.Lone, expression, consumer string, queries ...soap.Query) (string, error) {
	parsed, err := topics.ParseText(expression)
	if err != nil {
		return "", err
	}
	made, err := call[*soap.SubscribeResponse](ctx, brokerAt(n), &soap.Subscribe{
		Consumer: wsn.Endpoint{Address: consumer}, Topics: []topics.Expression{parsed}, Queries: queries, Termination: forADay(),
	})
	if err != nil {
		return "", err
	}
	return made.Subscription.Address, nil
}

func subscribeAt(ctx context.Context, n *rig.Lone, expression, consumer string, queries ...soap.Query) error {
	_, err := subscriptionAt(ctx, n, expression, consumer, queries...)
	return err
}

func notifyAt(ctx context.Context, n *rig.Lone, m wsn.Message) error {
	_, err := call[soap.Body](ctx, brokerAt(n), &soap.Notify{Messages: []soap.Notification{{Message: m}}})
	return err
}

// forEach does something for the numbers below count, 64 at a time, until one fails.
func forEach(ctx context.Context, count int, do func(ctx context.Context, number int) error) error {
	running, working := errgroup.WithContext(ctx)
	running.SetLimit(64)
	for number := 0; number < count && working.Err() == nil; number++ {
		running.Go(func() error { return do(working, number) })
	}
	return errors.Join(running.Wait(), ctx.Err())
}

// awaitCount waits until something has come to a number, and gives up when it stands still for a minute.
func awaitCount(ctx context.Context, what string, want int, count func() (int, error)) error {
	for most, grown := 0, time.Now(); ; {
		got, err := count()
		if got > most {
			most, grown = got, time.Now()
		}
		switch {
		case err != nil || got == want:
			return err
		case got > want || time.Since(grown) > time.Minute:
			return fmt.Errorf("there are %d %s, and should be %d", got, what, want)
		}
		if err := retry.Wait(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}

func awaitMetric(ctx context.Context, n *rig.Lone, name string, want int) error {
	return awaitCount(ctx, name, want, func() (int, error) {
		value, err := n.Metric(ctx, name)
		return int(value), err
	})
}
