package home

import (
	"slices"

	"github.com/belfry-mq/belfry/wsn/topics"
)

// Demand follows whether anybody listens for some topics.
type Demand struct {
	// Changed gets a value when Wanted may have changed.
	Changed chan struct{}

	home   *Home
	topics topics.Expression
	// listeners counts routes by their broker, under Home.rerouting.
	listeners map[string]int
}

// Demand begins to follow that for an expression. Close it when done.
func (h *Home) Demand(e topics.Expression) *Demand {
	d := &Demand{Changed: make(chan struct{}, 1), home: h, topics: e, listeners: map[string]int{}}
	h.rerouting.Lock()
	defer h.rerouting.Unlock()
	h.demands[d] = true
	for _, r := range h.routes {
		if r.listening {
			d.count(r, 1)
		}
	}
	return d
}

// Close stops following.
func (d *Demand) Close() {
	d.home.rerouting.Lock()
	defer d.home.rerouting.Unlock()
	delete(d.home.demands, d)
}

// Wanted reports whether a subscription that is not paused may select one of the
// topics. Those that this broker or the publisher made only to serve demand do
// not count, or two brokers would keep each other's subscriptions up for ever.
func (d *Demand) Wanted(publisher string) bool {
	d.home.rerouting.Lock()
	defer d.home.rerouting.Unlock()
	for broker := range d.listeners {
		if broker == "" || broker != publisher && broker != d.home.config.Name {
			return true
		}
	}
	return false
}

func (d *Demand) count(r *route, change int) {
	if slices.ContainsFunc(r.filed, func(e topics.Expression) bool { return !e.Overlaps(d.topics) }) {
		return
	}
	if d.listeners[r.broker] += change; d.listeners[r.broker] == 0 {
		delete(d.listeners, r.broker)
	}
	select {
	case d.Changed <- struct{}{}:
	default:
	}
}

// setListening is called with h.rerouting held.
func (h *Home) setListening(r *route, listening bool) {
	if r.listening == listening {
		return
	}
	change := -1
	if r.listening = listening; listening {
		change = 1
	}
	for d := range h.demands {
		d.count(r, change)
	}
}
