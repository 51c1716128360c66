package link

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/cluster/peer"
)

// greeting returns a handler that answers the Hello, and has receive do the rest.
// An error only ends the stream: the sender begins another.
func (l *links) greeting(receive func(*home.Peer, *peer.Stream) error) peer.Handler {
	return func(_ context.Context, s *peer.Stream) {
		hello := new(Hello)
		if peer.Receive(s, hello) != nil {
			return
		}
		p, err := l.home.Peer(hello.From)
		if err == nil {
			err = receive(p, s)
		}
		l.Log.Debug("a link has ended", "from", hello.From, "cause", err)
	}
}

func (l *links) receiveBulletin(p *home.Peer, s *peer.Stream) error {
	for reading := p.Reading(); ; {
		update := new(home.Update)
		if err := next(s, new(Receipt), update); err != nil {
			return err
		}
		if err := reading.Take(update); err != nil {
			return err
		}
	}
}

func (l *links) receiveMessages(p *home.Peer, s *peer.Stream) error {
	for {
		batch := new(home.Batch)
		if err := next(s, &Receipt{Cursors: p.Cursors()}, batch); err != nil {
			return err
		}
		taken, err := p.Take(batch)
		if err != nil {
			return err
		}
		l.Metrics.received.Add(float64(taken))
		l.Metrics.receivedBytes.Add(float64(proto.Size(batch)))
	}
}

// next acknowledges the last frame, and reads the one after.
func next(s *peer.Stream, receipt *Receipt, m proto.Message) error {
	if err := peer.Send(s, receipt); err != nil {
		return err
	}
	return peer.Receive(s, m)
}
