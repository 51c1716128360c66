package push

import (
	"sync"
	"time"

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
	// Only the subscription's one pusher writes it.
	pushes []priority.Push
}

// Observe notes the requests that a subscription's consumer takes, until stop returns them.
func (ps *Pushers) Observe(subscription string) (stop func() []priority.Push) {
	o, all := &observer{subscription: subscription}, &ps.observers
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.all == nil {
		all.all = map[*observer]bool{}
	}
	all.all[o] = true
	return func() []priority.Push {
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.all, o)
		return o.pushes
	}
}

func (all *observers) tell(subscription string, messages int, took time.Duration) {
	all.mu.RLock()
	defer all.mu.RUnlock()
	for o := range all.all {
		if o.subscription == subscription && len(o.pushes) < maxObserved {
			o.pushes = append(o.pushes, priority.Push{Messages: messages, Seconds: took.Seconds()})
		}
	}
}
