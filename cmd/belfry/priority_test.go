package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/broker/priority"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// byInitial gives a message the class that its text begins like.
const byInitial = `rules:
  - {class: critical, fields: {"substring(., 1, 1)": c}}
  - {class: high, fields: {"substring(., 1, 1)": h}}
  - {class: low, fields: {"substring(., 1, 1)": l}}
`

func rulesFile(t testing.TB, rules string) string {
	t.Helper()
	return write(t, filepath.Join(t.TempDir(), "priorities.yaml"), rules)
}

func (n *node) prioritise(rules string) {
	n.T.Helper()
	n.run("", "priority", "apply", rulesFile(n.T, rules)).succeeds()
}

// texts returns so many that begin with a letter, numbered from 0.
func texts(initial string, count int) (list []string) {
	for _, number := range Numbers(0, count) {
		list = append(list, initial+number)
	}
	return list
}

func classesOf(messages []soap.Notification) (classes []string) {
	for _, m := range messages {
		classes = append(classes, m.Class)
	}
	return classes
}

func TestRulesAreVersionedAndTakeEffectEverywhereWithoutARestart(t *testing.T) {
	t.Parallel()
	w := startWAN(t, "east west")
	east, west := w.nodes[0], w.nodes[1]
	pullPoint := east.PullPoint("t:a")
	classAt := func(m *member, text string) (classes []string) {
		t.Helper()
		m.Publish("t:a", text)
		return classesOf(m.Pull(m.via(pullPoint), "<belfry:Wait>PT30S</belfry:Wait>"))
	}
	Equal(t, "with no rules", classAt(west, "c"), "normal")
	west.prioritise(byInitial)
	Equal(t, "by the first version", append(classAt(west, "c"), classAt(east, "l")...), "critical", "low")

	west.run("", "priority", "apply", rulesFile(t, "rules:\n  - class: low\n    topic: a\n  - class: urgent\n    topic: b\n")).fails("line 4")
	if status, reply := east.request(http.MethodPut, "/api/v1/priorities", "rules:\n  - klass: low\n"); status != http.StatusBadRequest || !strings.Contains(reply, "line 2") {
		t.Errorf("a bad file got %d %s", status, reply)
	}
	west.prioritise(byInitial) // which is no change
	const second = "classes: [{name: fire, weight: 3}, {name: rest, weight: 1}]\ndefault: rest\nrules: [{class: fire, topic: '{urn:t}a'}]\n"
	east.prioritise(second)
	Equal(t, "by the second", classAt(west, "l"), "fire")
	if old := west.run("", "priority", "show", "--version", "1").succeeds(); old != byInitial || west.metric("priority_rules_version") != 2 {
		t.Errorf("version %v is in force, and the first was:\n%s", west.metric("priority_rules_version"), old)
	}
	west.run("", "priority", "show", "--version", "7").fails("no version 7")
	contains(t, "an explanation", west.run("<a/>", "priority", "explain", "-", "--topic", "{urn:t}a").succeeds(), "fire", "line 3")

	north := w.addTo("north") // which changes the roster, and so the state
	w.settle()
	Equal(t, "at a node that joins later", classAt(north, "x"), "fire")
	east.run("", "priority", "clear").succeeds()
	Equal(t, "once they are cleared", classAt(west, "c"), "normal")
}

func TestANodeLabelsAfterARestartWhileTheManagerIsDown(t *testing.T) {
	t.Parallel()
	w := startWAN(t, "east west", "--managers", "1")
	manager, west := w.nodes[0], w.nodes[1]
	manager.prioritise(byInitial)
	manager.set(`{"max-pullpoints": 7}`) // a later state, which comes without the summary
	manager.kill()
	west.kill()
	west.begin()
	west.await(http.StatusOK, "/readyz")
	pullPoint := Ask[*soap.CreatePullPointResponse](west.Client, west.Broker(), "<wsnt:CreatePullPoint/>").PullPoint.Address
	west.Accepted(pullPoint, Notify("t:a", "l", "n", "c"))
	Equal(t, "classes", classesOf(west.Pull(pullPoint)), "critical", "normal", "low")
	if rules := api[priority.Rules](west.node, "/priorities"); rules.SummaryBytes == 0 || rules.Document != byInitial {
		t.Errorf("it has %+v", rules)
	}
}

func TestAPublisherCannotChooseItsClass(t *testing.T) {
	t.Parallel()
	n := serve(t, "--priorities", rulesFile(t, "rules:\n  - {class: high, publisher: 'http://camera/'}\n"))
	pullPoint := n.PullPoint("t:a")
	n.With(`<belfry:Priority>critical</belfry:Priority><belfry:Messages>`+
		`<belfry:Message class="critical" via="other" published="2199-01-01T00:00:00Z"/></belfry:Messages>`).Publish("t:a", "claims")
	if m := n.Pull(pullPoint)[0]; m.Class != "normal" || time.Since(m.Published).Abs() > time.Minute {
		t.Errorf("it came as %s, of %v", m.Class, m.Published)
	}
	const camera = "<wsa:Address>http://camera/</wsa:Address>"
	n.Accepted(n.Broker(), strings.Replace(Notify("t:a", "names it"), "<wsnt:Message>", Element("wsnt:ProducerReference", camera)+"<wsnt:Message>", 1))
	registered := n.Select(n.Broker(), register("http://camera/"), "//wsn-br:ConsumerReference")[0]
	n.Accepted(registered, Notify("t:a", "is registered"))
	Equal(t, "the camera's", classesOf(n.Pull(pullPoint)), "high", "high")
	launch(t, "", "serve", "--priorities", rulesFile(t, "rules:\n  - {class: top, topic: a}\n")).fails("line 2")
}

func TestAMailboxIsDrainedByWeightAndInOrderWithinAClass(t *testing.T) {
	t.Parallel()
	n, consumer := serve(t, "--priorities", rulesFile(t, byInitial)), NewConsumer(t, nil)
	pullPoint, subscription := n.PullPoint("t:a"), n.Subscribe(consumer.URL, "t:a", Policy("<belfry:MaxBatch>1</belfry:MaxBatch>"))
	Ask[*soap.PauseSubscriptionResponse](n.Client, subscription, "<wsnt:PauseSubscription/>")
	for _, initial := range strings.Fields("l n h c") {
		n.Publish("t:a", texts(initial, 20)...)
	}
	n.crash()
	const want = "c0 c1 c2 c3 c4 c5 c6 c7 h0 h1 h2 h3 n0 n1 l0 c8 c9 c10 c11 c12 c13 c14 c15 h4 h5 h6 h7 n2 n3 l1"
	var pulled []string
	for range 6 {
		pulled = append(pulled, Texts(n.Pull(pullPoint, AtMost(5)))...)
	}
	Equal(t, "pulled", pulled, strings.Fields(want)...)
	Ask[*soap.ResumeSubscriptionResponse](n.Client, subscription, "<wsnt:ResumeSubscription/>")
	Equal(t, "pushed", Texts(consumer.Await(80))[:30], strings.Fields(want)...)
}

func TestARetryIsTheSameRequestAndTheAlarmComesNext(t *testing.T) {
	t.Parallel()
	n, asked, answer := serve(t, "--priorities", rulesFile(t, byInitial)), make(chan struct{}), make(chan struct{})
	var first sync.Once
	consumer := NewConsumer(t, func(w http.ResponseWriter, _ Delivery) (take bool) {
		take = true
		first.Do(func() {
			close(asked)
			<-answer
			w.WriteHeader(http.StatusServiceUnavailable)
			take = false
		})
		return take
	})
	n.Subscribe(consumer.URL, "t:a")
	n.Publish("t:a", texts("l", 3)...)
	waittest.Receive(t, "a request", asked)
	n.Publish("t:a", "c")
	close(answer)
	consumer.Expect("l0", "c", "l1", "l2")
	if d := consumer.Deliveries(); d[0].Header.MessageID != d[1].Header.MessageID {
		t.Errorf("the retry has %v", Texts(d[1].Messages))
	}
}

func TestUnderOverloadTheLowestClassIsRefusedFirst(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2, "--max-bytes-in-flight", "1MiB", "--priorities", rulesFile(t, byInitial))
	front := c.nodes[1]
	front.awaitMetric("priority_rules_version", 1)
	elsewhere := front.Broker() + "?home=" + homeOf(front.topology(), "n1").Name
	for _, step := range []struct {
		uploads int // of 128 KiB each
		refused string
	}{{4, ""}, {1, "l"}, {1, "ln"}, {1, "lnh"}} {
		held := front.metric("bytes_in_flight") + float64(step.uploads<<17)
		for range step.uploads {
			front.dial(postHead(1<<20) + strings.Repeat(" ", 100<<10))
		}
		front.awaitMetric("bytes_in_flight", held)
		for _, url := range []string{front.Broker(), elsewhere} {
			refused := ""
			for _, initial := range strings.Fields("l n h c") {
				if reply := front.Post(url, Notify("t:a", "l", initial)); reply.Status != http.StatusAccepted {
					wantBusy(t, reply, "refused first")
					refused += initial
				}
			}
			if refused != step.refused {
				t.Errorf("with %v bytes in flight, %s has refused %q, want %q", held, url, refused, step.refused)
			}
		}
		front.awaitMetric("bytes_in_flight", held)
	}
	if got := front.metric(`class_refused_requests_total{class="low"}`); got != 3 {
		t.Errorf("%v refusals of its own are counted", got)
	}
}

func TestAnAlarmGetsInPastTheLimitOfConnections(t *testing.T) {
	t.Parallel()
	n := serve(t, "--max-connections", "2", "--priorities", rulesFile(t, byInitial))
	n.dial("")
	n.dial("")
	wantBusy(t, n.Post(n.Broker(), Notify("t:a", "h")), "overloaded")
	wantBusy(t, n.Post(n.Broker(), "<wsnt:CreatePullPoint/>"), "limit of 2 connections")
	n.Publish("t:a", "c")
}

func TestAConsumerCanTellAndDropWhatWasOvertaken(t *testing.T) {
	t.Parallel()
	n := serve(t)
	contains(t, "the reply to a rule that splits a topic", n.run(byInitial, "priority", "apply", "-").saidAll(), "overtake", "WithNewestOnly")
	client, handled := must(sdk.New(n.URL)), make(chan string, 10)
	handler := func(_ context.Context, m wsn.Message) error {
		handled <- fmt.Sprint(m.Topic, " ", m.Class)
		return nil
	}
	stopped, stop := context.WithCancel(t.Context())
	collecting := must(client.Subscribe(stopped, "{urn:t}a|{urn:t}b", handler, sdk.WithName("doors")))
	stop()
	if err := collecting.Wait(); err != nil {
		t.Fatal(err)
	}
	pushed := httptest.NewServer(sdk.NewConsumer(handler, sdk.WithNewestOnly(nil)))
	defer pushed.Close()
	push := n.Subscribe(pushed.URL, "t:a|t:b")
	Ask[*soap.PauseSubscriptionResponse](n.Client, push, "<wsnt:PauseSubscription/>")

	n.Publish("t:b", "no news")
	n.Publish("t:a", "now cleared", "critical again", "later")
	expect := func(what string) {
		var got []string
		for range 3 {
			got = append(got, waittest.Receive(t, "a message", handled))
		}
		Equal(t, what, got, "{urn:t}a critical", "{urn:t}b normal", "{urn:t}a low")
	}
	must(client.Subscribe(t.Context(), "{urn:t}a|{urn:t}b", handler, sdk.WithName("doors"), sdk.WithNewestOnly(nil)))
	expect("pulled")
	Ask[*soap.ResumeSubscriptionResponse](n.Client, push, "<wsnt:ResumeSubscription/>")
	expect("pushed")
	n.awaitMetric("messages_delivered_total", 8)
}

func TestLargeRulesCrossAThinLinkInPieces(t *testing.T) {
	t.Parallel()
	w := startWAN(t, "east west north", "--link-bandwidth", "east/*=60kB, west/*=60kB")
	values := strings.Join(texts("v", 1000), ", ")
	rules := "#" + strings.Repeat("x", 400<<10) + "\nrules: [{class: high, fields: {'@a': [" + values + "], '@b': [" + values + "]}}]"
	contains(t, "the reply", w.nodes[0].run("", "priority", "apply", rulesFile(t, rules)).succeeds(), "Signatures: 1000000")
	for _, m := range w.nodes {
		m.awaitMetric("priority_rules_version", 1)
	}
	west := w.nodes[1]
	west.set(`{"link-bandwidth": null}`)
	contains(t, "an explanation", west.run(`<r a="v7" b="v999"/>`, "priority", "explain", "-", "--topic", "a").succeeds(), ": high")
}
