package link

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// greeting returns a handler that answers the Hello, and has receive do the rest.
// An error only ends the stream: the sender begins another.
func (l *links) greeting(receive func(*exchange.Peer, *Hello, *peer.Stream) error) peer.Handler {
	return func(_ context.Context, s *peer.Stream) {
		hello := new(Hello)
		if peer.Receive(s, hello) != nil {
			return
		}
		l.Node.Heard(s.Node, hello.Revision)
		p, err := l.Peer(hello.From)
		if err == nil {
			err = receive(p, hello, s)
		}
		l.Log.Debug("a link has ended", "from", hello.From, "cause", err)
	}
}

func receiveBulletin(p *exchange.Peer, _ *Hello, s *peer.Stream) error {
	var sending sync.Mutex
	send := func(receipt *Receipt) error {
		sending.Lock()
		defer sending.Unlock()
		return peer.Send(s, receipt)
	}
	reading := p.Reading()
	ctx, stop := context.WithCancel(p.Context)
	var reporting sync.WaitGroup
	reporting.Go(func() { reading.Report(ctx, func(reach *exchange.Reach) error { return send(&Receipt{Reach: reach}) }) })
	defer func() { stop(); _ = s.Close(); reporting.Wait() }()
	for {
		update := new(exchange.Update)
		if err := send(new(Receipt)); err != nil {
			return err
		} else if err := peer.Receive(s, update); err != nil {
			return err
		} else if err := reading.Take(update); err != nil {
			return err
		}
	}
}

func (l *links) receiveMessages(p *exchange.Peer, hello *Hello, s *peer.Stream) error {
	for {
		parcel := new(Parcel)
		if err := peer.Send(s, &Receipt{Taken: p.Taken(hello.Lane)}); err != nil {
			return err
		} else if err := peer.Receive(s, parcel); err != nil {
			return err
		}
		batch, err := parcel.unpack()
		if err != nil {
			return err
		}
		taken, err := take(p, batch)
		if err != nil {
			return err
		}
		l.Metrics.received.Add(float64(taken))
		l.Metrics.receivedBytes.Add(float64(proto.Size(parcel)))
	}
}

// take keeps a batch for a while if there is no room, since to refuse it has it sent again at once.
func take(p *exchange.Peer, batch *exchange.Batch) (int, error) {
	for giveUp := time.Now().Add(10 * time.Second); ; {
		taken, err := p.Take(batch)
		if !errors.Is(err, exchange.ErrNoRoom) || time.Now().After(giveUp) || retry.Wait(p.Context, redial.Max) != nil {
			return taken, err
		}
	}
}
