package main

import (
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
)

func producer(expression string) string {
	return Element("wsnt:ProducerProperties "+xpathDialect, expression)
}

// subscribeEach returns a check that each filter has let through the texts that it maps to.
func (n *node) subscribeEach(cases map[string]string) (check func()) {
	pullPoints := map[string]string{}
	for more := range cases {
		pullPoints[more] = n.PullPoint()
		n.Subscribe(pullPoints[more], "", more)
	}
	return func() {
		n.T.Helper()
		for more, want := range cases {
			var got []string
			for _, m := range n.Pull(pullPoints[more]) {
				got = append(got, XPath(n.T, m.Payload.Standalone(), "string(/)")...)
			}
			Equal(n.T, more, got, strings.Fields(want)...)
		}
	}
}

func TestContentFilters(t *testing.T) {
	t.Parallel()
	n := serve(t)
	item := func(expression string) string {
		return filter(Element(`wsnt:MessageContent Dialect="http://www.onvif.org/ver10/tev/messageContentFilter/ItemFilter"`, expression))
	}
	check := n.subscribeEach(map[string]string{
		filter(content("/t:order[t:total > 10]")):                                                      "20 30",
		filter(content("t:total > 10")):                                                                "20 30",
		filter(content("//t:total > 10"), content("t:total &lt; 30")):                                  "20",
		filter(content("t:total"), Topic("wsnt:TopicExpression", "Simple", "t:b")):                     "30",
		filter(Element(`wsnt:MessageContent xmlns="urn:t" `+xpathDialect, "total")):                    "plain",
		filter(Element(`wsnt:MessageContent xmlns:o="urn:t" `+xpathDialect, "o:total = 5")):            "5",
		item(`boolean(//SimpleItem[@Name="On" and @Value="true"]) and not(boolean(//tt:ElementItem))`): "camera",
		filter(producer("wsn-br:RequiresRegistration = 'false'"), content("t:total = 5")):              "5",
		filter(producer("/*/wsnt:FixedTopicSet = 'true'")):                                             "",
	})
	n.crash()
	order := func(topic, total string) string { return Message(topic, Element("t:order", Element("t:total", total))) }
	n.Accepted(n.Broker(), Element("wsnt:Notify", order("t:a", "5"), order("t:a", "20"), order("t:b", "30"),
		Message("", "<order><total>plain</total></order>"),
		Message("", `<tt:Message><tt:SimpleItem Name="On" Value="true"/>camera</tt:Message>`),
		Message("", `<tt:Message><tt:SimpleItem Name="On" Value="false"/>off</tt:Message>`)))
	check()
}

func TestIndexedFilters(t *testing.T) {
	t.Parallel()
	n := serve(t)
	check := n.subscribeEach(map[string]string{
		filter(content("t:id = '7'")):                                                      "7",
		filter(content("'07' = t:id")):                                                     "07",
		filter(content("t:id = '8' and count(t:id) = 1")):                                  "8",
		filter(Element(`wsnt:MessageContent xmlns:o="urn:t" `+xpathDialect, "o:id = '9'")): "89",
		filter(content("t:id = 7")):                                                        "7 07",
		filter(content("t:id = 8")):                                                        "8 89",
		filter(content("t:id = 6")):                                                        "",
		filter(content("t:id = 8"), content("t:id = 9")):                                   "89",
	})
	n.crash()
	for _, ids := range []string{"7", "07", "8", "8</t:id><t:id>9", "5"} {
		n.Accepted(n.Broker(), Element("wsnt:Notify", Message("t:a", Element("t:order", Element("t:id", ids)))))
	}
	check()
}

func TestAFilterThatRunsOutMakesNoDeadLetterOfWhatAnEqualityRulesOut(t *testing.T) {
	t.Parallel()
	n := serve(t)
	costly := n.Subscribe(n.PullPoint(), "", filter(content("count(//*[../*[../*]]) > 0 and @id = 1")))
	for _, id := range []string{"1", "2"} {
		n.Accepted(n.Broker(), Element("wsnt:Notify", Message("t:a", `<m id="`+id+`">`+strings.Repeat("<b/>", 200)+"</m>")))
	}
	if dead := api[page[deadLetter]](n, apiPath(costly)+"/dead-letters").Items; len(dead) != 1 || !strings.Contains(dead[0].Payload, `id="1"`) {
		t.Errorf("the dead letters are %.100v", dead)
	}
}

func TestProducerPropertiesFollowTheBroker(t *testing.T) {
	t.Parallel()
	n := serve(t)
	check := n.subscribeEach(map[string]string{filter(producer("wstop:TopicSet/t:alarms")): "during"})
	n.Publish("t:a", "before")
	n.patch("/aggregates", `{"{urn:t}alarms": "fire"}`)
	n.Publish("t:a", "during")
	n.patch("/aggregates", `{"{urn:t}alarms": null}`)
	n.Publish("t:a", "after")
	check()
}

func TestAFilterThatCannotBeAppliedIsAFault(t *testing.T) {
	t.Parallel()
	inBothVersions(t, func(t *testing.T, version soap.Version) {
		c, _ := validating(t, serve(t), version)
		pullPoint := c.PullPoint()
		refused := func(expression string, kind wsn.FaultKind, cause string) {
			t.Helper()
			c.Refused(c.Broker(), Subscribe(pullPoint, "", filter(expression)), kind, cause)
		}
		for expression, cause := range map[string]string{"a[": "ends too soon", "x:a": `"x" is not declared`, "$v": "variable", "matches(a, 'b')": "no function", "": "ends"} {
			refused(content(expression), wsn.InvalidMessageContentExpression, cause)
		}
		refused(producer("count(1)"), wsn.InvalidProducerPropertiesExpression, "node-set")
		refused(producer(strings.Repeat("..//node()[", 6)+"1"+strings.Repeat("]", 6)), wsn.InvalidProducerPropertiesExpression, "steps")
		refused(`<wsnt:MessageContent Dialect="urn:sql">1</wsnt:MessageContent>`, wsn.InvalidMessageContentExpression, "urn:sql")
		refused(`<wsnt:ProducerProperties Dialect="urn:sql">1</wsnt:ProducerProperties>`, wsn.InvalidProducerPropertiesExpression, "urn:sql")
		refused(xpathTopic("count(*)"), wsn.InvalidTopicExpression, "selects no topics")
		refused(strings.Repeat(content("1"), 17), wsn.SubscribeCreationFailed, "limit of 16")
	})
}

func TestAMessageThatExhaustsAFilterIsADeadLetterAndHarmsNobodyElse(t *testing.T) {
	t.Parallel()
	n := serve(t)
	pullPoint, other := n.PullPoint(), n.PullPoint("t:a")
	costly := n.Subscribe(pullPoint, "", filter(content("count(//*[../*[../*]]) > 0")))
	large := strings.Repeat("<b/>", 200)
	n.Publish("t:a", "1", large, "3")
	Equal(t, "filtered", n.Drain(pullPoint), "1", "3")
	Equal(t, "the other", n.Drain(other), "1", large, "3")
	contains(t, "the dead letter", api[page[deadLetter]](n, apiPath(costly)+"/dead-letters").Items[0].Reason, "more steps")
	n.says("WARN.*ran out of steps")
}

func TestSubTakesAFilter(t *testing.T) {
	t.Parallel()
	n := serve(t)
	sub := n.run("", "sub", "orders", "--filter", "o:total > 100", "--ns", "o=urn:shop", "-n", "1")
	sub.says("Subscribed")
	n.run("", "pub", "orders", `<a xmlns="urn:shop"><total>5</total></a>`, `<a xmlns="urn:shop"><total>500</total></a>`).succeeds()
	contains(t, "the output", sub.succeeds(), "500")
	n.run("", "sub", "--filter", "o:total").fails(`"o" is not declared`)
}
