package main

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/schematest"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

const (
	registrationAddress = "//wsn-br:PublisherRegistrationReference/wsa:Address"
	destroyRegistration = "<wsn-br:DestroyRegistration/>"
)

func register(publisher string, topics ...string) string {
	var content []string
	if publisher != "" {
		content = []string{Element("wsn-br:PublisherReference", Element("wsa:Address", publisher))}
	}
	for _, topic := range topics {
		content = append(content, Topic("wsn-br:Topic", "Full", topic))
	}
	return Element("wsn-br:RegisterPublisher", content...)
}

func adding(request, more string) string {
	return strings.Replace(request, "</wsn-br:RegisterPublisher>", more+"</wsn-br:RegisterPublisher>", 1)
}

func onDemand(publisher string, topics ...string) string {
	return adding(register(publisher, topics...), "<wsn-br:Demand>true</wsn-br:Demand>")
}

func TestRegistration(t *testing.T) {
	t.Parallel()
	inBothVersions(t, func(t *testing.T, version soap.Version) {
		n := serve(t, "--requires-registration", "--max-registrations", "2")
		c, _ := validating(t, n, version)
		pullPoint := n.PullPoint("")
		from := func(publisher, topic string) string {
			return strings.Replace(Notify(topic, publisher), "<wsnt:Message>", Element("wsnt:ProducerReference", Element("wsa:Address", publisher))+"<wsnt:Message>", 1)
		}
		c.Refused(c.Broker(), Notify("t:a", "stranger"), wsn.PublisherRegistrationRejected, "requires registration")
		references := c.Select(c.Broker(), register("urn:me", "t:a", "t:b/*"), registrationAddress+" | //wsn-br:ConsumerReference")
		anything := c.Select(c.Broker(), register(""), "//wsn-br:ConsumerReference")[0]
		c.Refused(c.Broker(), register(""), wsn.PublisherRegistrationFailed, "limit of 2")
		n.crash()

		c.Accepted(references[1], Notify("t:b/c", "registered"))
		c.Accepted(c.Broker(), from("urn:me", "t:a"))
		c.Accepted(anything, Notify("", "anything"))
		c.Refused(references[1], Notify("t:c", "other topic"), wsn.TopicNotSupported, "has not registered")
		c.Refused(c.Broker(), from("urn:me", "t:c"), wsn.TopicNotSupported, "has not registered")
		c.Refused(c.Broker(), from("urn:you", "t:a"), wsn.PublisherRegistrationRejected, "")
		Equal(t, "destroyed", c.Select(references[0], destroyRegistration, "count(//wsn-br:DestroyRegistrationResponse)"), "1")
		n.crash()
		c.Refused(references[0], destroyRegistration, wsn.ResourceUnknown, "")
		c.Refused(references[1], Notify("t:a", "late"), wsn.ResourceUnknown, "")
		c.Refused(c.Broker(), from("urn:me", "t:a"), wsn.PublisherRegistrationRejected, "")
		n.set(`{"requires-registration": false}`)
		c.Publish("t:a", "open")
		Equal(t, "published", n.Drain(pullPoint), "registered", "urn:me", "anything", "open")

		c.Refused(c.Broker(), onDemand("", "t:a"), wsn.PublisherRegistrationFailed, "needs a PublisherReference")
		c.Refused(c.Broker(), onDemand("urn:me", "t:a"), wsn.PublisherRegistrationFailed, "not an http")
		c.Refused(c.Broker(), onDemand(n.URL), wsn.InvalidTopicExpression, "needs a Topic")
		c.Refused(c.Broker(), register("", "t:a/"), wsn.InvalidTopicExpression, "")
		until := func(when string) string { return adding(register(""), Element("wsn-br:InitialTerminationTime", when)) }
		c.Refused(c.Broker(), until("2001-01-01T00:00:00"), wsn.UnacceptableInitialTerminationTime, "")
		ending := n.Select(n.Broker(), until("2999-01-01T00:00:00"), registrationAddress)[0]
		Equal(t, "a time with no zone", n.Select(ending, property("wsrf-rl:TerminationTime"), "//wsrf-rl:TerminationTime"), farOff)
	})
}

// producerServer is a publisher that takes subscriptions, and lists what it is asked.
type producerServer struct {
	url string
	t   *testing.T

	mu       sync.Mutex
	log      []string
	docs     map[string][]byte
	live     map[string]*soap.Subscribe
	count    int
	lifetime time.Duration
	// refuses has the operations that it has no use for. It is "all" while it is down.
	refuses string
}

func newProducer(t *testing.T, lifetime time.Duration, refuses string) *producerServer {
	p := &producerServer{t: t, live: map[string]*soap.Subscribe{}, docs: map[string][]byte{}, lifetime: lifetime, refuses: refuses}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *producerServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	doc, _ := io.ReadAll(r.Body)
	request, err := soap.Read(doc, "", soap.Limits{Strict: true})
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil || p.refuses == "all" {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	// Its clock is years behind, and it names a subscription only in a reference parameter.
	now, id := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC), strings.Join(XPath(p.t, doc, "//t:Id"), "")
	var reply soap.Body
	switch body := request.Body.(type) {
	case *soap.Subscribe:
		p.count++
		id = fmt.Sprint(p.count)
		if p.live[id] = body; p.count > 1 && strings.Contains(p.refuses, "Pause") {
			p.lifetime = time.Hour // so that one that cannot be renewed is replaced only once
		}
		reply = &soap.SubscribeResponse{CurrentTime: now, TerminationTime: now.Add(p.lifetime), Subscription: wsn.Endpoint{
			Address: p.url + "/manager", Parameters: []wsn.Element{{XML: []byte(`<Id xmlns="urn:t">` + id + "</Id>")}},
		}}
	case *soap.Renew:
		reply = &soap.RenewResponse{CurrentTime: now, TerminationTime: now.Add(p.lifetime)}
	case *soap.PauseSubscription:
		reply = &soap.PauseSubscriptionResponse{}
	case *soap.ResumeSubscription:
		reply = &soap.ResumeSubscriptionResponse{}
	default:
		reply = &soap.UnsubscribeResponse{}
	}
	switch {
	case p.live[id] == nil:
		reply = &soap.Fault{Fault: wsn.ResourceUnknown.Faultf("forgotten")}
	case strings.Contains(p.refuses, request.Operation):
		p.refuses = strings.TrimSuffix(p.refuses, request.Operation+" once")
		reply = &soap.Fault{Fault: wsn.Faultf("no such operation")}
	case request.Operation == "Unsubscribe":
		delete(p.live, id)
	}
	p.log, p.docs[request.Operation] = append(p.log, strings.TrimSuffix(request.Operation, "Subscription")+id), doc
	envelope := request.Reply(reply)
	doc = envelope.Bytes()
	if p.lifetime == 0 { // its clock is broken
		doc = bytes.ReplaceAll(doc, []byte("2001-01-01"), []byte("0000-00-00"))
	}
	w.WriteHeader(envelope.Status())
	_, _ = w.Write(doc)
}

func (p *producerServer) do(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

// expect takes requests off the log, and passes over renewals that were not asked for.
func (p *producerServer) expect(requests ...string) {
	p.t.Helper()
	for _, want := range requests {
		var got string
		waittest.For(p.t, want, func() bool {
			p.do(func() {
				for got = ""; got == "" && len(p.log) > 0; p.log = p.log[1:] {
					if p.log[0] == want || !strings.HasPrefix(p.log[0], "Renew") {
						got = p.log[0]
					}
				}
			})
			return got != ""
		})
		if got != want {
			p.t.Fatalf("the publisher was asked %s, want %s", got, want)
		}
	}
}

type upstreams struct {
	Upstreams []struct {
		State     string
		LastError string `json:"last_error"`
	}
}

func (n *node) awaitUpstreams(registration string, states ...string) {
	n.T.Helper()
	waittest.For(n.T, fmt.Sprint("the upstreams to be ", states), func() bool {
		var got []string
		for _, u := range api[upstreams](n, "/registrations/"+path.Base(registration)).Upstreams {
			got = append(got, u.State+u.LastError)
		}
		return slices.Equal(got, states)
	})
}

func TestADemandPublisherIsSubscribedToRenewedPausedAndResumed(t *testing.T) {
	t.Parallel()
	n, p := serve(t, "--aggregate", "alarms={urn:t}b"), newProducer(t, time.Second, "")
	pullPoint := n.PullPoint("t:other|t:a")
	registration := n.Select(n.Broker(), onDemand(p.url, "t:a/*", "t:b"), registrationAddress)[0]
	n.awaitUpstreams(registration, "idle", "idle")

	first := n.Subscribe(pullPoint, "t://c")
	p.expect("Subscribe1", "Renew1", "Renew1")
	p.do(func() {
		if asked := p.live["1"]; asked.Topics[0].String() != "{urn:t}a/*" || asked.Style.Prefix != "t" || asked.Termination.After == nil {
			t.Errorf("asked for %+v", asked)
		}
		n.Accepted(p.live["1"].Consumer.Address, Notify("t:a/c", "1"))
	})
	Equal(t, "pulled", n.Drain(pullPoint), "1")

	second := n.Subscribe(pullPoint, "t:a/d")
	Ask[*soap.UnsubscribeResponse](n.Client, first, "<wsnt:Unsubscribe/>")
	n.crash()
	p.expect("Renew1")
	Ask[*soap.PauseSubscriptionResponse](n.Client, second, "<wsnt:PauseSubscription/>")
	p.expect("Pause1", "Renew1")
	n.crash()
	Ask[*soap.ResumeSubscriptionResponse](n.Client, second, "<wsnt:ResumeSubscription/>")
	p.expect("Resume1")
	Ask[*soap.RenewResponse](n.Client, second, Renew("PT0.05S"))
	p.expect("Pause1")

	n.Subscribe(pullPoint, "alarms")
	p.expect("Subscribe2")
	n.awaitUpstreams(registration, "paused", "subscribed")
	p.do(func() { delete(p.live, "2") }) // as after a reboot
	p.expect("Subscribe3")
	n.awaitUpstreams(registration, "paused", "subscribed")

	// The publisher is told of the end even if it is down then, and the broker crashes.
	p.do(func() { p.refuses = "all" })
	n.says("cannot reach a publisher.*503")
	n.Select(registration, destroyRegistration, "/")
	n.crash()
	p.do(func() { p.refuses = "" })
	waittest.For(t, "both to be unsubscribed", func() (done bool) { p.do(func() { done = len(p.live) == 0 }); return done })
	schematest.Validate(t, p.docs)
}

func TestADemandPublisherThatCannotPauseOrRenew(t *testing.T) {
	t.Parallel()
	n, p := serve(t), newProducer(t, time.Second, "PauseSubscription Renew")
	everything := n.Subscribe(n.PullPoint(), "")
	n.Select(n.Broker(), onDemand(p.url, "myTopic"), registrationAddress)
	p.expect("Subscribe1", "Renew1", "Subscribe2", "Unsubscribe1")
	Ask[*soap.UnsubscribeResponse](n.Client, everything, "<wsnt:Unsubscribe/>")
	p.expect("Pause2", "Unsubscribe2")
	n.Subscribe(n.PullPoint(), "myTopic")
	p.expect("Subscribe3")
}

func TestADemandPublisherThatStatesNoTimeAndFailsForAWhile(t *testing.T) {
	t.Parallel()
	n, p := serve(t), newProducer(t, 0, "Renew")
	everything := n.Subscribe(n.PullPoint(), "")
	registration := n.Select(n.Broker(), onDemand(p.url, "t:a/b", "t:a//.", "t:a//."), registrationAddress)[0]
	n.awaitUpstreams(registration, "covered", "subscribed", "covered")
	n.crash() // after which it renews at once
	p.expect("Subscribe1", "Renew1", "Unsubscribe1", "Subscribe2")
	p.do(func() {
		if p.refuses = "PauseSubscription Unsubscribe once"; p.live["2"].Termination != (soap.Termination{}) {
			t.Errorf("asked again for %+v", p.live["2"].Termination)
		}
	})
	Ask[*soap.UnsubscribeResponse](n.Client, everything, "<wsnt:Unsubscribe/>")
	p.expect("Pause2", "Unsubscribe2")
	n.awaitUpstreams(registration, "covered", "idle", "covered")
	p.do(func() { Equal(t, "left at the publisher", slices.Collect(maps.Keys(p.live))) })
}

func TestABelfryCanPublishAnAggregateOnDemandAndIsResumedIfFoundPaused(t *testing.T) {
	t.Parallel()
	n, publisher, consumer := serve(t), serve(t, "--aggregate", "alarms=fire|flood"), NewConsumer(t, nil)
	registration := n.Select(n.Broker(), onDemand(publisher.Broker(), "alarms"), registrationAddress)[0]
	// As if an earlier subscription had been paused, and then given up.
	old := publisher.Subscribe(registration, "alarms", Element("belfry:Name", path.Base(registration)+"/0"))
	Ask[*soap.PauseSubscriptionResponse](publisher.Client, old, "<wsnt:PauseSubscription/>")
	publisher.Publish("fire", "1")
	n.Subscribe(consumer.URL, "")
	consumer.Expect("1")
}

// settle waits until no broker has anything left to push.
func settle(t *testing.T, nodes ...*node) {
	t.Helper()
	waittest.For(t, "the brokers to fall quiet", func() bool {
		return !slices.ContainsFunc(slices.Concat(nodes, nodes, nodes), func(n *node) bool { return n.metric("backlog_messages") > 0 })
	})
}

func TestBrokersThatSubscribeToEachOtherDoNotLoop(t *testing.T) {
	t.Parallel()
	nodes := []*node{serve(t), serve(t), serve(t)}
	var consumers []*Consumer
	for i, n := range nodes {
		consumers = append(consumers, NewConsumer(t, nil))
		n.Subscribe(consumers[i].URL, "t:a")
		for _, other := range nodes { // itself too
			n.Subscribe(other.Broker(), "t:a")
		}
	}
	for i, n := range nodes {
		n.Publish("t:a", fmt.Sprint(i))
		for _, c := range consumers {
			c.Await(i + 1)
		}
	}
	settle(t, nodes...)
	for _, c := range consumers {
		if c.Expect("0", "1", "2"); c.Taken()[0].ID != consumers[0].Taken()[0].ID {
			t.Error("a message changed its id on the way")
		}
	}
}

func TestBrokersThatAreEachOthersDemandPublishersPauseWhenNobodyListens(t *testing.T) {
	t.Parallel()
	a, b, consumer := serve(t), serve(t), NewConsumer(t, nil)
	registerAt := func(n, publisher *node) string {
		return n.Select(n.Broker(), onDemand(publisher.Broker(), "t:a"), registrationAddress)[0]
	}
	aAtA, bAtA, aAtB := registerAt(a, a), registerAt(a, b), registerAt(b, a)
	s := a.Subscribe(consumer.URL, "t:a")
	a.awaitUpstreams(aAtA, "subscribed")
	a.awaitUpstreams(bAtA, "subscribed")
	b.Publish("t:a", "1")
	consumer.Await(1)
	Ask[*soap.UnsubscribeResponse](a.Client, s, "<wsnt:Unsubscribe/>")
	a.awaitUpstreams(aAtA, "paused")
	a.awaitUpstreams(bAtA, "paused")
	b.awaitUpstreams(aAtB, "paused")
	consumer.Expect("1")
}
