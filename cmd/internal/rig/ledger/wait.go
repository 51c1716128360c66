package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/wsn/retry"
)

// Patience is how long the messages that are waited for may stand still.
const Patience = time.Minute

// Flow waits until some publishers have each had a message acknowledged that was
// sent after this call, and those of some subscribers that want it have had one.
func (l *Ledger) Flow(ctx context.Context, publishers []*Publisher, subscribers []*Subscriber) error {
	marks := map[*Publisher]int{}
	l.mu.Lock()
	for _, p := range publishers {
		marks[p] = len(p.sent)
	}
	l.mu.Unlock()
	return l.await(ctx, subscribers, func(f *flow) int {
		if mark, watched := marks[f.Publisher]; watched {
			return max(0, mark+1-min(f.reached, f.acknowledged))
		}
		return 0
	})
}

// Drain waits until some subscribers have had all that is acknowledged by now.
func (l *Ledger) Drain(ctx context.Context, subscribers ...*Subscriber) error {
	for _, s := range subscribers {
		s.Due()
	}
	return l.await(ctx, subscribers, func(f *flow) int { return max(0, f.until-f.reached) })
}

// InFlight reports whether a message is on its way, to a broker or to one of some subscribers.
func (l *Ledger) InFlight(subscribers []*Subscriber) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(subscribers, func(s *Subscriber) bool {
		return slices.ContainsFunc(s.flows, func(f *flow) bool { return f.answered < len(f.sent) || f.reached < f.acknowledged })
	})
}

// await waits until no flow is behind, for as long as they make progress.
func (l *Ledger) await(ctx context.Context, subscribers []*Subscriber, behind func(*flow) int) error {
	for last, progress := -1, time.Now(); ; {
		sum, late := l.survey(subscribers, behind)
		if sum != last {
			last, progress = sum, time.Now()
		}
		switch {
		case sum == 0:
			return nil
		case time.Since(progress) > Patience:
			return fmt.Errorf("%d flows have stood still for %v, such as %s", len(late), Patience, late[0])
		case retry.Wait(ctx, 5*time.Millisecond) != nil:
			return context.Cause(ctx)
		}
	}
}

// standing is how far a flow had come.
type standing struct {
	subscriber                  *Subscriber
	publisher                   *Publisher
	sent, acknowledged, reached int
}

func (s standing) String() string {
	return fmt.Sprintf("%s to %s: sent up to %d, acknowledged up to %d, arrived up to %d", s.publisher.Topic, s.subscriber.Name, s.sent, s.acknowledged, s.reached)
}

func (l *Ledger) survey(subscribers []*Subscriber, behind func(*flow) int) (sum int, late []standing) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range subscribers {
		for _, f := range s.flows {
			if count := behind(f); count > 0 {
				sum, late = sum+count, append(late, standing{s, f.Publisher, len(f.sent), f.acknowledged, f.reached})
			}
		}
	}
	return sum, late
}
