package main

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestASequenceIsPublishedOnceAndInOrderAcrossCrashes(t *testing.T) {
	t.Parallel()
	n, replies := serve(t), map[string][]byte{}
	pullPoint, id := n.PullPoint("t:a"), n.newSequence(soap.Anonymous)
	post := func(header, body, want string) Reply {
		t.Helper()
		reply := n.With(header).Post(n.Broker(), body)
		replies[fmt.Sprint(len(replies), want)] = reply.Doc
		Equal(t, "acknowledged", []string{saidIn(reply.Doc).acks()}, want)
		return reply
	}
	asks := rm("AckRequested", identifier(id))
	send := func(number int, more, want string) Reply {
		t.Helper()
		return post(inSequence(id, number)+more, Notify("t:a", strconv.Itoa(number)), want)
	}
	contains(t, "at first", string(post(asks, "", "").Doc), "None")
	send(1, "", "1-1")
	send(4, "", "nack:2 nack:3")
	send(3, asks, "1-1 3-4")
	Equal(t, "before the gap", n.Drain(pullPoint), "1")
	n.crash()
	send(1, asks, "1-1 3-4")
	send(4, asks, "1-1 3-4")
	send(2, asks, "1-4")
	Equal(t, "after it", n.Drain(pullPoint), "2", "3", "4")
	send(7, asks, "1-4 7-7")
	if reply := n.With(inSequence(id, 6)).Post(n.Broker(), Notify("undeclared:a", "6")); reply.Fault() == nil {
		t.Error("a bad message is held")
	}
	contains(t, "too high", string(post(inSequence(id, "9223372036854775808"), Notify("t:a", "x"), "").Doc), "MessageNumberRollover")
	contains(t, "no Notify", string(post(inSequence(id, 5), "<wsnt:CreatePullPoint/>", "").Doc), "only a Notify")
	post("", rm("CloseSequence", identifier(id)), "1-4 7-7 final")
	Equal(t, "when it is closed", n.Drain(pullPoint), "7")
	contains(t, "closed", string(send(5, "", "1-4 7-7 final").Doc), "SequenceClosed")
	post("", rm("TerminateSequence", identifier(id)), "1-4 7-7 final")
	contains(t, "terminated", string(send(5, "", "").Doc), "UnknownSequence", "SequenceFault")
	n.Version = soap.V12
	contains(t, "terminated", string(post(asks, "", "").Doc), "UnknownSequence", "Subcode")
	offer := Element("rm:Offer", identifier("urn:mine"), Element("rm:Endpoint", Element("wsa:Address", soap.Anonymous)))
	contains(t, "an offer", string(post("", createSequence(soap.Anonymous, Element("rm:Expires", "PT1H"), offer), "").Doc), "Accept", "Expires")
	n.awaitMetric("messages_repeated_total", 2)
	validateReliable(t, replies)
}

func TestASequenceThatExpiresPublishesWhatItHasAcknowledged(t *testing.T) {
	t.Parallel()
	n, acks := serve(t), make(chan string, 1)
	acksTo := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { acks <- saidIn(must(io.ReadAll(r.Body))).acks() }))
	defer acksTo.Close()
	consumer := NewConsumer(t, nil)
	n.Subscribe(consumer.URL, "t:a")
	id := n.newSequence(acksTo.URL, Element("rm:Expires", "PT5S"))
	n.With(inSequence(id, 2)+rm("AckRequested", identifier(id))).Accepted(n.Broker(), Notify("t:a", "2"))
	Equal(t, "sent to AcksTo", []string{waittest.Receive(t, "an acknowledgement", acks)}, "2-2")
	consumer.Expect("2")
	n.With(inSequence(id, 1)).Refused(n.Broker(), Notify("t:a", "1"), soap.UnknownSequence, "has ended")
}

func TestASequenceIsItsOwnersAndKeepsOneClass(t *testing.T) {
	t.Parallel()
	n := serve(t, adminFlags(t)...)
	admin, other := n.asAdmin(), n.addAccount("other", `"publish": ["*//."]`)
	n.administer("rules:\n  - class: critical\n    topic: \"{urn:t}alarm\"\n", "priority", "apply", "-").succeeds()
	pullPoint, id := admin.PullPoint(""), admin.newSequence(soap.Anonymous)
	other.With(inSequence(id, 1)).Refused(n.Broker(), Notify("t:a", "stolen"), soap.UnknownSequence, "")
	admin.With(inSequence(id, 2)).Post(n.Broker(), Notify("t:alarm", "2"))
	admin.With(inSequence(id, 1)).Post(n.Broker(), Notify("t:a", "1"))
	admin.Publish("t:alarm", "urgent")
	Equal(t, "pulled", admin.Drain(pullPoint), "urgent", "1", "2")

	d := newDestination(t)
	admin.Subscribe(d.URL, "t:b", Policy(Element("belfry:Reliable", "ws-reliability-callback")))
	for _, text := range Numbers(0, 2) {
		admin.Publish("t:b", text)
		d.expect(Numbers(0, must(strconv.Atoi(text))+1)...) // though the consumer has no account
	}
}

func TestGroupsAreAnsweredInEachPattern(t *testing.T) {
	t.Parallel()
	n, replies, called := serve(t), map[string][]byte{}, make(chan string, 1)
	callback := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { called <- saidIn(must(io.ReadAll(r.Body))).acks() }))
	defer callback.Close()
	pullPoint := n.PullPoint("t:a")
	post := func(header, text, want string) {
		t.Helper()
		body := ""
		if text != "" {
			body = Notify("t:a", text)
		}
		reply := n.With(header).Post(n.Broker(), body)
		if Equal(t, "replied", []string{saidIn(reply.Doc).acks()}, want); len(reply.Doc) > 0 {
			replies[fmt.Sprint(len(replies), want)] = reply.Doc
		}
	}
	post(inGroup("mid:a", numbered(1), "Response", inOrder), "a1", "")
	n.crash()
	post(inGroup("mid:a", numbered(0), "Response", inOrder), "a0", "0-1")
	post(inGroup("mid:a", numbered(1), "Response", inOrder), "a1", "0-1")
	post(inGroup("mid:a", numbered(2)+` last="true"`, "Poll", inOrder), "a2", "")
	post(pollFor("mid:a"), "", "0-2")
	post(inGroup("mid:a", numbered(3), "Response", inOrder), "a3", "3-3:InvalidMessageId")
	Equal(t, "in order", n.Drain(pullPoint), "a0", "a1", "a2")

	const highest = "18446744073709551615"
	post(inGroup("mid:b", numbered(highest), "Response", exactlyOnce), "last", highest+"-"+highest)
	post(inGroup("mid:b", numbered(0), callback.URL, exactlyOnce), "first", "")
	Equal(t, "called back", []string{waittest.Receive(t, "a callback", called)}, "0-0 "+highest+"-"+highest)
	post(inGroup("mid:b", numbered(1), "Response", inOrder), "x", "1-1:InvalidMessageParameters")
	post(inGroup("mid:b", numbered(1), "Pigeon", exactlyOnce), "x", "1-1:InvalidReplyPattern")
	post(strings.Replace(inGroup("mid:b", numbered(1), "Response", exactlyOnce), "2099", "2001", 1), "x", "1-1:InvalidExpiryTime")
	for range 2 {
		post(inGroup("mid:c", "", "Response", exactlyOnce), "single", "single")
	}
	Equal(t, "in any order", n.Drain(pullPoint), "last", "first", "single")
	validateReliable(t, replies)
}

func TestAReliableConsumerGetsEachBatchUnderOneNumber(t *testing.T) {
	t.Parallel()
	n, d, heard := serve(t), newDestination(t), make(chan said, 100)
	subscription := n.Subscribe(d.URL, "t:a", Policy(`<p:RMAssertion xmlns:p="http://docs.oasis-open.org/ws-rx/wsrmp/200702"/>`))
	answering := func(before func(http.ResponseWriter, said) bool) { d.locked(func() { d.before = before }) }
	n.Publish("t:a", "1")
	d.expect("1")

	// It takes a batch and the reply is lost, until the broker has crashed with more to send.
	answering(func(w http.ResponseWriter, m said) bool {
		d.take(m.Header.Sequence.Identifier, m.Header.Sequence.MessageNumber, m.Body.Texts)
		w.WriteHeader(http.StatusBadGateway)
		return true
	})
	n.Publish("t:a", "2")
	d.expect("1", "2")
	n.Publish("t:a", "3")
	n.crash()
	answering(func(w http.ResponseWriter, m said) bool {
		if heard <- m; slices.Contains(m.Body.Texts, "bad") {
			refuseWith(w, "e:Client")
			return true
		} else if m.Header.Sequence.MessageNumber != 3 || len(heard) > 2 {
			return false
		}
		answerWith(w, rm("SequenceAcknowledgement", identifier(m.Header.Sequence.Identifier), Element("rm:Nack", "3")), "")
		return true
	})
	d.expect("1", "2", "3")
	for _, want := range []string{"2 [2]", "3 [3]", "3 [3]"} {
		m := <-heard
		Equal(t, "sent", []string{fmt.Sprint(m.Header.Sequence.MessageNumber, m.Body.Texts)}, want)
	}
	waittest.For(t, "the acknowledgement", func() bool { return n.describe(subscription).Delivered == 3 })

	d.locked(func() { clear(d.next) }) // it has restarted
	n.Publish("t:a", "4", "bad", "5")
	d.expect("1", "2", "3", "4", "5")
	waittest.For(t, "a dead letter", func() bool { s := n.describe(subscription); return s.DeadLettered == 1 && s.Backlog == 0 })
	var last string
	for len(heard) > 0 {
		last = cmp.Or((<-heard).Header.Sequence.Identifier, last)
	}
	n.Select(subscription, "<wsnt:Unsubscribe/>", "/*")
	waittest.For(t, "the end of the sequence", func() (over bool) {
		d.locked(func() { over = slices.Contains(d.terminated, last) })
		return over
	})
	for _, protocol := range []string{"ws-reliability", "ws-reliability-poll", "ws-reliability-callback"} {
		n.run("", "subscription", "create", d.URL, "{urn:t}b", "--reliable", protocol).succeeds()
	}
	n.Publish("t:b", "6")
	d.expect("1", "2", "3", "4", "5", "6", "6", "6")
	n.awaitMetric("backlog_messages", 0)
	d.locked(func() { validateReliable(t, d.docs) })
	n.Refused(n.Broker(), Subscribe(n.PullPoint(), "t:a", Policy("<belfry:Reliable/>")), wsn.UnsupportedPolicyRequest, "leases")
}

func TestAReliableBatchShrinksOnceItSurelyHasNotArrived(t *testing.T) {
	t.Parallel()
	n, d := serve(t), newDestination(t)
	d.before = func(w http.ResponseWriter, m said) bool {
		if m.Body.Closed != "" {
			answerWith(w, rm("SequenceAcknowledgement", identifier(m.Body.Closed), fmt.Sprintf(`<rm:AcknowledgementRange Lower="0" Upper="%d"/>`, d.next[m.Body.Closed]-1)), "")
		} else if len(m.Body.Texts) > 2 {
			w.WriteHeader(http.StatusGatewayTimeout)
		}
		return m.Body.Closed != "" || len(m.Body.Texts) > 2
	}
	n.Subscribe(d.URL, "t:a", Policy("<belfry:Reliable/>"))
	n.Publish("t:a", Numbers(0, 4)...)
	d.expect(Numbers(0, 4)...)
}

// One publisher of each protocol reaches consumers of each, on a home that fails over halfway.
func TestReliableMessagesArriveOnceAndInOrderThroughALossyProxyAndAFailover(t *testing.T) {
	t.Parallel()
	const total, perRequest, senders = 10_000, 20, 4
	c := startCluster(t, 3)
	doomed, door := c.nodes[0], c.nodes[1]
	home := "?home=" + homeOf(door.topology(), doomed.name).Name
	proxies := []*lossy{newLossy(t, 1, func() string { return door.URL })}
	var consumers []*destination
	for _, topic := range []string{"t:sequence", "t:group"} {
		for _, protocol := range []string{"wsrm", "ws-reliability", "ws-reliability-poll", "ws-reliability-callback"} {
			d := newDestination(t)
			consumers, proxies = append(consumers, d), append(proxies, newLossy(t, uint64(len(proxies)+1), func() string { return d.URL }))
			door.Select(door.Broker()+home, Subscribe(proxies[len(proxies)-1].URL, topic, Policy(Element("belfry:Reliable", protocol))), "/*")
		}
	}
	sequence := door.Select(door.Broker()+home, createSequence(soap.Anonymous), local("Identifier"))[0]
	var publishing sync.WaitGroup
	var sent atomic.Int64
	publish := func(topic string, first uint64, header func(number uint64) string) {
		var next atomic.Uint64
		for range senders {
			publishing.Go(func() {
				for i := next.Add(1) - 1; i < total/perRequest && !t.Failed(); i = next.Add(1) - 1 {
					doc := door.With(header(first + i)).Envelope(Notify(topic, Numbers(int(i)*perRequest, int(i+1)*perRequest)...))
					for tries := 0; t.Context().Err() == nil; tries++ {
						if reply, _ := door.Try(proxies[0].URL+"/wsn/NotificationBroker", doc); saidIn(reply.Doc).acknowledges(first + i) {
							break
						} else if tries == 10_000 {
							t.Errorf("%s %d is never acknowledged: %s", topic, i, reply.Doc)
							return
						}
					}
					if sent.Add(perRequest) == total {
						doomed.kill()
					}
				}
			})
		}
	}
	publish("t:sequence", 1, func(n uint64) string { return inSequence(sequence, n) + rm("AckRequested", identifier(sequence)) })
	publish("t:group", 0, func(n uint64) string { return inGroup("mid:all", numbered(n), "Response", inOrder) })
	publishing.Wait()
	for _, d := range consumers {
		d.expect(Numbers(0, total)...)
	}
	door.Publish("t:sequence", "end")
	door.Publish("t:group", "end")
	for _, d := range consumers {
		d.expect(append(Numbers(0, total), "end")...)
	}
	for _, p := range proxies {
		if p.mu.Lock(); slices.Min(p.mishaps[:]) == 0 {
			t.Errorf("a proxy has been too kind: %v", p.mishaps)
		}
		p.mu.Unlock()
	}
}
