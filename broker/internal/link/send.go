package link

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/pde/sched"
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

// sender describes one of the streams to a peer.
type sender struct {
	to      *exchange.Peer
	lane    sched.Lane // of messages
	via     peer.Lane
	service string
	send    func(*conversation)
	// failed is called whenever the stream has ended, or could not begin.
	failed func()
}

// keepSending talks to whichever node leads a peer.
func (l *links) keepSending(s sender) {
	for failures := 0; ; {
		if stream, err := l.Node.Open(s.to.Context, s.to.Name, s.via, s.service); err == nil {
			began := time.Now()
			if l.converse(s, stream); time.Since(began) > time.Second {
				failures = 0
			}
		}
		s.failed()
		if failures++; retry.Wait(s.to.Context, redial.Delay(failures, 1)) != nil {
			return
		}
	}
}

func (l *links) converse(sender sender, s *peer.Stream) {
	p := sender.to
	defer context.AfterFunc(p.Context, func() { _ = s.Close() })()
	c := &conversation{stream: s, receipts: make(chan *Receipt, maxUnderWay)}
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
	if state, _ := l.Node.State(); c.say(&Hello{From: l.Name, Revision: state.Revision, Lane: sender.lane}) {
		sender.send(c)
	}
	_ = s.Close()
	for range c.receipts { // until the reader has ended
		continue
	}
}

func (l *links) bulletinTo(p *exchange.Peer) sender {
	return sender{to: p, via: peer.Control, service: bulletinService, send: func(c *conversation) { l.sendBulletin(p, c) }, failed: p.Unreachable}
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
