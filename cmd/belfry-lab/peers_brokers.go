package main

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/belfry-mq/belfry/cmd/belfry-lab/jetstream"
	"github.com/belfry-mq/belfry/cmd/internal/bench"
	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/cmd/internal/rig/faults"
	"github.com/belfry-mq/belfry/cmd/internal/rig/faulty"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// A contender starts a broker anew, for one trial.
type contender func(context.Context) (_ bench.Broker, stop func() error, _ error)

// brokers has what the contenders are made of.
type brokers struct {
	belfry, faulty, nats string // programs
	ports                *rig.Ports
}

func buildBrokers(ctx context.Context, l lab) (*brokers, error) {
	dir := filepath.Dir(l.binary)
	s := &brokers{l.binary, filepath.Join(dir, "faulty"), filepath.Join(dir, "nats-server"), rig.PortsFrom(0)}
	return s, errors.Join(rig.Build(ctx, faults.Program, s.faulty), jetstream.Build(ctx, s.nats))
}

// between has publishers at one node, and push consumers at another or the same.
func between(from, to *rig.Node, options ...sdk.Option) (*bench.SOAP, error) {
	client, err := rig.NewClient(to.URL, options...)
	return &bench.SOAP{Publishing: bench.Endpoint{URL: from.URL + "/wsn/NotificationBroker"}, Subscribing: client, Topic: bench.NewTopic(), Listen: "127.0.0.1:0"}, err
}

func (s *brokers) alone(ctx context.Context) (bench.Broker, func() error, error) {
	n, err := rig.StartLone(ctx, s.belfry, s.ports)
	if err != nil {
		return nil, nil, err
	}
	b, err := between(n.Node, n.Node)
	return b, n.Close, err
}

// batching is alone, with the SDK's Publisher.
func (s *brokers) batching(ctx context.Context) (bench.Broker, func() error, error) {
	b, stop, err := s.alone(ctx)
	soap, _ := b.(*bench.SOAP)
	return queued{soap}, stop, err
}

func (s *brokers) secure(ctx context.Context) (bench.Broker, func() error, error) {
	n, keys, err := rig.StartSecure(ctx, s.belfry, s.ports)
	if err != nil {
		return nil, nil, err
	}
	b, err := between(n.Node, n.Node, sdk.WithTLS(keys.TLS), sdk.WithToken(keys.AdminToken))
	b.Publishing.TLS, b.Publishing.Authorization = keys.TLS, "Bearer "+keys.AdminToken
	return b, n.Close, err
}

func (s *brokers) slowDisk(ctx context.Context) (bench.Broker, func() error, error) {
	n, err := rig.StartLone(ctx, s.faulty, s.ports)
	if err != nil {
		return nil, nil, err
	}
	b, err := between(n.Node, n.Node)
	return b, n.Close, errors.Join(err, faulty.Conditions{SyncDelay: slowSync}.Impose(n.Data), retry.Wait(ctx, faulty.InForceWithin))
}

// overlay has clusters of three, publishers at the first node, and the subscriber at another.
func (s *brokers) overlay(clusters, subscriberAt int) contender {
	return func(ctx context.Context) (bench.Broker, func() error, error) {
		r, err := rig.StartOverlay(ctx, s.belfry, rig.Clusters(clusters, 3), s.ports)
		if err != nil {
			return nil, nil, err
		}
		b, err := between(r.Nodes[0], r.Nodes[subscriberAt])
		return b, r.Close, err
	}
}

func (s *brokers) jetStream(replicas int, syncAlways bool) contender {
	return func(ctx context.Context) (bench.Broker, func() error, error) {
		c, err := jetstream.Start(ctx, s.nats, replicas, syncAlways, s.ports)
		if err != nil {
			return nil, nil, err
		}
		return c, c.Close, nil
	}
}

func (s *brokers) asyncJetStream(ctx context.Context) (bench.Broker, func() error, error) {
	b, stop, err := s.jetStream(1, false)(ctx)
	c, _ := b.(*jetstream.Cluster)
	return jetstream.Async{Cluster: c}, stop, err
}

// queued is a Belfry whose publishers are the SDK's.
type queued struct{ *bench.SOAP }

func (q queued) Connect() (bench.Sender, error) {
	client, err := rig.NewClient(q.Publishing.URL)
	if err != nil {
		return nil, err
	}
	return queue{client.NewPublisher(), q.Topic}, nil
}

type queue struct {
	publisher *sdk.Publisher
	topic     wsn.Topic
}

func (q queue) Send(payloads [][]byte) (err error) {
	for _, payload := range payloads {
		err = errors.Join(err, q.publisher.Publish(context.Background(), wsn.Message{Topic: q.topic, Payload: wsn.Element{XML: payload}}))
	}
	return err
}

func (q queue) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return q.publisher.Close(ctx)
}
