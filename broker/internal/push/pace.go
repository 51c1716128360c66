package push

import (
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/store/mailbox"
)

const (
	maxBatch = 100
	// maxBatchBytes leaves the envelope room within 1 MiB.
	maxBatchBytes = 896 << 10
	// maxRejections is how often one message is offered alone before it is given up.
	maxRejections = 3
	// strainsToHalve is how often a batch strains the consumer before it is halved.
	strainsToHalve = 3
)

// verdict is what a consumer made of a request.
type verdict int

const (
	taken       verdict = iota
	rejected            // the content is to blame
	unavailable         // the content is not to blame
	strained            // a time-out or a server error, which a smaller batch might avoid
)

func (v verdict) String() string { return [...]string{"taken", "rejected", "failed", "failed"}[v] }

// move is what to do with a batch after its verdict.
type move int

const (
	advance move = iota // remove it
	split               // send less of it at once
	wait                // rest, and send it again
	giveUp              // move its one message to the dead letters
)

// pace decides how much a pusher sends, and what follows each verdict.
type pace struct {
	limit    int // messages in the next request
	failures int // requests in a row with no verdict on their content
	// suspect is the message that was rejected when sent alone, so many times.
	suspect    mailbox.Position
	rejections int
}

func newPace() pace { return pace{limit: maxBatch} }

// MaxBatch returns the most messages in one request of a subscription.
func MaxBatch(terms *home.Terms) int {
	switch {
	case terms.Raw, terms.CloudEvents && terms.MaxBatch == 0:
		return 1
	case terms.MaxBatch > 0:
		return min(maxBatch, int(terms.MaxBatch))
	}
	return maxBatch
}

func (p *pace) count(terms *home.Terms) int { return min(p.limit, MaxBatch(terms)) }

// attempts is what the back-off grows with.
func (p *pace) attempts() int { return p.failures + p.rejections }

// step takes the verdict on count messages, of which first was the first.
func (p *pace) step(v verdict, first mailbox.Position, count int) move {
	if v >= unavailable {
		// The retry is the same request, for consumers that go by wsa:MessageID.
		p.failures, p.limit = p.failures+1, min(p.limit, count)
		if v == strained && p.failures%strainsToHalve == 0 {
			p.limit = (count + 1) / 2
		}
		return wait
	}
	if p.failures = 0; v == taken {
		p.limit, p.rejections = min(2*p.limit, maxBatch), 0
		return advance
	}
	if p.limit = (count + 1) / 2; count > 1 {
		return split
	}
	if p.suspect != first {
		p.suspect, p.rejections = first, 0
	}
	if p.rejections++; p.rejections < maxRejections {
		return wait
	}
	p.rejections = 0
	return giveUp
}

// linger is the pause after a request with count of at most limit messages. A
// consumer that keeps up with a flood would get many small batches, and a moment's
// wait halves their number. A trickle and a backlog get none.
func linger(count, limit int, size int64) time.Duration {
	const flood = 8
	if flood <= count && count < limit/2 && size < maxBatchBytes/2 {
		return 2 * time.Millisecond
	}
	return 0
}
