package health

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store"
)

// A sign is what one look has shown of a subject. One that has none has ceased to matter.
type sign struct {
	state state
	// grace is how long it must stay bad before that is announced.
	grace time.Duration
}

type state int

const (
	unsure state = iota // as after a failover, which must neither raise an alarm nor end one
	good
	bad
)

const (
	// In a round, a shard publishes so many events of a topic that name their subject. It counts the rest, every so often.
	round         = 10 * time.Second
	namedPerRound = 20
	countEvery    = 2 * time.Second
	// changesAtOnce bounds a commit.
	changesAtOnce = 20_000
)

// alarms turns the signs of one kind of subject into events: one when a trouble begins, and one when it ends.
type alarms struct {
	// The topics are kind/raise, kind/clear and kind/closed.
	kind, raise, clear string
	audience           home.Audience
	// describe is asked only about the subjects that are named.
	describe func(subject string) Facts
	// note may add to the record of a new alarm.
	note func(subject string, a *Alarm)

	raised   map[string]*Alarm
	badSince map[string]time.Time
	rations  map[string]*ration // by topic
}

type ration struct {
	since, countedAt time.Time
	named            int
}

func (a *alarms) prefix() string { return "alarm/" + a.kind + "/" }

// load takes over what earlier leaders have announced.
func (a *alarms) load(r shard.Reader) *alarms {
	a.raised, a.rations = map[string]*Alarm{}, map[string]*ration{}
	for subject, value := range r.Records(a.prefix(), "") {
		a.raised[subject] = new(Alarm)
		store.Must(proto.Unmarshal(value, a.raised[subject]))
	}
	return a
}

// tell publishes what has changed. What it cannot, the next look finds again.
func (a *alarms) tell(h *home.Home, signs map[string]sign) {
	events, changes := a.step(h.Now(), signs)
	if len(events) == 0 {
		return
	}
	c := new(shard.Command)
	for subject, alarm := range changes {
		if alarm == nil {
			c.Delete(a.prefix() + subject)
		} else {
			c.Put(a.prefix()+subject, alarm)
		}
	}
	if announce(h, a.audience, events, c.Records) == nil {
		a.apply(changes)
	}
}

func (a *alarms) apply(changes map[string]*Alarm) {
	for subject, alarm := range changes {
		if delete(a.raised, subject); alarm != nil {
			a.raised[subject] = alarm
		}
	}
}

// step returns the events that are due, and the alarms that they raise, or end with nil.
func (a *alarms) step(now time.Time, signs map[string]sign) (events []*Event, changes map[string]*Alarm) {
	due, changes := a.due(now, signs), map[string]*Alarm{}
	for _, word := range slices.Sorted(maps.Keys(due)) {
		more, told := a.ration(now, word, due[word])
		events = append(events, more...)
		for _, subject := range told {
			if changes[subject] = nil; word == a.raise {
				if changes[subject] = (&Alarm{RaisedAt: now.UnixMilli()}); a.note != nil {
					a.note(subject, changes[subject])
				}
			}
		}
	}
	return events, changes
}

// due returns the subjects that have news, by the last word of its topic.
func (a *alarms) due(now time.Time, signs map[string]sign) map[string][]string {
	due, badSince := map[string][]string{}, map[string]time.Time{}
	for subject, s := range signs {
		switch raised := a.raised[subject] != nil; {
		case raised && s.state == good:
			due[a.clear] = append(due[a.clear], subject)
		case !raised && s.state == bad:
			if badSince[subject] = a.badSince[subject]; badSince[subject].IsZero() {
				badSince[subject] = now
			}
			if now.Sub(badSince[subject]) >= s.grace {
				due[a.raise] = append(due[a.raise], subject)
			}
		}
	}
	for subject := range a.raised {
		if _, matters := signs[subject]; !matters {
			due["closed"] = append(due["closed"], subject)
		}
	}
	a.badSince = badSince
	return due
}

// ration returns the events for as many subjects as the round still has room for, and those subjects.
func (a *alarms) ration(now time.Time, word string, subjects []string) (events []*Event, told []string) {
	topic := a.kind + "/" + word
	if r := a.rations[topic]; r == nil || now.Sub(r.since) >= round {
		a.rations[topic] = &ration{since: now}
	}
	r := a.rations[topic]
	if now.Sub(r.countedAt) < countEvery {
		return nil, nil
	}
	slices.Sort(subjects)
	told = subjects[:min(len(subjects), changesAtOnce)]
	named := min(len(told), namedPerRound-r.named)
	for _, subject := range told[:named] {
		events = append(events, NewEvent(topic, a.describe(subject)))
	}
	if r.named += named; named < len(told) {
		r.countedAt = now
		events = append(events, NewEvent(topic, Facts{"others": strconv.Itoa(len(told) - named)}))
	}
	return events, told
}
