package main

import (
	"context"
	"encoding/base64"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
)

const backlogMessageBytes = 64 << 10

// backlog is a named subscription full of messages that do not compress.
type backlog struct {
	client *sdk.Client
	count  int
}

func backlogText(number int) string {
	bytes := make([]byte, backlogMessageBytes/4*3)
	_, _ = rand.NewChaCha8([32]byte{byte(number), byte(number >> 8), byte(number >> 16)}).Read(bytes) // it never fails
	return base64.StdEncoding.EncodeToString(bytes)
}

func fillBacklog(ctx context.Context, url string, mib int) (b backlog, err error) {
	b.count = mib << 20 / backlogMessageBytes
	progress("filling a backlog of %d messages", b.count)
	if b.client, err = rig.NewClient(url); err != nil {
		return b, err
	}
	briefly, leave := context.WithCancel(ctx)
	s, err := b.subscribe(briefly, nil)
	if leave(); err != nil {
		return b, err
	}
	publisher := b.client.NewPublisher()
	err = s.Wait()
	for number := 0; number < b.count && err == nil; number++ {
		err = publisher.Publish(ctx, sdk.Text("backlog", backlogText(number)))
	}
	return b, errors.Join(err, publisher.Close(ctx))
}

func (b backlog) subscribe(ctx context.Context, handler sdk.Handler) (*sdk.Subscription, error) {
	return b.client.Subscribe(ctx, "backlog", handler, sdk.WithName("backlog"))
}

// drain returns how many messages have not come back whole and in their turn.
func (b backlog) drain(ctx context.Context) (damaged int) {
	const patience = time.Minute
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	standstill := time.AfterFunc(patience, stop)
	defer standstill.Stop()
	intact := 0
	s, err := b.subscribe(ctx, func(_ context.Context, m wsn.Message) error {
		standstill.Reset(patience)
		if text, _ := sdk.TextOf(m); text != backlogText(intact) {
			stop()
		} else if intact++; intact == b.count {
			stop()
		}
		return nil
	})
	if err == nil {
		_ = s.Wait() // what counts is what has come
	}
	return b.count - intact
}
