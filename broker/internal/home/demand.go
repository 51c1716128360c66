package home

import (
	"slices"

	"github.com/belfry-mq/belfry/wsn/topics"
)

// demand counts who listens for the topics of one expression. All of it is under Home.rerouting.
type demand struct {
	text   string
	topics topics.Expression
	// Both go by the broker of a route: how many routes here, and how many other homes.
	here, elsewhere map[string]int
	followers       map[*Demand]bool
	// echoes is how many of the followers stand for another home, which is told of those here.
	echoes int
}

// Demand follows whether anybody listens for some topics, at any home.
type Demand struct {
	// Changed gets a value when Wanted may have changed.
	Changed chan struct{}

	home   *Home
	demand *demand
	echo   bool
}

// Demand begins to follow that for a topic of one of the home's registrations. Close it when done.
func (h *Home) Demand(e topics.Expression) *Demand { return h.followDemand(e, false) }

func (h *Home) followDemand(e topics.Expression, echo bool) *Demand {
	h.rerouting.Lock()
	defer h.rerouting.Unlock()
	f := &Demand{Changed: make(chan struct{}, 1), home: h, demand: h.demandFor(e), echo: echo}
	if f.demand.followers[f] = true; echo {
		f.demand.echoes++
		h.tell(f.demand)
	}
	return f
}

func (h *Home) demandFor(e topics.Expression) *demand {
	text := e.String()
	if d := h.demands[text]; d != nil {
		return d
	}
	d := &demand{text: text, topics: e, here: map[string]int{}, elsewhere: map[string]int{}, followers: map[*Demand]bool{}}
	h.demands[text] = d
	for _, r := range h.cTable.Near(e) {
		if r.listening && d.concerns(h.filed(r)) {
			d.here[r.broker]++
		}
	}
	return d
}

func (d *demand) concerns(filed []topics.Expression) bool {
	return !slices.ContainsFunc(filed, func(e topics.Expression) bool { return !e.Overlaps(d.topics) })
}

// Close stops following.
func (f *Demand) Close() {
	f.home.rerouting.Lock()
	defer f.home.rerouting.Unlock()
	if delete(f.demand.followers, f); f.echo {
		f.demand.echoes--
	}
	f.home.tell(f.demand)
}

// Wanted reports whether a subscription that is not paused may select one of the
// topics. Those that this broker or the publisher made only to serve demand do
// not count, or two brokers would keep each other's subscriptions up for ever.
func (f *Demand) Wanted(publisher string) bool {
	f.home.rerouting.Lock()
	defer f.home.rerouting.Unlock()
	for _, listeners := range []map[string]int{f.demand.here, f.demand.elsewhere} {
		for broker := range listeners {
			if broker == "" || broker != publisher && broker != f.home.broker() {
				return true
			}
		}
	}
	return false
}

// tell makes a change known to the followers and the bulletin, and forgets what has come to nothing.
func (h *Home) tell(d *demand) {
	for broker, count := range d.here {
		if h.Exchange.Bulletin.Set(listenerKind+" "+broker+" "+d.text, nil, count > 0 && d.echoes > 0); count == 0 {
			delete(d.here, broker)
		}
	}
	for f := range d.followers {
		select {
		case f.Changed <- struct{}{}:
		default:
		}
	}
	if len(d.followers)+len(d.elsewhere) == 0 {
		delete(h.demands, d.text)
	}
}

// addForeignListener counts another home as listening for an expression.
func (h *Home) addForeignListener(text, broker string) (undo func()) {
	count := func(change int) {
		h.rerouting.Lock()
		defer h.rerouting.Unlock()
		d := h.demandFor(storedExpression(text))
		if d.elsewhere[broker] += change; d.elsewhere[broker] == 0 {
			delete(d.elsewhere, broker)
		}
		h.tell(d)
	}
	count(1)
	return func() { count(-1) }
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
	if len(h.demands) > 0 {
		h.countListener(r, h.filed(r), change)
	}
}

func (h *Home) countListener(r *route, filed []topics.Expression, change int) {
	for _, d := range h.demands {
		if d.concerns(filed) {
			d.here[r.broker] += change
			h.tell(d)
		}
	}
}
