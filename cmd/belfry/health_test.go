package main

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/broker/status"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

const allSystemTopics = "belfry:system//."

// systemEvent is one of the broker's own messages. Its topic is what follows "system/".
type systemEvent struct {
	topic string
	facts map[string]string
}

// eventLog is a subscriber to the system topics.
type eventLog struct {
	*Consumer
	t testing.TB
}

func followEvents(n *node) eventLog {
	l := eventLog{NewConsumer(n.T, nil), n.T}
	n.Subscribe(l.URL, allSystemTopics)
	return l
}

// on returns the events of a topic. A delivery may be repeated after a crash, but then under the same id.
func (l eventLog) on(topic string) (events []systemEvent) {
	seen := map[string]bool{}
	for _, m := range l.Taken() {
		if string(m.Topic) != "{urn:belfry:1}system/"+topic || seen[m.ID] {
			continue
		}
		var payload struct {
			Attributes []xml.Attr `xml:",any,attr"`
		}
		if err := xml.Unmarshal(m.Payload.XML, &payload); err != nil {
			l.t.Fatalf("%s: %v", m.Payload.XML, err)
		}
		e := systemEvent{topic, map[string]string{}}
		for _, a := range payload.Attributes {
			e.facts[a.Name.Local] = a.Value
		}
		seen[m.ID], events = true, append(events, e)
	}
	return events
}

// values returns one fact of each event of a topic that has it.
func (l eventLog) values(topic, fact string) (values []string) {
	for _, e := range l.on(topic) {
		if value, has := e.facts[fact]; has {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return values
}

func (l eventLog) sum(topic, fact string) (sum int) {
	for _, value := range l.values(topic, fact) {
		sum += must(strconv.Atoi(value))
	}
	return sum
}

func (l eventLog) await(topic, fact, value string) map[string]string {
	l.t.Helper()
	is := func(e systemEvent) bool { return e.facts[fact] == value }
	waittest.For(l.t, fmt.Sprint(topic, " with the ", fact, " ", value), func() bool { return slices.ContainsFunc(l.on(topic), is) })
	events := l.on(topic)
	return events[slices.IndexFunc(events, is)].facts
}

// awaitSubjects waits until the events of a topic have named or counted so many subscriptions.
func (l eventLog) awaitSubjects(topic string, count int) {
	l.t.Helper()
	waittest.For(l.t, fmt.Sprint(count, " of ", topic), func() bool { return len(l.values(topic, "subscription"))+l.sum(topic, "others") == count })
}

func problemsOf(s status.Status, kind string) []status.Problem {
	return slices.DeleteFunc(slices.Clone(s.Problems), func(p status.Problem) bool { return p.Kind != kind })
}

// awaitProblem returns the first status that has a problem of a kind, with a text in it.
func (n *node) awaitProblem(kind, text string) (s status.Status) {
	n.T.Helper()
	defer func() {
		if n.T.Failed() {
			n.T.Logf("the status: %+v", s)
		}
	}()
	waittest.For(n.T, fmt.Sprint("a problem ", kind, " with ", text), func() bool {
		s = api[status.Status](n, "/status")
		return slices.ContainsFunc(problemsOf(s, kind), func(p status.Problem) bool { return strings.Contains(p.What, text) })
	})
	return s
}

func (n *node) awaitWellness() {
	n.T.Helper()
	waittest.For(n.T, "all to be well", func() bool { return api[status.Status](n, "/status").OK })
}

// statusSays runs the command, and checks its exit status.
func (n *node) statusSays(exit int, args ...string) string {
	n.T.Helper()
	p := n.run("", append([]string{"status"}, args...)...)
	if got := p.wait(); got != exit {
		n.T.Fatalf("exit status %d, want %d:\n%s", got, exit, p.stdout.String())
	}
	return p.stdout.String()
}

func notifyAs(publisher string) string {
	return strings.Replace(Notify("t:beat", "x"), "<wsnt:Message>", Element("wsnt:ProducerReference", Element("wsa:Address", publisher))+"<wsnt:Message>", 1)
}

// hasty shortens the time for which a trouble must last.
var hasty = []string{"--election-timeout", "50ms"}

func TestFailingConsumersAreToldOfOnce(t *testing.T) {
	t.Parallel()
	n := serve(t, hasty...)
	n.awaitWellness()
	contains(t, "a lone node's status", n.statusSays(0), "All is well: 1 of 1 node up")

	var mended atomic.Bool
	consumer := NewConsumer(t, func(w http.ResponseWriter, _ Delivery) bool {
		if mended.Load() {
			return true
		}
		w.WriteHeader(http.StatusServiceUnavailable)
		return false
	})
	events, everything := followEvents(n), n.PullPoint("")
	const name = "<b>\"R&D\"\u009b31m"
	first := n.Subscribe(consumer.URL+"/in?token=hush", "t:first", Element("belfry:Name", "&lt;b>\"R&amp;D\"\u009b31m"))
	n.Publish("t:first", "1")
	facts := events.await("consumer/failing", "subscription", path.Base(first))
	Equal(t, "the event", []string{facts["name"], facts["consumer"], facts["cause"]}, name, consumer.URL+"/in", "HTTP 503 Service Unavailable")

	const crowd = 60
	for range crowd {
		n.Subscribe(consumer.URL, "t:crowd")
	}
	n.Publish("t:crowd", "2")
	s := n.awaitProblem("consumer-failing", fmt.Sprint(crowd-2, " more"))
	if s.OK || len(s.Problems) != 4 || s.Problems[0].Resource != apiPath(first) || s.Counts.Subscriptions != crowd+3 || s.Counts.Backlog < crowd+3 {
		t.Errorf("the status: %+v", s)
	}
	contains(t, "the status", n.statusSays(7), "Not well", `ERROR    the subscription "<b>\"R&D\"\u009b31m" has failed for`, "HTTP 503", "-> mend the consumer")
	n.awaitMetric("consumers_failing", crowd+1)
	events.awaitSubjects("consumer/failing", crowd+1)
	told := len(events.on("consumer/failing"))
	if told > 50 {
		t.Errorf("%d events, which two rounds have no room for", told)
	}

	n.crash(hasty...)
	doomed := n.Subscribe(consumer.URL, "t:late")
	n.Publish("t:late", "3")
	events.await("consumer/failing", "subscription", path.Base(doomed)) // by when the others would have come again
	n.Post(doomed, "<wsnt:Unsubscribe/>")
	events.await("consumer/closed", "subscription", path.Base(doomed))
	Equal(t, "events after a restart", []int{len(events.on("consumer/failing")), len(events.on("consumer/back"))}, told+1, 0)

	mended.Store(true)
	events.awaitSubjects("consumer/back", crowd+1)
	Equal(t, "what an empty filter yields", n.Drain(everything), "1", "2", "3")
	n.awaitWellness()
}

func TestLossesAreToldOf(t *testing.T) {
	t.Parallel()
	n := serve(t, "--mailbox-quota", "8KiB")
	events, idle := followEvents(n), n.PullPoint("t:idle")
	picky := n.Subscribe(NewConsumer(t, func(w http.ResponseWriter, _ Delivery) bool {
		w.WriteHeader(http.StatusUnprocessableEntity)
		return false
	}).URL, "t:picky")
	n.Publish("t:picky", "bad")
	n.awaitProblem("dead-letters", path.Base(picky)+" has 1 dead letter")
	var s status.Status
	if err := json.Unmarshal([]byte(n.statusSays(6, "--json")), &s); err != nil || s.OK || s.Counts.DeadLetters != 1 || s.Counts.Backlog != 0 {
		t.Errorf("%+v, %v", s, err)
	}

	n.Publish("t:idle", Numbers(0, 100)...)
	evicted := n.describe(idle).Evicted
	Equal(t, "the event", []string{events.await("messages/evicted", "pullpoint", path.Base(idle))["count"]}, strconv.Itoa(evicted))
	s = n.awaitProblem("messages-evicted", fmt.Sprint("lost ", evicted, " messages by eviction"))
	Equal(t, "the order", []string{s.Problems[0].Severity, s.Problems[1].Severity}, status.Error, status.Warning)

	n.set(`{"message-lifetime": "3s"}`)
	n.awaitProblem("old-backlog", path.Base(idle))
	n.awaitProblem("messages-expired", fmt.Sprint("lost ", 100-evicted, " messages by expiry"))

	n.crash() // most likely before the next round, which the next leader then makes up for
	waittest.For(t, "the expiries to be told", func() bool { return events.sum("messages/expired", "count") >= 100-evicted })
	Equal(t, "evictions told", []int{events.sum("messages/evicted", "count")}, evicted)

	n.crash("--min-free-disk", "1000TiB")
	n.awaitProblem("disk-full", "full disk")
	n.awaitMetric("disk_full", 1)
}

func TestQuietPublishers(t *testing.T) {
	t.Parallel()
	n := serve(t, "--quiet-after", "1s")
	events := followEvents(n)
	unwanted := path.Base(n.Select(n.Broker(), onDemand(NewConsumer(t, func(w http.ResponseWriter, _ Delivery) bool {
		w.WriteHeader(http.StatusServiceUnavailable)
		return false
	}).URL, "t:asked"), registrationAddress)[0])
	camera := n.Select(n.Broker(), register("http://me:hush@camera.example/a?b", "t:beat"), registrationAddress)[0]
	began := time.Now()
	facts := events.await("publisher/quiet", "registration", path.Base(camera))
	if facts["publisher"] != "http://camera.example/a" || time.Since(began) < 900*time.Millisecond {
		t.Errorf("after %v: %v", time.Since(began), facts)
	}
	if quiet := problemsOf(n.awaitProblem("publisher-quiet", "camera.example"), "publisher-quiet"); len(quiet) != 1 {
		t.Errorf("one that nobody wants is quiet: %v", quiet)
	}

	n.crash()
	n.awaitProblem("publisher-quiet", "camera.example")
	n.Subscribe(NewConsumer(t, nil).URL, "t:asked")
	events.await("publisher/quiet", "registration", unwanted)
	Equal(t, "events after a restart", []int{len(events.on("publisher/quiet")), len(events.on("publisher/heard"))}, 2, 0)

	n.Accepted(camera, Notify("t:beat", "x"))
	events.await("publisher/heard", "registration", path.Base(camera))
	n.set(`{"quiet-after": "unlimited"}`)
	events.await("publisher/closed", "registration", unwanted)
	n.awaitWellness()
}

func TestStatusShowsWhoGetsLessThanTheyAskedFor(t *testing.T) {
	t.Parallel()
	n := serve(t)
	orphan := n.Subscribe(NewConsumer(t, nil).URL, "t:open")
	const token = "a-token-that-is-long-enough"
	tokenFile := write(t, filepath.Join(t.TempDir(), "token"), token)
	n.crash("--admin-token-file", tokenFile)
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, n.URL+"/api/v1/accounts",
		strings.NewReader(`{"name": "guest", "addresses": ["127.0.0.1/32"], "publish": ["{urn:t}secret"], "subscribe": ["{urn:t}open"]}`)))
	request.Header.Set("Authorization", "Bearer "+token)
	if reply := must(n.Do(request)); reply.Status >= http.StatusBadRequest {
		t.Fatalf("%s", reply.Doc)
	}
	wide := n.Subscribe(NewConsumer(t, nil).URL, "")
	n.Publish("t:secret", "1", "2")
	contains(t, "the status", n.statusSays(6, "--bearer-file", tokenFile),
		path.Base(orphan)+` gets nothing, since its owner "anonymous" has no account`, path.Base(wide)+` has not got 2 messages that its owner "guest" may not read`)
	n.statusSays(4)
}
