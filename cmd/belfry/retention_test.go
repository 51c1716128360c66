package main

import (
	"context"
	"encoding/csv"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/broker/usage"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func (n *node) createPullPoint(content string) string {
	n.T.Helper()
	return Ask[*soap.CreatePullPointResponse](n.Client, n.Broker(), Element("wsnt:CreatePullPoint", content)).PullPoint.Address
}

func TestLifetimeGoesByClassUnlessTheApplicationSetsItsOwn(t *testing.T) {
	t.Parallel()
	n := serve(t, "--priorities", rulesFile(t, `classes:
  - {name: critical, weight: 8, lifetime: unlimited}
  - {name: high, weight: 4}
  - {name: normal, weight: 2}
  - {name: low, weight: 1, lifetime: 50ms}
`+byInitial))
	const own = `<belfry:MessageLifetime>PT0.05S</belfry:MessageLifetime><belfry:MessageLifetime class="low">P1D</belfry:MessageLifetime>`
	usual, custom, consumer := n.PullPoint("t:a"), n.createPullPoint(own), NewConsumer(t, nil)
	n.Subscribe(custom, "t:a")
	paused := n.Subscribe(consumer.URL, "t:a", Policy(own))
	Ask[*soap.PauseSubscriptionResponse](n.Client, paused, "<wsnt:PauseSubscription/>")
	away, leave := context.WithCancel(t.Context())
	named := must(must(sdk.New(n.URL)).Subscribe(away, "{urn:t}a", nil, sdk.WithName("away"), sdk.WithMessageLifetime(time.Millisecond, "normal", "critical")))
	leave()
	if err := named.Wait(); err != nil {
		t.Fatal(err)
	}

	n.Publish("t:a", "c", "n", "l")
	n.awaitMetric("messages_expired_total", 1+2+2+3) // though nobody reads
	Equal(t, "by its own", n.Drain(custom), "l")
	Ask[*soap.ResumeSubscriptionResponse](n.Client, paused, "<wsnt:ResumeSubscription/>")
	consumer.Expect("l")
	n.set(`{"message-lifetime": "1ms"}`)
	n.awaitMetric("messages_expired_total", 9)
	Equal(t, "by the classes", n.Drain(usual), "c")

	n.Refused(n.Broker(), Element("wsnt:CreatePullPoint", `<belfry:MessageLifetime class="lwo">P1D</belfry:MessageLifetime>`), wsn.UnableToCreatePullPoint, "critical, high, normal, low")
	n.Refused(n.Broker(), Subscribe(consumer.URL, "", Policy("<belfry:MessageLifetime>PT0S</belfry:MessageLifetime>")), wsn.SubscribeCreationFailed, "longer than nothing")
	n.Refused(n.Broker(), Subscribe(usual, "", Policy(own)), wsn.UnsupportedPolicyRequest, "CreatePullPoint")
}

func TestAFullMailboxEvictsItsLowestClassAndEDORCountsEveryCopy(t *testing.T) {
	t.Parallel()
	n := serve(t, "--mailbox-quota", "35kB", "--priorities", rulesFile(t, `classes:
  - {name: critical, weight: 8, deadline: 1h}
  - {name: high, weight: 4, deadline: 1ms}
  - {name: normal, weight: 2}
  - {name: low, weight: 1}
`+byInitial))
	pullPoint := n.PullPoint("t:a")
	for _, text := range strings.Fields("c1 h1 n1 l1 n2 l2") {
		n.Publish("t:a", text+strings.Repeat(" ", 10_000))
	}
	n.crash()
	if got := api[struct {
		ByClass map[string]int `json:"backlog_by_class"`
	}](n, apiPath(pullPoint)); len(got.ByClass) != 3 || n.metric(`class_backlog_messages{class="normal"}`) != 1 {
		t.Errorf("it holds %v", got)
	}
	Equal(t, "left", strings.Fields(strings.Join(n.Drain(pullPoint), "")), "c1", "h1", "n2")
	_, metrics := n.request(http.MethodGet, "/metrics", "")
	contains(t, "/metrics", metrics, `class_edor{class="critical"} 1`+"\n", `class_edor{class="high"} 0`+"\n", `class_edor{class="normal"} 0.5`,
		`class_messages_total{class="high",outcome="late"} 1`, `class_messages_total{class="low",outcome="lost"} 2`)
}

func TestStorageIsBilledAcrossRestartsAndFailoverAndStaysTextInASpreadsheet(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	first, other := c.nodes[0], c.nodes[1]
	const name = `=HYPERLINK("http://x");+1`
	pullPoint := first.createPullPoint(Element("belfry:Name", name))
	before := time.Now()
	first.Accepted(pullPoint, Notify("", strings.Repeat("x", 100_000)))
	stored, bytes := time.Now(), api[struct {
		Bytes float64 `json:"backlog_bytes"`
	}](first.node, apiPath(pullPoint)).Bytes

	first.kill()
	waittest.For(t, "a new leader", func() bool { return other.status("/api/v1"+apiPath(pullPoint)) == http.StatusOK })
	held := time.Now()
	if status, reply := other.request(http.MethodDelete, "/api/v1"+apiPath(pullPoint), ""); status >= http.StatusMultipleChoices {
		t.Fatal(status, reply)
	}
	after := time.Now()
	for _, m := range c.nodes[1:] {
		m.kill()
	}
	for _, m := range c.nodes {
		m.begin()
	}
	c.settle()

	report := api[usage.Report](other.node, "/usage?from=2020-01")
	least, most := bytes*(held.Sub(stored)-2*time.Millisecond).Seconds(), bytes*(after.Sub(before)+2*time.Millisecond).Seconds()
	if len(report.Mailboxes) != 1 || report.Mailboxes[0].Name != name || report.Owners[0].Owner != "anonymous" ||
		report.Owners[0].ByteSeconds < least || report.Owners[0].ByteSeconds > most {
		t.Fatalf("the bill is %+v, want %f to %f byte-seconds", report, least, most)
	}
	_, table := other.request(http.MethodGet, "/api/v1/usage?from=2020-01&to=2999-01&format=csv", "")
	if rows := must(csv.NewReader(strings.NewReader(table)).ReadAll()); len(rows) != 2 || rows[1][5] != `'=HYPERLINK("http://x");'+1` {
		t.Errorf("the table is %q", rows)
	}
	if printed := first.run("", "usage", "--from", "2020-01", "--to", "2999-01", "--csv").succeeds(); printed != table {
		t.Errorf("the command prints\n%s", printed)
	}
	if past := first.run("", "usage", "--from", "2020-01-31", "--to", "2020-02", "--by-owner", "--json").succeeds(); !strings.Contains(past, `"owners": []`) {
		t.Errorf("another period has %s", past)
	}
	first.run("", "usage", "--from", "2020-01-31T08:30Z").fails("whole hours")
}
