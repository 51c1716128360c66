package main

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belfry-mq/belfry/wsn"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestCallsWaitForTheServiceAndRepliesForTheCaller(t *testing.T) {
	t.Parallel()
	n, s := serve(t), openVendor(t, "a")
	id := n.advertise("shop", s.url(), `"lease": "600ms"`)
	var callerIsUp atomic.Bool
	caller := NewConsumer(t, func(w http.ResponseWriter, _ Delivery) bool {
		up := callerIsUp.Load()
		if !up {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return up
	})
	pullPoint := n.createPullPoint("")
	s.close()
	n.awaitState("shop", id, "lapsed")
	for range 2 {
		n.sending("Idempotency-Key", "k").Accepted(n.service("shop"), "<t:Log>1</t:Log>")
	}
	n.With(replyTo("urn:2", caller.URL)).Accepted(n.service("shop"), "<t:Order>2</t:Order>")
	n.With(replyTo("urn:3", pullPoint)).Accepted(n.service("shop"), "<t:Order>3</t:Order>")
	n.With(replyTo("urn:4", "http://www.w3.org/2005/08/addressing/none")).Accepted(n.service("shop"), "<t:Order>4</t:Order>")
	faults(n.With(replyTo("urn:5", "mailto:x")), n.service("shop"), "<t:Order/>", wsn.InvalidAddressingHeader, false, "cannot be used")
	n.awaitQueue("shop", 4, 0)

	n.crash()
	s.open()
	s.expect("1", "2", "3", "4")
	Equal(t, "where the service is to reply", XPath(t, []byte(s.seen()[1].doc), "//wsa:ReplyTo"), "http://www.w3.org/2005/08/addressing/anonymous")
	n.awaitQueue("shop", 0, 0)

	n.crash()
	callerIsUp.Store(true)
	caller.Await(1)
	d := caller.Deliveries()[len(caller.Deliveries())-1]
	Equal(t, "the reply", append(XPath(t, d.Doc, "//t:Ticket[@wsa:IsReferenceParameter]|//t:Answer"), d.Header.RelatesTo, d.Header.To, d.Header.Action),
		"urn:2", "a:2", "urn:2", caller.URL, "urn:t/OrderResponse")
	Equal(t, "the reply in the PullPoint", XPath(t, n.Pull(pullPoint)[0].Payload.XML, "//wsa:RelatesTo|//t:Answer"), "urn:3", "a:3")
	s.expect("1", "2", "3", "4")
}

func TestAWaitingCallThatFailsIsNeitherLostNorRepeatedUnlessItIsIdempotent(t *testing.T) {
	t.Parallel()
	n, s, caller, faulted := serve(t), openVendor(t, "a"), NewConsumer(t, nil), NewConsumer(t, nil)
	n.advertise("shop", s.url(), `"terms": {"idempotent": ["get"]}`)
	replied := func(texts ...string) {
		t.Helper()
		for i, text := range texts {
			texts[i] = Element("t:Answer", "a:"+text)
		}
		caller.Expect(texts...)
	}
	var broken atomic.Bool
	s.behave(func(w http.ResponseWriter, v visit) bool {
		if v.text == "breaks" || v.text == "breaks once" && !broken.Swap(true) {
			hangUp(w, v)
		} else if v.text == "faults" {
			respond(w, http.StatusInternalServerError, "", soldOut)
		}
		return v.text == "faults"
	})
	asking := n.With(replyTo("urn:1", caller.URL) + Element("wsa:FaultTo", Element("wsa:Address", faulted.URL)))
	n.Accepted(n.service("shop"), "<t:Log>faults</t:Log>")
	for _, body := range []string{"<t:Order>faults</t:Order>", "<t:Order>breaks</t:Order>", "<t:Get>breaks once</t:Get>"} {
		asking.Accepted(n.service("shop"), body)
	}
	replied("breaks once")
	s.expect("faults", "faults", "breaks", "breaks once", "breaks once")
	waittest.For(t, "the faults", func() bool { return len(faulted.Deliveries()) == 2 })
	contains(t, "the first", string(faulted.Deliveries()[0].Doc), "sold out", "urn:1")
	contains(t, "the second", string(faulted.Deliveries()[1].Doc), "ServiceFailed", "MaybeStored", "urn:1")
	dead := api[page[deadLetter]](n, n.awaitQueue("shop", 0, 2)+"/dead-letters").Items
	contains(t, "the dead letters", dead[0].Reason+dead[1].Reason+dead[1].Payload, "sold out", "may have been executed", "breaks")

	s.behave(nil)
	n.run("", "dead-letter", "resend", "calls:shop").succeeds()
	replied("breaks once", "breaks")
	n.awaitQueue("shop", 0, 0)

	// A crash leaves it unknown whether those under way have been executed.
	hold, release := holding(t)
	s.behave(hold)
	n.patch("/services/shop", `{"parallel": 2}`)
	n.Accepted(n.service("shop"), "<t:Log>unsure</t:Log>")
	s.await(8)
	asking.Accepted(n.service("shop"), "<t:Get>again</t:Get>")
	s.await(9)
	n.kill()
	release()
	n.start()
	replied("breaks once", "breaks", "again")
	contains(t, "the dead letter", api[page[deadLetter]](n, n.awaitQueue("shop", 0, 1)+"/dead-letters").Items[0].Reason, "the broker has stopped")
	s.expect(strings.Split("faults,faults,breaks,breaks once,breaks once,faults,breaks,unsure,again,again", ",")...)
}

func TestCallsOutlastACutLink(t *testing.T) {
	t.Parallel()
	w, s := startWAN(t, "east west", "--placement", "isolated"), openVendor(t, "a")
	east, west := w.nodes[0], w.nodes[1]
	id := west.advertise("shop", s.url())
	pullPoint := east.createPullPoint("")
	west.With(replyTo("urn:0", pullPoint)).Accepted(west.service("shop"), "<t:Order>0</t:Order>")
	contains(t, "the reply", east.collect(pullPoint, 1)[0], "a:0")
	_, description := east.request(http.MethodGet, "/services/shop?wsdl", "")
	w.cut(true, "east", "west")
	east.awaitState("shop", id, "unreachable")
	_, kept := east.request(http.MethodGet, "/services/shop?wsdl", "")
	contains(t, "the WSDL", kept, description, "<portType")
	contains(t, "the service", east.run("", "service", "show", "shop").succeeds(), id, "unreachable")
	faults(east.Client, east.service("shop"), "<t:Get/>", wsn.NoLiveInstance, false, "unreachable")
	for _, text := range Numbers(1, 3) {
		east.Accepted(east.service("shop"), Element("t:Log", text))
	}
	w.cut(false, "east", "west")
	s.expect(Numbers(0, 3)...)
}

func TestServicesOutlastAHandoverAndAFailover(t *testing.T) {
	t.Parallel()
	c, s := startCluster(t, 3, steady...), openVendor(t, "a")
	first, second := c.nodes[0], c.nodes[1]
	first.advertise("shop", s.url())
	pullPoint := first.createPullPoint("")
	hold, release := holding(t)
	s.behave(hold)
	second.With(replyTo("urn:1", pullPoint)).Accepted(second.service("shop"), "<t:Order>1</t:Order>")
	s.await(1)
	second.order(http.MethodPost, first.name+"/drain", http.StatusOK, "")
	waittest.For(t, "the home to be handed over", func() bool {
		leader := homeOf(second.topology(), first.name).Leader
		return leader != "" && leader != first.name
	})
	release()
	contains(t, "the reply", second.collect(pullPoint, 1)[0], "a:1")
	second.awaitQueue("shop", 0, 0)

	first.kill()
	Equal(t, "the answer", []string{second.ask("shop", "Order", "2")}, "a:2")
	s.expect("1", "2")
}
