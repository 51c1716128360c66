package link

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/pde/sched"
)

// A lane has one batch under way, so the slower the link, the more each carries. But between
// clusters, one above the default sends more if a receipt takes longer than urgentPatience.
const (
	urgentPatience = 50 * time.Millisecond
	maxUnderWay    = 32
)

// Each batch costs the receiver a commit. So while messages come faster than one in
// floodGap, batches leave no more often than floodPace, unless they are large or urgent.
const floodGap, floodPace, leastFlood = 500 * time.Microsecond, 15 * time.Millisecond, 8

func (l *links) messagesOf(t *exchange.Track) sender {
	via := peer.Data
	if t.Abroad {
		via = peer.LaneFor(t.Lane)
	}
	return sender{to: t.Peer, lane: t.Lane, via: via, service: messageService, failed: t.Rest, send: func(c *conversation) {
		(&shipper{links: l, track: t, conversation: c, sent: c.last.Taken.GetCursor()}).run()
	}}
}

// shipper sends the messages of a track over one stream.
type shipper struct {
	*links
	*conversation
	track *exchange.Track

	// sent is the number of the last message that has left, at sentAt.
	sent   uint64
	sentAt time.Time
	// flooded says that the last batch was a small part of a flood.
	flooded  bool
	underWay []shipment
	// While the peer takes one batch, the one before is being freed here.
	freeing *shard.Pending
}

type shipment struct{ messages, bytes int }

func (s *shipper) run() {
	defer s.freed()
	if !s.track.Settled(s.last.Taken) {
		s.freeing = s.track.Free(s.last.Taken)
	}
	for ok := true; ok; {
		var batch *exchange.Batch
		var news <-chan struct{}
		var impatience <-chan time.Time
		if wait, ever := s.wait(); ever && wait <= 0 {
			batch, news = s.track.Next(s.sent)
		} else if ever {
			impatience = time.After(wait)
		}
		if batch != nil {
			ok = s.ship(batch)
			continue
		}
		select {
		case <-news:
		case <-impatience:
		case receipt := <-s.receipts:
			ok = receipt != nil && len(s.underWay) > 0 && s.settle(receipt)
		}
	}
}

// wait returns how long it is until the next batch may leave, or false if that takes a receipt.
func (s *shipper) wait() (_ time.Duration, ever bool) {
	switch {
	case len(s.underWay) > 0:
		return urgentPatience - time.Since(s.sentAt), s.mayGoAhead()
	case s.flooded:
		return floodPace - time.Since(s.sentAt), true
	}
	return 0, true
}

func (s *shipper) mayGoAhead() bool {
	bytes := 0
	for _, sent := range s.underWay {
		bytes += sent.bytes
	}
	return s.track.Abroad && s.track.Lane < sched.Default && len(s.underWay) < maxUnderWay && bytes < exchange.BatchBytes
}

func (s *shipper) ship(batch *exchange.Batch) bool {
	parcel, count := pack(batch, s.track.Abroad), len(batch.Bodies)
	s.flooded = s.track.Lane >= sched.Default && count >= leastFlood && time.Since(s.sentAt) < time.Duration(count)*floodGap && batch.Small()
	s.sent, s.sentAt, s.underWay = batch.Through, time.Now(), append(s.underWay, shipment{count, proto.Size(parcel)})
	return peer.Send(s.stream, parcel) == nil
}

func (s *shipper) settle(receipt *Receipt) bool {
	if !s.freed() {
		return false
	}
	s.Metrics.sent.Add(float64(s.underWay[0].messages))
	s.Metrics.sentBytes.Add(float64(s.underWay[0].bytes))
	// An earlier stream's last batch may have come after this one began.
	s.sent, s.underWay, s.freeing = max(s.sent, receipt.Taken.GetCursor()), s.underWay[1:], s.track.Free(receipt.Taken)
	return true
}

func (s *shipper) freed() bool {
	if s.freeing == nil {
		return true
	}
	_, err := s.freeing.Wait()
	return err == nil
}
