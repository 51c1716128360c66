package push

import (
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/priority"
)

// maxObserved bounds the requests that one observer is told of.
const maxObserved = 10_000

// observers are those who want to know how long a consumer takes. Nothing is kept for anybody else.
type observers struct {
	mu  sync.RWMutex
	all map[*observer]bool
}

type observer struct {
	subscription string
	// Only the subscription's one pusher writes these.
	pushes   []priority.Push
	transits []time.Duration
}

// Observe notes the requests that a subscription's consumer takes, until stop adds them to a load.
func (ps *Pushers) Observe(subscription string) (stop func(*priority.Load)) {
	o, all := &observer{subscription: subscription}, &ps.observers
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.all == nil {
		all.all = map[*observer]bool{}
	}
	all.all[o] = true
	return func(load *priority.Load) {
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.all, o)
		if load.Pushes = o.pushes; len(o.transits) > 0 {
			slices.Sort(o.transits)
			load.TransitSeconds = max(o.transits[len(o.transits)/2], 0).Seconds() // another node's clock may be ahead
		}
	}
}

// tell notes a request. If the pusher was not busy, the first message has only just come in.
func (all *observers) tell(subscription string, letters []home.Letter, began time.Time, wasBusy bool) {
	all.mu.RLock()
	defer all.mu.RUnlock()
	for o := range all.all {
		if o.subscription != subscription || len(o.pushes) == maxObserved {
			continue
		}
		o.pushes = append(o.pushes, priority.Push{Messages: len(letters), Seconds: time.Since(began).Seconds()})
		if !wasBusy {
			o.transits = append(o.transits, began.Sub(letters[0].Published))
		}
	}
}
