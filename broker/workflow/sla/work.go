package sla

import (
	"maps"
	"math"
	"time"
)

// Flow is what has gone between an agent and another party, both ways.
type Flow struct {
	Messages, Bytes float64
	// Received counts the messages that have come from that party.
	Received float64
}

// Work is what an agent has done. Its zero value is ready.
type Work struct {
	// Runs counts the instances, or the runs of regions, that it has had a part in.
	Runs, Steps float64
	// These are the seconds that it has taken, and what its services charge.
	Computing, Calling, Marshalling, Price float64
	// Agents goes by the names of its neighbours. Services goes by the home of an instance, or else by a URL.
	Agents, Services Flows
}

// Flows has one for each party.
type Flows map[string]Flow

// maxParties bounds Flows, since a process may assign any address.
const maxParties = 256

// Add counts a flow.
func (all *Flows) Add(party string, f Flow) {
	if *all == nil {
		*all = Flows{}
	}
	if old, known := (*all)[party]; known || len(*all) < maxParties {
		(*all)[party] = Flow{old.Messages + f.Messages, old.Bytes + f.Bytes, old.Received + f.Received}
	}
}

// Messages counts those of all.
func (all Flows) Messages() (sum float64) {
	for _, f := range all {
		sum += f.Messages
	}
	return sum
}

// Add counts more work.
func (w *Work) Add(more Work) {
	w.Runs, w.Steps, w.Price = w.Runs+more.Runs, w.Steps+more.Steps, w.Price+more.Price
	w.Computing, w.Calling, w.Marshalling = w.Computing+more.Computing, w.Calling+more.Calling, w.Marshalling+more.Marshalling
	for party, f := range more.Agents {
		w.Agents.Add(party, f)
	}
	for party, f := range more.Services {
		w.Services.Add(party, f)
	}
}

// The past loses half its weight once both so much time and so many events have gone by. So
// an average follows a change within seconds, and yet rests on enough if the process is slow.
const (
	halfTime                    = time.Second
	halfMessages, halfInstances = 20, 4
)

// fading has the halvings that only the time, or only the events, have paid for so far.
type fading struct{ time, events float64 }

// after returns the share of the past that is left.
func (f *fading) after(elapsed time.Duration, events float64) float64 {
	f.time, f.events = f.time+float64(elapsed)/float64(halfTime), f.events+events
	halvings := min(f.time, f.events)
	f.time, f.events = min(f.time-halvings, 1), min(f.events-halvings, 1)
	return math.Exp2(-halvings)
}

// Profile is the running sum of an agent's work.
type Profile struct {
	Work
	fading fading
}

// Then returns it after the work of some more time. The two share nothing.
func (p Profile) Then(more Work, elapsed time.Duration) Profile {
	keep := p.fading.after(elapsed, more.Agents.Messages()/halfMessages)
	faded := func(old Flows) Flows {
		kept := maps.Clone(old)
		for party, f := range old {
			if kept[party] = (Flow{f.Messages * keep, f.Bytes * keep, f.Received * keep}); f.Messages*keep < 0.01 {
				delete(kept, party)
			}
		}
		return kept
	}
	p.Work = Work{p.Runs * keep, p.Steps * keep, p.Computing * keep, p.Calling * keep, p.Marshalling * keep, p.Price * keep, faded(p.Agents), faded(p.Services)}
	p.Add(more)
	return p
}

// Average is the running one of instances' costs. Its zero value has none.
type Average struct {
	Sum, Count float64
	fading     fading
}

// Then is as that of a Profile.
func (a Average) Then(more Average, elapsed time.Duration) Average {
	keep := a.fading.after(elapsed, more.Count/halfInstances)
	a.Sum, a.Count = a.Sum*keep+more.Sum, a.Count*keep+more.Count
	return a
}

// Known reports whether it rests on three instances, less what they have faded.
func (a Average) Known() bool { return a.Count > 2 }

// Value is 0 if there has been none.
func (a Average) Value() float64 { return a.Sum / max(a.Count, 1) }
