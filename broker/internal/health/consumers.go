package health

import (
	"context"
	"maps"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// relapse is the grace of a subscriber to the system topics that has just come back.
// It may be failing on that very news, and would then keep itself supplied for ever.
const relapse = 10 * time.Minute

// consumers watches those of a home's push subscriptions.
type consumers struct {
	*Watch
	alarms *alarms
	// backAt has the subscribers to the system topics that have come back lately.
	backAt map[string]time.Time
}

func (w *Watch) consumers() *consumers {
	c := &consumers{Watch: w, backAt: map[string]time.Time{}}
	c.alarms = (&alarms{kind: "consumer", raise: "failing", clear: "back", audience: home.Everybody, describe: c.facts, note: c.note}).load(w.Leader.Reader)
	return c
}

func (c *consumers) look(context.Context) {
	now, signs := c.Home.Now(), map[string]sign{}
	maps.DeleteFunc(c.backAt, func(_ string, at time.Time) bool { return now.Sub(at) > relapse })
	for id := range c.Pushers.Failing() {
		if signs[id] = (sign{bad, c.Node.Patience()}); !c.backAt[id].IsZero() {
			signs[id] = sign{bad, relapse}
		}
	}
	for id, alarm := range c.alarms.raised {
		if signs[id].state == bad {
			continue
		}
		// A pusher that is new, paused or out of messages has no trouble either.
		switch state, system := c.Home.Inbox(id); {
		case state == nil:
		case answered(state) == alarm.Answered:
			signs[id] = sign{state: unsure}
		default:
			if signs[id] = (sign{state: good}); system {
				c.backAt[id] = now
			}
		}
	}
	c.alarms.tell(c.Home, signs)
}

func answered(state *mailbox.State) int64 {
	return state.GetTally().GetDelivered() + state.GetTally().GetDeadLettered()
}

func (c *consumers) note(id string, alarm *Alarm) {
	state, _ := c.Home.Inbox(id)
	alarm.Answered = answered(state)
}

func (c *consumers) facts(id string) Facts {
	s, _ := c.Home.Subscription(overseer, id) // or it has ended
	facts := Facts{"subscription": id, "name": s.GetName(), "owner": s.GetOwner(), "consumer": discreet(s.GetConsumer().GetAddress())}
	if trouble := c.Pushers.Trouble(id); trouble.Failures > 0 {
		facts["cause"], facts["since"] = trouble.Cause, stamp(trouble.Since)
	}
	return facts
}
