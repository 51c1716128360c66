package link

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	exchange "github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// redial stays short, since deliveries wait for it after each failover.
var redial = retry.Backoff{First: overlay.SearchEvery, Max: 100 * time.Millisecond}

// conversation is the sender's end of a stream.
type conversation struct {
	stream *peer.Stream
	// receipts is closed when the stream breaks, even an idle one.
	receipts chan *Receipt
	last     *Receipt
}

// say sends a frame, and reports whether the receiver has acknowledged it.
func (c *conversation) say(m proto.Message) (ok bool) {
	if peer.Send(c.stream, m) == nil {
		c.last, ok = <-c.receipts
	}
	return ok
}

// await reports whether the stream still stands when there is news.
func (c *conversation) await(news <-chan struct{}) bool {
	select {
	case <-news:
		return true
	case <-c.receipts:
		return false
	}
}

// keepSending has send talk to whichever node leads a peer.
func (l *links) keepSending(p *exchange.Peer, lane peer.Lane, service string, send func(*exchange.Peer, *conversation), failed func()) {
	for failures := 0; ; {
		if s, err := l.Node.Open(p.Context, p.Name, lane, service); err == nil {
			began := time.Now()
			if l.converse(p, s, send); time.Since(began) > time.Second {
				failures = 0
			}
		}
		failed()
		if failures++; retry.Wait(p.Context, redial.Delay(failures, 1)) != nil {
			return
		}
	}
}

func (l *links) converse(p *exchange.Peer, s *peer.Stream, send func(*exchange.Peer, *conversation)) {
	defer context.AfterFunc(p.Context, func() { _ = s.Close() })()
	c := &conversation{stream: s, receipts: make(chan *Receipt)}
	go func() {
		defer close(c.receipts)
		for receipt := new(Receipt); peer.Receive(s, receipt) == nil; receipt = new(Receipt) {
			if receipt.Reach != nil {
				p.Reached(receipt.Reach)
			} else {
				c.receipts <- receipt
			}
		}
	}()
	if state, _ := l.Node.State(); c.say(&Hello{From: l.Name, Revision: state.Revision}) {
		send(p, c)
	}
	_ = s.Close()
	for range c.receipts { // until the reader has ended
		continue
	}
}

func (l *links) sendBulletin(p *exchange.Peer, c *conversation) {
	feed := p.Feed()
	defer feed.Close()
	for ok := true; ok; {
		update, changed := feed.Next()
		if update == nil {
			ok = c.await(changed)
		} else if ok = c.say(update); ok {
			l.Metrics.notices.Add(float64(len(update.Post) + len(update.Remove)))
			feed.Taken()
		}
	}
}

func (l *links) sendMessages(p *exchange.Peer, c *conversation) {
	// While the peer takes one batch, the one before is being freed here.
	var freeing *shard.Pending
	freed := func() bool {
		if freeing == nil {
			return true
		}
		_, err := freeing.Wait()
		return err == nil
	}
	defer freed()
	if p.Waiting().Count() > 0 || p.Account().Taken != c.last.Taken.GetCount() {
		freeing = p.Free(c.last.Taken)
	}
	for {
		batch, waiting := p.Next(c.last.Taken)
		if batch == nil && c.await(waiting) {
			continue
		} else if batch == nil {
			return
		}
		parcel := pack(batch, p.Abroad)
		if !c.say(parcel) || !freed() {
			return
		}
		freeing = p.Free(c.last.Taken)
		l.Metrics.sent.Add(float64(len(batch.Bodies)))
		l.Metrics.sentBytes.Add(float64(proto.Size(parcel)))
	}
}
