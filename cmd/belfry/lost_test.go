package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// bulky returns texts of which three fit in 35 kB.
func bulky(words string) (texts []string) {
	for _, word := range strings.Fields(words) {
		texts = append(texts, word+strings.Repeat(" ", 10_000))
	}
	return texts
}

func lostIs(t *testing.T, when string, delivery []soap.Notification, count, total int64) {
	t.Helper()
	if len(delivery) == 0 {
		t.Fatalf("%s, there are no messages", when)
	} else if got := delivery[0].Lost; got != (wsn.Loss{Count: count, Total: total}) {
		t.Errorf("%s, it is told %+v, want %d of %d", when, got, count, total)
	}
}

func TestAPushTellsOfLossesUntilOneIsTaken(t *testing.T) {
	t.Parallel()
	n := serve(t, "--mailbox-quota", "35kB")
	address, next := startWebhook(t)
	subscription := n.Subscribe(address, "t:a", Policy("<belfry:CloudEvents/>"))
	told := func(want string) chan<- int {
		t.Helper()
		call := next()
		if got := call.header.Get("Belfry-Lost") + "/" + call.header.Get("Belfry-Lost-Total"); got != want {
			t.Errorf("it is told %s, want %s", got, want)
		}
		return call.status
	}
	n.Publish("t:a", bulky("1")...)
	slow := told("/")
	n.Publish("t:a", bulky("2 3 4 5 6")...) // which evicts the first too, though that is on its way
	slow <- http.StatusOK
	told("2/2") <- http.StatusServiceUnavailable
	told("2/2") <- http.StatusOK
	told("/") <- http.StatusOK
	told("/") <- http.StatusOK
	waittest.For(t, "all to be acknowledged", func() bool { return n.describe(subscription).Backlog == 0 })
	n.Post(subscription, "<wsnt:PauseSubscription/>")
	n.Publish("t:a", bulky("7 8 9 10")...)
	n.crash()
	n.Post(subscription, "<wsnt:ResumeSubscription/>")
	told("1/3") <- http.StatusOK

	losses := make(chan wsn.Loss, 10)
	program := httptest.NewServer(sdk.NewConsumer(failingOnce(), sdk.WithLossHandler(func(loss wsn.Loss) { losses <- loss })))
	defer program.Close()
	raw := NewConsumer(t, nil)
	paused := []string{n.Subscribe(program.URL, "t:b"), n.Subscribe(raw.URL, "t:b", Policy("<wsnt:UseRaw/>"))}
	for _, s := range paused {
		n.Post(s, "<wsnt:PauseSubscription/>")
	}
	n.Publish("t:b", bulky("1 2 3 4")...)
	for _, s := range paused {
		n.Post(s, "<wsnt:ResumeSubscription/>")
		waittest.For(t, "the deliveries", func() bool { return n.describe(s).Delivered == 3 })
	}
	if d := raw.Deliveries()[0]; d.Request.Header.Get("Belfry-Lost") != "1" {
		t.Errorf("the headers are %v", d.Request.Header)
	}
	Equal(t, "the SOAP header", XPath(t, raw.Deliveries()[0].Doc, "//*[local-name()='Lost' and namespace-uri()='urn:belfry:1']/@*"), "1", "1")
	if loss := <-losses; loss != (wsn.Loss{Count: 1, Total: 1}) || len(losses) > 0 {
		t.Errorf("the program is told %+v, and %d times more", loss, len(losses))
	}
}

func failingOnce() sdk.Handler {
	failures := make(chan error, 1)
	failures <- context.DeadlineExceeded
	close(failures)
	return func(context.Context, wsn.Message) error { return <-failures }
}

func TestAPullTellsOfLossesUntilAMessageIsSettled(t *testing.T) {
	t.Parallel()
	n := serve(t, "--mailbox-quota", "35kB")
	pullPoint := n.PullPoint()
	feeder := n.Subscribe(pullPoint, "t:a")
	n.Publish("t:a", bulky("1 2 3 4 5")...)
	lostIs(t, "in a reply that goes astray", n.Pull(pullPoint, AtMost(1), lease("a", "PT1H")), 2, 2)
	got := n.Pull(pullPoint, AtMost(1), lease("a", "PT1H"))
	lostIs(t, "asked again", got, 2, 2)
	n.crash()
	lostIs(t, "as another receiver", n.Pull(pullPoint, AtMost(1)), 0, 0)
	n.Publish("t:a", bulky("6 7 8")...) // which evicts one that it is working on, and one more
	lostIs(t, "having settled", n.Pull(pullPoint, acknowledge(got[0])), 1, 3)

	n.Post(feeder, "<wsnt:PauseSubscription/>")
	n.Publish("t:a", "old", "older")
	n.set(`{"message-lifetime": "1ms"}`)
	waittest.For(t, "them to expire", func() bool { return n.describe(feeder).Expired == 2 })
	n.set(`{"message-lifetime": "1d"}`)
	n.Post(feeder, "<wsnt:ResumeSubscription/>")
	n.Publish("t:a", "new", "newer")
	if reply := n.Post(pullPoint, Element("wsnt:GetMessages", AtMost(1))); reply.HTTP.Get("Belfry-Lost") != "2" || reply.HTTP.Get("Belfry-Lost-Total") != "5" {
		t.Errorf("after expiry, the headers are %v", reply.HTTP)
	}
	lostIs(t, "once told", n.Pull(pullPoint), 0, 0)

	s := n.followEvents("topics={urn:t}b").ready()
	sub := n.run("", "sub", "{urn:t}b", "--count", "1")
	sub.says("Subscribed")
	n.Publish("t:b", bulky("1 2 3 4 5")...)
	contains(t, "belfry sub", sub.saidAll(), "Warning: messages expired or were evicted before they could be delivered: 2 (2 in all)")
	s.next("lost", `{"count":2,"total":2}`)
	s.next("", ">3 ")
	n.awaitMetric("backlog_messages", 0) // it cannot keep so much of what it has sent
	s = n.followEvents("topics={urn:t}b", s.resumption()).ready()
	s.next("lost", `{"count":2,"total":4}`)
}
