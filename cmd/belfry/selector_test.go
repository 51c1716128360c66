package main

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"testing"

	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func dialect(element, name, text string) string {
	return Element("wsnt:Filter", Element("wsnt:"+element+` Dialect="urn:belfry:1:`+name+`"`, text))
}

func TestSelectorsTagsAndRegularExpressionsFilterAtAnyHome(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2)
	from, at := c.nodes[0], c.nodes[1]
	c.awaitPolicies("namespaces: {t: 'urn:t'}\npolicies:\n  - topics: '{urn:t}mapped'\n    properties: {total: number(self::t:m)}\n")
	want := map[string][]string{
		dialect("MessageContent", "sql", "region IN ('eu', 'uk') AND total BETWEEN 100 AND 200"): {"soap", "sdk"},
		dialect("MessageContent", "sql", "NOT total &lt; 130"):                                   {"sdk", "cli", "500"},
		dialect("MessageContent", "sql", "total IS NULL AND region LIKE 'u_'"):                   {"http"},
		dialect("MessageContent", "tags", "region=us, total=300"):                                {"cli"},
		dialect("TopicExpression", "regex", `cam\d+/(door|gate)`):                                {"sdk", "http"},
	}
	pullPoints := map[string]string{}
	for filter := range want {
		pullPoints[filter] = at.PullPoint()
		at.Subscribe(pullPoints[filter], "", filter)
	}
	everything := at.PullPoint("")
	var in inbox
	must(connect(at.URL).Subscribe(t.Context(), "", in.handle, sdk.WithSelector("urgent"), sdk.WithTags("region=uk"), sdk.WithTopicRegex("cam.*")))
	printing := at.run("", "sub", "--tags", "total=300", "--topic-regex", "o.*", "--json", "-n", "1")
	printing.says("Subscribed")
	events := at.followEvents("selector=" + url.QueryEscape("region = 'us'")).ready()

	properties := `<belfry:Property name="region">eu</belfry:Property><belfry:Property name="total" type="integer">120</belfry:Property>`
	from.With(Element("belfry:Messages", Element("belfry:Message", properties))).Publish("t:a", "soap")
	m := sdk.Text("cam12/door", "sdk")
	m.Properties = map[string]any{"region": "uk", "total": 199.5, "urgent": true}
	if err := connect(from.URL).Publish(t.Context(), m); err != nil {
		t.Fatal(err)
	}
	from.run("", "pub", "orders", "cli", "--properties", "region=us,total=300").succeeds()
	from.plainly(http.StatusAccepted, "", http.MethodPost, "/publish?topic=cam7/gate", "http", "Content-Type: text/plain", "Belfry-Properties: region=us")
	from.Publish("t:mapped", "500")
	waittest.For(t, "all", func() bool { return at.describe(everything).Backlog == 5 })
	for filter, texts := range want {
		Equal(t, filter, regexp.MustCompile(`\w+`).FindAllString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(fmt.Sprint(at.Drain(pullPoints[filter])), ""), -1), texts...)
	}
	in.expect(t, "sdk")
	contains(t, "printed", printing.succeeds(), `"properties":{"region":"us","total":300}`)
	events.next("", `"belfryproperties":"region=us, total=300"`)
}

func TestAWrongFilterIsRefusedWithItsPosition(t *testing.T) {
	t.Parallel()
	n := serve(t)
	pullPoint := n.PullPoint()
	n.Refused(n.Broker(), Subscribe(pullPoint, "", dialect("MessageContent", "sql", "a = 1 AND AND")), wsn.InvalidMessageContentExpression, "position 11")
	n.Refused(n.Broker(), Subscribe(pullPoint, "", dialect("MessageContent", "tags", "a=1, b")), wsn.InvalidMessageContentExpression, "position")
	n.Refused(n.Broker(), Subscribe(pullPoint, "", dialect("TopicExpression", "regex", "ab[c")), wsn.InvalidTopicExpression, "position 3")
	n.run("", "sub", "--tags", "a=1", "--tags", "b=2").fails("given twice")
	n.run("\x1f", "pub", "a", "--file", "-").fails("--stream")
	n.run("", "sub", "--selector", "a LIKE 3").fails("position 8")
	n.run("", "subscription", "create", pullPoint, "--topic-regex", "a**").fails("position")
	n.run("", "pub", "a", "x", "--properties", "no value").fails("--properties")
	n.plainly(http.StatusBadRequest, "Belfry-Properties", http.MethodPost, "/publish?topic=a", "x", "Content-Type: text/plain", "Belfry-Properties: =1")
	file := "consumer,selector,tags\n" + pullPoint + ",total > 1,\n" + pullPoint + ",,total=1\n"
	contains(t, "imported", n.run(file, "subscription", "import", "-").succeeds(), "Created: 2")
	contains(t, "again", n.run(file, "subscription", "import", "-").succeeds(), "There already: 2")
}

func TestServicesAreFoundBySQL(t *testing.T) {
	t.Parallel()
	n := serve(t)
	cheap := n.advertise("print", NewConsumer(t, nil).URL, `"attributes": {"price": "1.5"}`)
	n.advertise("print", NewConsumer(t, nil).URL, `"attributes": {"price": "10"}`)
	if offers := must(connect(n.URL).Discover(t.Context(), sdk.Query{Selector: "service LIKE 'pr%' AND price < 2"})); len(offers) != 1 || offers[0].ID != cheap {
		t.Errorf("found %v", offers)
	}
	n.run("", "service", "find", "--selector", "price <").fails("position")
}
