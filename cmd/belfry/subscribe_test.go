package main

import (
	"bytes"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
)

func TestTopicsAreMatchedByNamespace(t *testing.T) {
	t.Parallel()
	n := serve(t)
	expression := func(dialect, text string) string { return Topic("wsnt:TopicExpression", dialect, text) }
	cases := map[string]string{
		filter(expression("Simple", "t:a")):                                            "a",
		filter(expression("Concrete", "t:a/b")):                                        "a/b",
		filter(expression("Full", "t:a/*")):                                            "a/b a/c",
		filter(expression("Full", "t:a//.")):                                           "a a/b a/b/c a/c",
		filter(expression("Full", "t://c")):                                            "a/b/c a/c",
		filter(expression("Full", "t:a/b|t:d|t:a/*")):                                  "a/b a/c d",
		filter(expression("Full", "t:a//."), expression("Full", "t:*")):                "a",
		filter(Topic(`wsnt:TopicExpression xmlns:other="urn:t"`, "Simple", "other:d")): "d",
		filter(Topic(`wsnt:TopicExpression xmlns:t="urn:other"`, "Simple", "t:d")):     "",
		filter(expression("Simple", "d")):                                              "bare",
		"":                                                                             "a a/b a/b/c a/c d bare none",
	}
	pullPoints := map[string]string{}
	for filter := range cases {
		pullPoints[filter] = n.PullPoint()
		n.Subscribe(pullPoints[filter], "", filter)
	}
	var messages []string
	for _, topic := range strings.Fields("a a/b a/b/c a/c d") {
		messages = append(messages, Message("t:"+topic, Element("t:m", topic)))
	}
	n.Accepted(n.Broker(), Element("wsnt:Notify", append(messages, Message("d", "<t:m>bare</t:m>"), Message("", "<t:m>none</t:m>"))...))
	for filter, want := range cases {
		Equal(t, filter, n.Drain(pullPoints[filter]), strings.Fields(want)...)
	}
}

func TestADeliveryHasWhatItsSubscriberExpects(t *testing.T) {
	t.Parallel()
	n := serve(t)
	for _, version := range []soap.Version{soap.V11, soap.V12} {
		consumer, client := NewConsumer(t, nil), n.Client
		client.Version = version
		address := Ask[*soap.SubscribeResponse](client, n.Broker(), Element("wsnt:Subscribe",
			Element("wsnt:ConsumerReference", Element("wsa:Address", consumer.URL+"/in?a=1&amp;b=2"),
				Element("wsa:ReferenceParameters", `<t:Slot kind="t:x">5 &lt; 6</t:Slot>`)),
			Element("wsnt:Filter", Topic(`wsnt:TopicExpression xmlns:mine="urn:t"`, "Full", "mine:a//.")),
		)).Subscription.Address

		const payload = "<t:m  a='k:v'>\r\n<![CDATA[<é>]]>&#x41;<!-- c --><plain/></t:m >"
		n.Accepted(n.Broker(), Element(`wsnt:Notify xmlns:k="urn:k"`, Element("wsnt:NotificationMessage",
			Element("wsnt:SubscriptionReference", Element("wsa:Address", "urn:theirs")), Topic("wsnt:Topic", "Concrete", "t:a/b"),
			Element("wsnt:ProducerReference", Element("wsa:Address", "urn:camera")), Element("wsnt:Message", payload))))

		m, d := consumer.Await(1)[0], consumer.Deliveries()[0]
		if d.Version != version || d.Header.To != consumer.URL+"/in?a=1&b=2" || d.Request.URL.RawQuery != "a=1&b=2" || d.Request.ContentLength < 0 {
			t.Errorf("got %+v in %+v", d.Envelope, d.Request)
		}
		if string(m.Payload.XML) != payload || m.Subscription.Address != address || m.Producer.Address != "urn:camera" || !strings.HasPrefix(m.ID, "urn:uuid:") {
			t.Errorf("got %s", d.Doc)
		}
		contains(t, "the payload's scope", m.Payload.Namespaces, `xmlns:k="urn:k"`, `xmlns:t="urn:t"`)
		contains(t, "the delivery", string(d.Doc), `/Full">mine:a/b<`, `wsa:IsReferenceParameter="true"`, `kind="t:x">5 &lt; 6</t:Slot>`, "NotificationConsumer/Notify<")
	}
}

func TestRawDeliveryHasThePayloadAsItsBody(t *testing.T) {
	t.Parallel()
	n, consumer := serve(t), NewConsumer(t, nil)
	n.Subscribe(consumer.URL, "t:a", Policy("<wsnt:UseRaw/>"))
	n.Publish("t:a", "1", "2", "3")
	consumer.Expect("1", "2", "3")
	for _, d := range consumer.Deliveries() {
		if _, raw := d.Body.(*soap.Raw); !raw || d.Messages[0].ID == "" {
			t.Errorf("got %s", d.Doc)
		}
	}
}

func TestRepliesFollowWSAddressing(t *testing.T) {
	t.Parallel()
	n := serve(t)
	client := n.With(`<wsa:Action s:mustUnderstand="1">urn:any/CreatePullPointRequest</wsa:Action><wsa:MessageID>urn:m</wsa:MessageID>`)
	if h := client.Post(n.Broker(), "<wsnt:CreatePullPoint/>").Header; h.RelatesTo != "urn:m" || h.Action != "urn:any/CreatePullPointResponse" {
		t.Errorf("reply: %+v", h)
	}
	if h := client.Post(n.URL+"/wsn/subscriptions/none", "<wsnt:Unsubscribe/>").Header; h.RelatesTo != "urn:m" || !strings.HasSuffix(h.Action, "/wsrf/fault") {
		t.Errorf("fault: %+v", h)
	}
	if reply := n.Post(n.Broker(), "<wsnt:CreatePullPoint/>"); bytes.Contains(reply.Doc, []byte("Header")) {
		t.Errorf("a client without addressing got %s", reply.Doc)
	}
}

func TestAPausedSubscriptionKeepsItsMessages(t *testing.T) {
	t.Parallel()
	n, consumer := serve(t), NewConsumer(t, nil)
	pullPoint := n.PullPoint()
	subscriptions := []string{n.Subscribe(consumer.URL, "t:a"), n.Subscribe(pullPoint, "t:a")}
	for range 2 { // repeating is harmless
		for _, s := range subscriptions {
			Ask[*soap.PauseSubscriptionResponse](n.Client, s, "<wsnt:PauseSubscription/>")
		}
	}
	n.Publish("t:a", "1", "2")
	n.crash()
	n.Publish("t:a", "3")
	if got := n.Drain(pullPoint); len(got)+len(consumer.Taken()) > 0 || n.describe(subscriptions[0]).Backlog != 3 {
		t.Fatalf("delivered while paused: %v, %v", got, consumer.Taken())
	}
	for _, s := range subscriptions {
		Ask[*soap.ResumeSubscriptionResponse](n.Client, s, "<wsnt:ResumeSubscription/>")
	}
	n.Publish("t:a", "4")
	consumer.Expect("1", "2", "3", "4")
	Equal(t, "pulled", n.Drain(pullPoint), "1", "2", "3", "4")
}

func TestTerminationTimes(t *testing.T) {
	t.Parallel()
	n := serve(t)
	pullPoint := n.PullPoint()
	subscribe := func(more string) *soap.SubscribeResponse {
		return Ask[*soap.SubscribeResponse](n.Client, n.Broker(), Subscribe(pullPoint, "t:a", more))
	}
	for _, never := range []string{"", `<wsnt:InitialTerminationTime xsi:nil="true"/>`} {
		if r := subscribe(never); !r.TerminationTime.IsZero() || r.CurrentTime.IsZero() {
			t.Errorf("%q: %+v", never, r)
		}
	}
	if r := subscribe(Until("2999-01-01T01:00:00+01:00")); !r.TerminationTime.Equal(time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC)) {
		t.Errorf("absolute: %+v", r)
	}
	n.describe(n.Subscribe(pullPoint, "t:b", Until("9999-12-31T23:59:59.9999999Z")))
	r := subscribe(Until("PT1H"))
	if r.TerminationTime.Sub(r.CurrentTime).Round(time.Minute) != time.Hour {
		t.Errorf("relative: %+v", r)
	}
	s := r.Subscription.Address
	if fault := n.Refused(s, Renew("2001-01-01T00:00:00Z"), wsn.UnacceptableTerminationTime, "not in the future"); !fault.MinimumTime.After(r.CurrentTime) {
		t.Errorf("minimum time: %+v", fault)
	}
	if r := Ask[*soap.RenewResponse](n.Client, s, `<wsnt:Renew><wsnt:TerminationTime xsi:nil="1"/></wsnt:Renew>`); !r.TerminationTime.IsZero() {
		t.Errorf("renewed for ever: %+v", r)
	}
	Ask[*soap.RenewResponse](n.Client, s, Renew("PT0.3S"))
	n.crash() // the timer is stored
	n.awaitMetric("subscriptions", 4)
	n.Refused(s, Renew("PT1H"), wsn.ResourceUnknown, "has ended")
	n.Publish("t:a", "1")
	Equal(t, "one copy for each that is left", n.Drain(pullPoint), "1", "1", "1")
}

func TestUnsubscribeEndsDeliveriesAndCountsWhatWaited(t *testing.T) {
	t.Parallel()
	n := serve(t)
	s := n.Subscribe("http://"+freeAddress(t), "t:a")
	n.Publish("t:a", "1", "2")
	Ask[*soap.UnsubscribeResponse](n.Client, s, "<wsnt:Unsubscribe/>")
	n.says("discarded.* messages=2")
	n.crash()
	n.Publish("t:a", "3")
	n.Refused(s, "<wsnt:Unsubscribe/>", wsn.ResourceUnknown, "")
	if discarded, backlog := n.metric("messages_discarded_total"), n.metric("backlog_messages"); discarded != 2 || backlog != 0 {
		t.Errorf("%v discarded, %v waiting", discarded, backlog)
	}
}

func TestANameGivesTheSameSubscription(t *testing.T) {
	t.Parallel()
	n := serve(t)
	const name, consumer = "<belfry:Name>billing</belfry:Name>", "http://127.0.0.1:1/"
	first := n.Subscribe(consumer, "t:a", name)
	n.crash()
	if again := n.Subscribe(consumer, "t:a", name); again != first || n.Subscribe(consumer, "t:a") == first {
		t.Errorf("got %s, then %s", first, again)
	}
	n.Refused(n.Broker(), Subscribe(consumer, "t:b", name), wsn.SubscribeCreationFailed, `"billing" exists`)
	if got := n.describe(first); got.Name != "billing" || got.Owner != "anonymous" {
		t.Errorf("got %+v", got)
	}
}

func currentMessage(topic string) string {
	return Element("wsnt:GetCurrentMessage", Topic("wsnt:Topic", "Full", topic))
}

func TestGetCurrentMessage(t *testing.T) {
	t.Parallel()
	n := serve(t)
	n.Publish("t:a/b", "1", "2")
	n.Publish("t:a/c", "other")
	n.crash()
	for range 2 {
		if got := Ask[*soap.GetCurrentMessageResponse](n.Client, n.Broker(), currentMessage("t:a/b")).Payload; string(got.XML) != "<t:m>2</t:m>" {
			t.Errorf("got %s", got.XML)
		}
	}
	n.Refused(n.Broker(), currentMessage("t:a"), wsn.NoCurrentMessageOnTopic, "{urn:t}a")
}

func TestSessionsAndKeysDropRepeatsAcrossACrash(t *testing.T) {
	t.Parallel()
	n := serve(t)
	pullPoint := n.PullPoint("t:a")
	session := func(id, number string) Client {
		return n.With(`<belfry:Session id="` + id + `" number="` + number + `"/>`)
	}
	keys := func(a, b string) Client {
		return n.With(`<belfry:Messages><belfry:Message key="` + a + `"/><belfry:Message key="` + b + `"/></belfry:Messages>`)
	}
	session("s", "1").Publish("t:a", "s1")
	keys("k1", "").Publish("t:a", "k1", "keyless")
	n.crash()
	session("s", "1").Publish("t:a", "repeat")
	session("s", "2").Publish("t:a", "s2")
	session("other", "1").Publish("t:a", "other")
	keys("k1", "k2").Publish("t:a", "repeat", "k2")
	Equal(t, "stored", n.Drain(pullPoint), "s1", "k1", "keyless", "s2", "other", "k2")
	if got := n.metric("messages_repeated_total"); got != 2 {
		t.Errorf("%v repeats counted", got)
	}
}

func TestTheAddressHandedOutIsTheOneThatTheClientUsed(t *testing.T) {
	t.Parallel()
	n := serve(t)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, n.Broker(), strings.NewReader(n.Envelope("<wsnt:CreatePullPoint/>")))
	if err != nil {
		t.Fatal(err)
	}
	request.Host = "broker.example:81"
	reply, err := n.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	contains(t, "the reply", string(reply.Doc), ">http://broker.example:81/wsn/pullpoints/")
	// Under any name it is our own PullPoint, and is filled without a request.
	address := reply.Body.(*soap.CreatePullPointResponse).PullPoint.Address
	n.Subscribe(address, "t:a")
	n.Publish("t:a", "1")
	Equal(t, "pulled", n.Drain(strings.Replace(address, request.Host, n.address, 1)), "1")
}
