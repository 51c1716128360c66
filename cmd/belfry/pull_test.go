package main

import (
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

const waitLong = "<belfry:Wait>PT80S</belfry:Wait>"

func lease(receiver, period string) string {
	return Element(`belfry:Lease receiver="`+receiver+`"`, period)
}

func acknowledge(m soap.Notification) string {
	return `<belfry:Acknowledge receipt="` + m.Receipt + `"/>`
}

// poll sends a long poll, and returns when the broker is working on it.
func (n *node) poll(pullPoint string) <-chan Reply {
	n.T.Helper()
	replies := make(chan Reply, 1)
	go func() {
		reply, _ := n.Try(pullPoint, n.Envelope(Element("wsnt:GetMessages", waitLong)))
		replies <- reply
	}()
	waittest.For(n.T, "the poll to arrive", func() bool { return n.metric("soap_requests_in_flight") > 0 || len(replies) > 0 })
	return replies
}

func polled(t *testing.T, replies <-chan Reply) []string {
	t.Helper()
	reply := waittest.Receive(t, "the poll to end", replies)
	if reply.Status != 200 {
		t.Fatalf("got %d %s", reply.Status, reply.Doc)
	}
	return Texts(reply.Body.(*soap.GetMessagesResponse).Messages)
}

func TestGetMessagesRemovesTheOldest(t *testing.T) {
	t.Parallel()
	n := serve(t)
	pullPoint := n.PullPoint()
	subscription := n.Subscribe(pullPoint, "t:a")
	Equal(t, "empty", n.Drain(pullPoint))
	n.Publish("t:a", Numbers(0, 300)...)
	Equal(t, "none", Texts(n.Pull(pullPoint, AtMost(0))))
	two := n.Pull(pullPoint, AtMost(2))
	Equal(t, "two", Texts(two), "0", "1")
	if m := two[0]; m.Subscription.Address != subscription || m.Topic != "{urn:t}a" || m.ID == two[1].ID {
		t.Errorf("got %+v", two)
	}
	n.crash()
	Equal(t, "the rest", Texts(n.Pull(pullPoint, Element("wsnt:MaximumNumber", strings.Repeat("9", 30)))), Numbers(2, 300)...)
}

func TestNotifySentToAPullPointGoesOnlyThere(t *testing.T) {
	t.Parallel()
	n := serve(t)
	pullPoint, everything := n.PullPoint(), n.PullPoint("")
	n.Accepted(pullPoint, strings.Replace(Notify("t:a", "1"), "<wsnt:Topic",
		Element("wsnt:SubscriptionReference", Element("wsa:Address", "urn:theirs"))+"<wsnt:Topic", 1))
	if got := n.Pull(pullPoint); len(got) != 1 || got[0].Subscription.Address != "urn:theirs" {
		t.Errorf("got %+v", got)
	}
	Equal(t, "others", n.Drain(everything))
}

func TestDestroyEndsThePullPointItsFeedersAndItsPolls(t *testing.T) {
	t.Parallel()
	n := serve(t)
	pullPoint := n.PullPoint()
	subscription := n.Subscribe(pullPoint, "t:a")
	waiting := n.poll(pullPoint)
	Ask[*soap.DestroyPullPointResponse](n.Client, pullPoint, "<wsnt:DestroyPullPoint/>")
	if fault := waittest.Receive(t, "the poll", waiting).Fault(); fault == nil || fault.Kind != wsn.ResourceUnknown {
		t.Errorf("the poll got %v", fault)
	}
	n.Refused(subscription, Renew("PT1H"), wsn.ResourceUnknown, "")
	n.awaitMetric("subscriptions", 0)
	n.crash()
	for _, body := range []string{"<wsnt:GetMessages/>", "<wsnt:DestroyPullPoint/>", Notify("t:a", "1")} {
		n.Refused(pullPoint, body, wsn.ResourceUnknown, "")
	}
	n.Refused(n.Broker(), Subscribe(pullPoint, ""), wsn.SubscribeCreationFailed, "has ended")
}

func TestAPullPointOutlivesItsSubscriptionButNotItsOwnEnd(t *testing.T) {
	t.Parallel()
	n := serve(t)
	pullPoint := n.PullPoint()
	subscription := n.Subscribe(pullPoint, "t:a")
	n.Publish("t:a", "1")
	Ask[*soap.UnsubscribeResponse](n.Client, subscription, "<wsnt:Unsubscribe/>")
	Equal(t, "pulled", n.Drain(pullPoint), "1")
	Ask[*soap.RenewResponse](n.Client, pullPoint, Renew("PT0.05S"))
	n.awaitMetric("pullpoints", 0)
}

func TestALongPollWaitsForAMessage(t *testing.T) {
	t.Parallel()
	n := serve(t)
	pullPoint := n.PullPoint("t:a")
	Equal(t, "timed out", Texts(n.Pull(pullPoint, "<belfry:Wait>PT0.05S</belfry:Wait>")))
	waiting := n.poll(pullPoint)
	n.Publish("t:a", "1")
	Equal(t, "woken", polled(t, waiting), "1")
}

func TestLeasedMessagesStayUntilTheyAreSettled(t *testing.T) {
	t.Parallel()
	n := serve(t)
	pullPoint := n.PullPoint("t:a")
	n.Publish("t:a", Numbers(0, 6)...)
	lost := n.Pull(pullPoint, AtMost(3), lease("a", "PT1H"))
	again := n.Pull(pullPoint, AtMost(3), lease("a", "PT1H"))
	Equal(t, "after a lost reply", Texts(again), "0", "1", "2")
	if again[0].ID != lost[0].ID {
		t.Errorf("the id changed from %s to %s", lost[0].ID, again[0].ID)
	}
	n.crash()
	Equal(t, "another receiver", Texts(n.Pull(pullPoint, AtMost(2), lease("b", "PT1H"))), "3", "4")
	settle := acknowledge(again[0]) + `<belfry:Reject receipt="` + again[2].Receipt + `">no &lt;good&gt;</belfry:Reject>`
	for range 2 {
		Equal(t, "after settling", Texts(n.Pull(pullPoint, lease("a", "PT1H"), settle)), "1", "5")
	}
	dead := api[page[deadLetter]](n, apiPath(pullPoint)+"/dead-letters").Items
	if len(dead) != 1 || dead[0].Reason != "no <good>" || dead[0].ID != again[2].ID {
		t.Errorf("dead letters: %+v", dead)
	}

	waiting := n.poll(pullPoint)
	n.Pull(pullPoint, AtMost(0), lease("b", "PT0S"))
	Equal(t, "given back", polled(t, waiting), "3", "4")
	waiting = n.poll(pullPoint)
	n.Pull(pullPoint, AtMost(0), lease("a", "PT0.1S"))
	Equal(t, "run out", polled(t, waiting), "1", "5")
	n.Refused(pullPoint, `<wsnt:GetMessages><belfry:Acknowledge receipt="x"/></wsnt:GetMessages>`, wsn.UnableToGetMessages, "not a receipt")
}

func TestAReceiptOfAnEarlierPullPointOfTheSameNameSettlesNothing(t *testing.T) {
	t.Parallel()
	n := serve(t)
	create := func() string {
		return Ask[*soap.CreatePullPointResponse](n.Client, n.Broker(), Element("wsnt:CreatePullPoint", "<belfry:Name>q</belfry:Name>")).PullPoint.Address
	}
	pullPoint := create()
	n.Accepted(pullPoint, Notify("t:a", "old"))
	n.Post(n.Broker(), Element("wsnt:CreatePullPoint", "<belfry:Name>q</belfry:Name>", Element("belfry:InitialTerminationTime", "PT0.001S")))
	n.Pull(pullPoint, AtMost(0), waitLong) // asking again has not shortened its life
	old := n.Pull(create(), lease("a", "PT1H"))
	Ask[*soap.DestroyPullPointResponse](n.Client, pullPoint, "<wsnt:DestroyPullPoint/>")
	n.Accepted(create(), Notify("t:a", "new"))
	Equal(t, "pulled", Texts(n.Pull(pullPoint, acknowledge(old[0]))), "new")
}
