package main

import (
	"context"
	"encoding/base64"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
)

var noEviction = []string{"--mailbox-quota", "unlimited", "--disk-budget", "unlimited"}

// backlog is a named subscription full of messages that do not compress.
type backlog struct {
	client           *sdk.Client
	textBytes, count int
}

func newBacklog(ctx context.Context, url string, textBytes int) (b *backlog, err error) {
	b = &backlog{textBytes: textBytes}
	if b.client, err = rig.NewClient(url); err != nil {
		return nil, err
	}
	briefly, leave := context.WithCancel(ctx)
	s, err := b.subscribe(briefly, nil)
	if leave(); err != nil {
		return nil, err
	}
	return b, s.Wait()
}

func (b *backlog) message(number int) wsn.Message {
	bytes := make([]byte, b.textBytes/4*3)
	_, _ = rand.NewChaCha8([32]byte{byte(number), byte(number >> 8), byte(number >> 16)}).Read(bytes) // it never fails
	return sdk.Text("backlog", base64.StdEncoding.EncodeToString(bytes))
}

func (b *backlog) fill(ctx context.Context, more int) (err error) {
	publisher := b.client.NewPublisher()
	for end := b.count + more; b.count < end && err == nil; b.count++ {
		err = publisher.Publish(ctx, b.message(b.count))
	}
	return errors.Join(err, publisher.Close(ctx))
}

func (b *backlog) subscribe(ctx context.Context, handler sdk.Handler) (*sdk.Subscription, error) {
	return b.client.Subscribe(ctx, "backlog", handler, sdk.WithName("backlog"), sdk.WithMaxBatch(1000))
}

// drain returns how many messages have not come back whole and in their turn.
func (b *backlog) drain(ctx context.Context) (damaged int) {
	const patience = time.Minute
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	standstill := time.AfterFunc(patience, stop)
	defer standstill.Stop()
	intact := 0
	s, err := b.subscribe(ctx, func(_ context.Context, m wsn.Message) error {
		standstill.Reset(patience)
		if !slices.Equal(m.Payload.XML, b.message(intact).Payload.XML) {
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
