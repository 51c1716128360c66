package main

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestAWideFilterYieldsOnlyWhatTheAccountMayReadAlsoAfterRightsAreWithdrawn(t *testing.T) {
	t.Parallel()
	n, consumer := serve(t, adminFlags(t, "--aggregate", "both={urn:t}a//.|{urn:t}b")...), NewConsumer(t, nil)
	admin, reader := n.asAdmin(), n.addAccount("reader", `"subscribe": ["both"]`)
	pullPoint, pushed := reader.PullPoint(""), reader.Subscribe(consumer.URL, "*//.")
	for _, topic := range []string{"t:secret", "", "t:a/x", "t:b"} {
		admin.Publish(topic, topic)
	}
	consumer.Expect("t:a/x", "t:b")
	Equal(t, "pulled", reader.Drain(pullPoint), "t:a/x", "t:b")
	Equal(t, "its topics", api[page[string]](reader, "/topics").Items, "both", "{urn:t}a/x", "{urn:t}b")
	answers(reader.Client, n.Broker(), Subscribe(consumer.URL, "t:secret"), http.StatusForbidden, "may read nothing")
	answers(reader.Client, n.Broker(), Subscribe(consumer.URL, "belfry:system//."), http.StatusForbidden)
	answers(reader.Client, n.Broker(), Subscribe(consumer.URL, "", Element("wsnt:Filter",
		Element(`wsnt:ProducerProperties Dialect="http://www.w3.org/TR/1999/REC-xpath-19991116"`, "true()"))), http.StatusForbidden, "looks at all topics")
	answers(admin.Client, n.Broker(), Notify("belfry:system/node/lost", "forged"), http.StatusForbidden)
	answers(reader.Client, pullPoint, Notify("t:secret", "x"), http.StatusForbidden)

	Ask[*soap.PauseSubscriptionResponse](reader.Client, pushed, "<wsnt:PauseSubscription/>")
	admin.Publish("t:a", "waits")
	admin.patch("/accounts/reader", `{"subscribe": ["{urn:t}b"]}`)
	admin.Publish("t:a", "comes later")
	admin.Publish("t:b", "last")
	Ask[*soap.ResumeSubscriptionResponse](reader.Client, pushed, "<wsnt:ResumeSubscription/>")
	consumer.Expect("t:a/x", "t:b", "last")
	Equal(t, "pulled", Texts(reader.Pull(pullPoint, AtMost(1), "<belfry:Wait>PT30S</belfry:Wait>")), "last")
	for _, address := range []string{pullPoint, pushed} {
		seen, hidden := api[page[deadLetter]](admin, apiPath(address)+"/dead-letters").Items, api[page[deadLetter]](reader, apiPath(address)+"/dead-letters").Items
		if len(seen) != 1 || !strings.Contains(seen[0].Payload, "waits") || !strings.Contains(seen[0].Reason, "may no longer read") || hidden[0].Payload != "" {
			t.Errorf("the admin sees the dead letters %+v, and the owner %+v", seen, hidden)
		}
	}
	if withheld := api[struct{ Withheld int }](admin, apiPath(pushed)).Withheld; withheld != 2 {
		t.Errorf("%d are withheld", withheld)
	}
}

func TestAPublisherIsHeldToItsTopicsItsRateAndItsClass(t *testing.T) {
	t.Parallel()
	n := serve(t, adminFlags(t, "--priorities", rulesFile(t, "rules: [{class: critical, publisher: 'account:alarm'}]"))...)
	admin, alarm := n.asAdmin(), n.addAccount("alarm", `"publish": ["{urn:t}a"]`)
	slow, pullPoint := n.addAccount("slow", `"publish": ["*//."], "messages_per_second": 0.01`), admin.PullPoint("")
	answers(alarm.Client, n.Broker(), Element("wsnt:Notify", Message("t:a", "<x/>"), Message("t:b", "<x/>")), http.StatusForbidden, `may not publish the topic "{urn:t}b"`)
	answers(alarm.Client, n.Broker(), Notify("", "x"), http.StatusForbidden, "without a topic")
	answers(alarm.Client, n.Broker(), register("", "t:b"), http.StatusForbidden)
	alarm.Publish("t:a", "x")
	slow.Accepted(n.Broker(), strings.Replace(Notify("", "y", "z"), "<wsnt:Message>", Element("wsnt:ProducerReference", "<wsa:Address>account:alarm</wsa:Address>")+"<wsnt:Message>", 1))
	answers(slow.Client, n.Broker(), Notify("", "too soon"), http.StatusTooManyRequests, "0.01 messages a second", "NotStored")
	Equal(t, "classes", classesOf(admin.Pull(pullPoint)), "critical", "normal", "normal")
	admin.patch("/accounts/slow", `{"messages_per_second": 1e9}`)
	slow.Publish("t:a", "at once")
}

func TestQuotasHoldAcrossARestartAndFollowAChange(t *testing.T) {
	t.Parallel()
	n := serve(t, adminFlags(t)...)
	small := n.addAccount("small", `"publish": ["*//."], "subscribe": ["*//."], "max_subscriptions": 1, "max_pullpoints": 1, "max_registrations": 1`)
	pullPoint := small.createPullPoint("")
	named := Subscribe(pullPoint, "t:a", Element("belfry:Name", "one"))
	var registering sync.WaitGroup
	for range 12 {
		registering.Go(func() { _, _ = small.Try(n.Broker(), small.Envelope(register(""))) })
	}
	if registering.Wait(); n.asAdmin().metric("registrations") != 1 {
		t.Errorf("it has %v registrations", n.asAdmin().metric("registrations"))
	}
	subscription := Ask[*soap.SubscribeResponse](small.Client, n.Broker(), named).Subscription.Address
	n.crash()
	Ask[*soap.SubscribeResponse](small.Client, n.Broker(), named)
	for _, body := range []string{Subscribe(pullPoint, "t:b"), "<wsnt:CreatePullPoint/>", register("")} {
		answers(small.Client, n.Broker(), body, http.StatusForbidden, "quota of 1")
	}
	Ask[*soap.UnsubscribeResponse](small.Client, subscription, "<wsnt:Unsubscribe/>")
	small.Subscribe(pullPoint, "t:b")

	n.asAdmin().patch("/accounts/small", `{"mailbox_quota_bytes": 25000}`)
	for range 4 {
		small.Publish("t:b", strings.Repeat("x", 10_000))
	}
	waittest.For(t, "two to be evicted", func() bool { return small.describe(pullPoint).Evicted == 2 })
}
