package camera

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// subscription is under its camera's lock.
type subscription struct {
	id, consumer string
	lease        time.Duration
	endsAt       time.Time // on the real clock
	waiting      []string
	pulled       bool
	// news has a token when something waits, and ended is closed.
	news, ended chan struct{}
}

func (s *subscription) add(event string) {
	const most = 10_000
	if len(s.waiting) < most {
		s.waiting = append(s.waiting, event)
	}
	select {
	case s.news <- struct{}{}:
	default:
	}
}

func (c *Camera) end(s *subscription) {
	close(s.ended)
	delete(c.subscriptions, s.id)
}

func (c *Camera) lapse() {
	for _, s := range c.subscriptions {
		if time.Now().After(s.endsAt) {
			c.end(s)
		}
	}
}

func (c *Camera) serveEvents(q *request) reply {
	c.lapse()
	operation, s := q.Body.Operation, c.subscriptions[c.named(q)]
	switch name := operation.XMLName.Local; {
	case name == "GetEventProperties":
		return answer(eventProperties)
	case name == "CreatePullPointSubscription", name == "Subscribe" && !c.has(CannotPush):
		return c.subscribe(q)
	case name == "Subscribe", name == "Renew" && c.has(NoRenew), name == "SetSynchronizationPoint" && c.has(NoSync):
		return unsupported
	case c.has(LosesSubscriptions):
		return reply{status: http.StatusNotFound}
	case name == "SetSynchronizationPoint" && c.has(CutsSync):
		return reply{}
	case s == nil:
		return refusal("Invalid subscription")
	case name == "PullMessages":
		return c.pull(q, s)
	case name == "Renew":
		if refused := c.grant(s, operation.TerminationTime); refused.status != 0 {
			return refused
		}
		return answer("<wsnt:RenewResponse>%s</wsnt:RenewResponse>", c.times("wsnt", s))
	case name == "SetSynchronizationPoint":
		c.tellState(s)
		return answer("<tev:SetSynchronizationPointResponse/>")
	case name == "Unsubscribe":
		for _, other := range c.subscriptions {
			if other == s || c.has(UnsubscribeEndsAll) {
				c.end(other)
			}
		}
		return answer("<wsnt:UnsubscribeResponse/>")
	}
	return unsupported
}

func (c *Camera) named(q *request) string {
	switch {
	case c.has(ReferenceParameter | EmptyAddress):
		return q.Header.SubscriptionID
	case c.has(URNAddress):
		return strings.TrimPrefix(q.Header.To, "urn:uuid:")
	}
	return q.http.URL.Query().Get("Idx")
}

func (c *Camera) reference(id string) string {
	address, parameters := c.handedOut()+"/onvif/Subscription?Idx="+id, ""
	switch {
	case c.has(ReferenceParameter | EmptyAddress):
		parameters = `<wsa:ReferenceParameters><dom0:SubscriptionId xmlns:dom0="urn:example:camera">` + id + `</dom0:SubscriptionId></wsa:ReferenceParameters>`
		if address = c.handedOut() + "/onvif/Events"; c.has(EmptyAddress) {
			address = ""
		}
	case c.has(URNAddress):
		address = "urn:uuid:" + id
	case c.has(PortTwice):
		address = strings.Replace(address, "/onvif", c.handedOut()[strings.LastIndex(c.handedOut(), ":"):]+"/onvif", 1)
	}
	return "<wsa:Address>" + address + "</wsa:Address>" + parameters
}

func (c *Camera) subscribe(q *request) reply {
	const slots = 8
	operation := q.Body.Operation
	s := &subscription{id: strconv.Itoa(c.tally.Made), consumer: operation.Consumer, news: make(chan struct{}, 1), ended: make(chan struct{})}
	if c.has(NeedsTermination) && operation.InitialTerminationTime == "" {
		return reply{status: http.StatusInternalServerError}
	} else if refused := c.grant(s, cmp.Or(operation.InitialTerminationTime, "PT1M")); refused.status != 0 {
		return refused
	} else if len(c.subscriptions) == slots || c.has(OneSlot) && len(c.subscriptions) == 1 {
		return fault(http.StatusInternalServerError, "Action", "Maximum number of subscriptions reached", "")
	}
	if c.subscriptions[s.id] = s; !c.has(TellsOnlyIfAsked) {
		c.tellState(s)
	}
	if c.tally.Made, c.tally.MostLive = c.tally.Made+1, max(c.tally.MostLive, len(c.subscriptions)); s.consumer == "" {
		return answer("<tev:CreatePullPointSubscriptionResponse><tev:SubscriptionReference>%s</tev:SubscriptionReference>%s</tev:CreatePullPointSubscriptionResponse>",
			c.reference(s.id), c.times("wsnt", s))
	}
	c.pushing.Go(func() { c.push(s) })
	return answer("<wsnt:SubscribeResponse><wsnt:SubscriptionReference>%s</wsnt:SubscriptionReference>%s</wsnt:SubscribeResponse>", c.reference(s.id), c.times("wsnt", s))
}

func (c *Camera) tellState(s *subscription) {
	for _, rule := range slices.Sorted(maps.Keys(c.state)) {
		if !c.has(TellsNothing) {
			s.add(c.event("Initialized", rule, c.state[rule]))
		}
	}
}
