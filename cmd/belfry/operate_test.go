package main

import (
	"encoding/json"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode"

	documents "github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/broker/topology"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// answering returns a consumer's answer that is always the same.
func answering(status int) Answer {
	return func(w http.ResponseWriter, _ Delivery) bool { w.WriteHeader(status); return false }
}

// do runs a command that must succeed, and returns all that it has printed.
func (n *node) do(args ...string) string {
	n.T.Helper()
	return n.run("", args...).saidAll()
}

func (p *process) exits(status int, cause string) {
	p.t.Helper()
	if got := p.wait(); got != status || !strings.Contains(p.stderr.String(), cause) {
		p.t.Errorf("%v: exit status %d, want %d and %q", p.cmd.Args[1:], got, status, cause)
	}
}

// printed returns the JSON that a command prints.
func printed[T any](n *node, args ...string) (result T) {
	n.T.Helper()
	if err := json.Unmarshal([]byte(n.run("", append(args, "--json")...).succeeds()), &result); err != nil {
		n.T.Fatal(args, err)
	}
	return result
}

// calling returns the reply to a request that must succeed.
func calling[T any](n *node, method, path, body string) (result T) {
	n.T.Helper()
	status, reply := n.request(method, "/api/v1"+path, body)
	if err := json.Unmarshal([]byte(reply), &result); err != nil || status != http.StatusOK {
		n.T.Fatalf("%s %s: %d %s", method, path, status, reply)
	}
	return result
}

func (n *node) hasProblem(method, path, body string, status int, cause string) {
	n.T.Helper()
	var problem struct{ Title, Detail string }
	got, reply := n.request(method, "/api/v1"+path, body)
	if json.Unmarshal([]byte(reply), &problem) != nil || got != status || problem.Title != http.StatusText(status) || !strings.Contains(problem.Detail, cause) {
		n.T.Errorf("%s %s: %d %s, want %d and %q", method, path, got, reply, status, cause)
	}
}

func (n *node) awaitSubscription(address, what string, wanted func(documents.Subscription) bool) (s documents.Subscription) {
	n.T.Helper()
	waittest.For(n.T, what, func() bool { s = api[documents.Subscription](n, apiPath(address)); return wanted(s) })
	return s
}

func (n *node) awaitTrouble(address string, trouble documents.Trouble) documents.Subscription {
	n.T.Helper()
	return n.awaitSubscription(address, string(trouble), func(s documents.Subscription) bool { return s.Trouble == trouble })
}

func idsOf[T documents.Holder](items []T) (ids []string) {
	for _, item := range items {
		ids = append(ids, item.Common().ID)
	}
	return ids
}

func TestDeadLettersAreInspectedResentAndPurged(t *testing.T) {
	t.Parallel()
	n := serve(t)
	var mended atomic.Bool
	consumer := NewConsumer(t, func(w http.ResponseWriter, d Delivery) bool {
		return mended.Load() || answering(http.StatusUnprocessableEntity)(w, d)
	})
	s := printed[documents.Subscription](n, "subscription", "create", consumer.URL, "{urn:t}a", "--name", "picky")
	letters := apiPath(s.Address) + "/dead-letters"
	n.Publish("t:a", "1", "2", "3", "&#x9b;2J&#x202e;")
	n.awaitMetric("messages_dead_lettered_total", 4)
	dead := printed[[]documents.Message](n, "dead-letter", "list", "picky")
	shown := n.do("dead-letter", "list") + n.do("dead-letter", "list", s.Address, "-n", "3") + n.do("dead-letter", "list", s.ID, "--id", dead[0].ID)
	contains(t, "the lists", shown, "picky  anonymous  4", "HTTP 422", dead[2].ID, "more than these 3", "Reason ")

	n.hasProblem(http.MethodDelete, letters+"?id=", "", http.StatusNotFound, "no message there")
	n.run("", "dead-letter", "purge", "picky").exits(2, "--all")
	namesake := calling[documents.PullPoint](n, http.MethodPost, "/pullpoints", `{"name": "picky"}`)
	n.run("", "dead-letter", "purge", "picky", "--all").exits(1, "so give an id")
	n.do("pullpoint", "delete", namesake.ID)
	contains(t, "purging", n.do("dead-letter", "purge", "picky", "--id", dead[3].ID), "Purged 1 dead letter of the subscription "+s.ID+". Left: 3.")
	contains(t, "resending in vain", n.do("dead-letter", "resend", "picky"), "Resent 3 dead letters of")
	n.awaitMetric("messages_dead_lettered_total", 7)

	mended.Store(true)
	n.do("subscription", "pause", "picky")
	Equal(t, "resending one", []documents.Review{calling[documents.Review](n, http.MethodPost, letters+"/resend?id="+dead[1].ID, "")}, documents.Review{Count: 1, Left: 2})
	n.crash()
	n.do("dead-letter", "resend", "picky")
	contains(t, "what waits", n.do("subscription", "messages", "picky"), dead[0].ID, dead[1].ID, dead[2].ID)
	n.do("subscription", "resume", "picky")
	consumer.Expect("2", "1", "3")
	s = n.awaitSubscription(s.Address, "the deliveries", func(s documents.Subscription) bool { return s.Delivered == 3 })
	Equal(t, "the first id", []string{consumer.Taken()[0].ID, string(s.Trouble)}, dead[1].ID, "")
	Equal(t, "the counts", []int64{s.DeadLettered, s.Resent, s.Purged, s.DeadLetters, s.Backlog}, 7, 6, 1, 0, 0)
	Equal(t, "the metrics", []float64{n.metric("messages_resent_total"), n.metric("messages_purged_total"), n.metric("backlog_messages")}, 6, 1, 0)
}

func TestAMovedSubscriptionKeepsItsBacklog(t *testing.T) {
	t.Parallel()
	n := serve(t)
	away := NewConsumer(t, func(w http.ResponseWriter, d Delivery) bool {
		w.Header().Set("Retry-After", "3600")
		return answering(http.StatusServiceUnavailable)(w, d)
	})
	address := n.Subscribe(away.URL, "t:a", Policy("<belfry:MaxBatch>1</belfry:MaxBatch>"))
	n.Publish("t:a", "1", "2", "3")
	s := n.awaitSubscription(address, "a long pause", func(s documents.Subscription) bool { return time.Until(s.NextRetryAt) > time.Minute })
	if s.FailingSince.IsZero() || s.Backlog != 3 || s.Address != address {
		t.Errorf("%+v", s)
	}
	contains(t, "the subscription", n.do("subscription", "show", s.ID), "consumer failing", "HTTP 503", "Next retry", "(in 59m)")
	n.hasProblem(http.MethodPatch, apiPath(address), `{"paused": true, "consumer": "ftp://a"}`, http.StatusBadRequest, "not an http or https URL")
	n.hasProblem(http.MethodPatch, apiPath(address), `{"consumer": "`+n.PullPoint()+`"}`, http.StatusBadRequest, "PullPoint")
	n.hasProblem(http.MethodPatch, apiPath(address), `{"pause": true}`, http.StatusBadRequest, `unknown field "pause"`)

	// The second consumer works, and is busy with the first message when the subscription moves on.
	busy, moved := make(chan bool, 3), make(chan bool)
	second, third := NewConsumer(t, func(http.ResponseWriter, Delivery) bool { busy <- true; <-moved; return true }), NewConsumer(t, nil)
	n.do("subscription", "move", s.ID, second.URL)
	waittest.Receive(t, "a delivery", busy)
	n.patch(apiPath(address), `{"consumer": "`+third.URL+`"}`)
	close(moved)
	third.Expect("2", "3")
	second.Expect("1")
	n.awaitMetric("messages_delivered_total", 3)
	n.crash()
	n.Publish("t:a", "4")
	third.Expect("2", "3", "4")

	// A former consumer's failure is not held against the next.
	n.awaitSubscription(address, "the delivery", func(s documents.Subscription) bool { return s.Backlog == 0 })
	asked, left := make(chan bool, 1), make(chan bool)
	slow := NewConsumer(t, func(w http.ResponseWriter, d Delivery) bool {
		asked <- true
		<-left
		w.Header().Set("Retry-After", "3600")
		return answering(http.StatusServiceUnavailable)(w, d)
	})
	n.patch(apiPath(address), `{"consumer": "`+slow.URL+`"}`)
	n.Publish("t:a", "5")
	waittest.Receive(t, "a delivery", asked)
	n.patch(apiPath(address), `{"consumer": "`+third.URL+`"}`)
	close(left)
	third.Expect("2", "3", "4", "5")
}

func TestAFailureIsShownUntilTheConsumerAnswers(t *testing.T) {
	t.Parallel()
	n := serve(t, "--message-lifetime", "1s")
	var mended atomic.Bool
	consumer := NewConsumer(t, func(w http.ResponseWriter, d Delivery) bool {
		return mended.Load() || answering(http.StatusServiceUnavailable)(w, d)
	})
	address := n.Subscribe(consumer.URL, "t:a")
	n.Publish("t:a", "1")
	s := n.awaitSubscription(address, "the last try", func(s documents.Subscription) bool { return s.Expired == 1 && s.NextRetryAt.IsZero() })
	contains(t, "the trouble", n.do("subscription", "show", s.ID), "consumer failing", "HTTP 503")
	mended.Store(true)
	n.Publish("t:a", "2")
	n.awaitTrouble(address, "")
}

func TestTheAbandonedExpireAcrossARestart(t *testing.T) {
	t.Parallel()
	n := serve(t)
	down, up := NewConsumer(t, answering(http.StatusServiceUnavailable)), NewConsumer(t, nil)
	failing, paused, quiet, well := n.Subscribe(down.URL, "t:a"), n.Subscribe(up.URL, "t:a"), n.Subscribe(down.URL, "t:b"), n.Subscribe(up.URL, "t:a")
	unread, read := n.PullPoint(), n.PullPoint()
	feeder := n.Subscribe(unread, "t:a")
	reader := n.Subscribe(read, "t:a")
	n.patch(apiPath(paused), `{"paused": true}`)
	n.Publish("t:a", "1", "2")
	since := n.awaitTrouble(failing, documents.Failing).WaitingSince
	Equal(t, "the worst", idsOf(printed[[]documents.Subscription](n, "subscription", "list", "--trouble")), path.Base(failing), path.Base(paused))
	Equal(t, "by topic", idsOf(api[page[documents.Subscription]](n, "/subscriptions?owner=anonymous&topic={urn:t}b").Items), path.Base(quiet))
	waittest.For(t, "time to pass", func() bool { return time.Since(since) > 2*time.Second })

	n.crash()
	Equal(t, "since when", []time.Time{api[documents.Subscription](n, apiPath(failing)).WaitingSince}, since)
	n.hasProblem(http.MethodPost, "/subscriptions/expire", "", http.StatusBadRequest, "not a duration")
	n.hasProblem(http.MethodPost, "/subscriptions/expire?idle=1s&dryrun=true", "", http.StatusBadRequest, `no parameter "dryrun"`)
	n.hasProblem(http.MethodPost, "/subscriptions/expire?idle=1s&owner=", "", http.StatusBadRequest, "owner is empty")
	for _, list := range []string{"/subscriptions?owner=", "/pullpoints?sort=trouble&owner=", "/registrations?owner="} {
		n.hasProblem(http.MethodGet, list, "", http.StatusBadRequest, "owner is empty")
	}
	contains(t, "too patient", n.do("subscription", "expire", "--idle", "1h"), "None has been")
	contains(t, "a dry run", n.do("subscription", "expire", "--idle", "2s", "--paused", "--dry-run"), path.Base(paused), "4 subscriptions would be")
	idle := time.Since(since).Truncate(time.Millisecond).String()
	n.Pull(read, AtMost(1))
	contains(t, "expiring", n.do("subscription", "expire", "--idle", idle), path.Base(failing), path.Base(feeder), "Deleted 2 subscriptions")
	held := n.Subscribe(unread, "t:c")
	n.patch(apiPath(held), `{"paused": true}`)
	Equal(t, "with a paused feeder", idsOf(printed[[]documents.PullPoint](n, "pullpoint", "expire", "--idle", idle)))
	n.do("subscription", "delete", held)
	Equal(t, "expiring PullPoints", idsOf(printed[[]documents.PullPoint](n, "pullpoint", "expire", "--idle", idle)), path.Base(unread))
	n.patch(apiPath(reader), `{"paused": true}`)
	resumedAt := time.Now().Truncate(time.Millisecond)
	n.patch(apiPath(reader), `{"paused": false}`)
	if at := api[documents.PullPoint](n, apiPath(read)).WaitingSince; at.Before(resumedAt) {
		t.Errorf("resumed at %v, and waiting since %v", resumedAt, at)
	}
	contains(t, "deleting the rest", n.do("subscription", "delete", paused, quiet, well, reader), "Deleted the subscription "+reader)
	Equal(t, "left", []float64{n.metric("subscriptions"), n.metric("pullpoints")}, 0, 1)
}

func TestCommandsForPeopleAndScripts(t *testing.T) {
	t.Parallel()
	n := serve(t, adminFlags(t)...)
	admin, do := n.asAdmin(), func(args ...string) string { return n.administer("", args...).saidAll() }
	admin.Post(n.Broker(), Element("wsnt:CreatePullPoint", "<belfry:Name>red&#x9b;31m&#9;&#10;$(x)</belfry:Name>"))
	admin.Post(n.Broker(), register("http://camera.invalid", "t:a"))
	var inbox documents.PullPoint
	if err := json.Unmarshal([]byte(do("pullpoint", "create", "--name", "inbox", "--json")), &inbox); err != nil {
		t.Fatal(err)
	}
	do("aggregate", "set", "both", "a|b")
	do("subscription", "create", inbox.Address, "both", "--name", "feeder")
	do("pub", "b", "one\u009b\ntwo")
	registration := api[page[resource]](admin, "/registrations").Items[0].ID
	namespace := write(t, t.TempDir()+"/n.xml", `<TopicNamespace xmlns="http://docs.oasis-open.org/wsn/t-1" targetNamespace="urn:n"><Topic name="x"/></TopicNamespace>`)
	for _, step := range [][2]string{
		{"pullpoint list", `red\u009b31m\t\n$(x)`}, {"pullpoint list --json", `red\u009b31m`}, {"pullpoint show inbox", inbox.Address},
		{"pullpoint list --home " + api[topology.Overlay](admin, "/topology").Clusters[0].Head, inbox.ID},
		{"subscription messages feeder", `one\u009b two`}, {"subscription list --topic a", "PullPoint " + inbox.ID},
		{"registration list", "http://camera.invalid"}, {"registration show " + registration, "{urn:t}a"}, {"registration delete " + registration, "Deleted"},
		{"topic load " + namespace, "urn:n"}, {"topic namespaces", "urn:n"}, {"topic list {urn:n}*", "TOPIC\n{urn:n}x\n"}, {"topic unload urn:n", "Removed"},
		{"aggregate list", "both       a|b"}, {"aggregate delete both", "no longer"},
		{"setting set mailbox-quota 2GiB", "now 2GiB"}, {"setting get mailbox-quota", "2GiB\n"}, {"setting reset mailbox-quota", "now 1GiB"},
	} {
		text := do(strings.Fields(step[0])...)
		if contains(t, step[0], text, step[1]); strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			t.Errorf("%s has printed a control character: %q", step[0], text)
		}
	}
	completed := launch(t, "", "__complete", "pullpoint", "show", "--url", n.URL, "--bearer-file", write(t, t.TempDir()+"/t", adminToken), "").succeeds()
	if contains(t, "the completion", completed, "\ninbox\n", inbox.ID); strings.Contains(completed, "red") {
		t.Errorf("a shell is offered %q", completed)
	}
	n.administer("", "setting", "set", "mailbox-quota", "4").exits(1, "without a unit")
	n.administer("", "setting", "set", "disk-budget", "50").exits(1, "without a unit")
	n.administer("", "setting", "set", "include-subtopics", "Off").succeeds()
	n.administer("", "setting", "set", "mailbox-quota", "much").exits(1, `"much"`)
	n.administer("", "setting", "set", "mailbox-qouta", "1GiB").exits(3, `"mailbox-qouta"`)
	n.administer("", "subscription", "lst").exits(2, `unknown command "lst"; the nearest is "belfry subscription list"`)
	launch(t, "", "account", "create", "shop").exits(2, `the nearest is "belfry account add"`)
	Equal(t, "the version", []string{launch(t, "", "version").succeeds()}, launch(t, "", "--version").succeeds())
	n.administer("", "subscription", "expire").exits(2, `"idle"`)
	n.administer("", "pullpoint", "delete", "none", "inbox").exits(3, `no PullPoint has the name or id "none"`)
	n.run("", "node", "list").exits(4, "belfry: ")
	Equal(t, "PullPoints left", []float64{admin.metric("pullpoints")}, 1)
	n.kill()
	n.administer("", "node", "list").exits(5, "refused")
	if help := launch(t, "", "--help").succeeds(); strings.Count(help[strings.Index(help, "Additional"):strings.Index(help, "Flags:")], "\n  ") != 2 {
		t.Errorf("some command besides completion and help is in no group:\n%s", help)
	}
}
