package main

import (
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

const (
	wholeDocument = "<wsrf-rp:GetResourcePropertyDocument/>"
	farOff        = "2999-01-01T00:00:00Z"
)

func query(expression string) string {
	return Element("wsrf-rp:QueryResourceProperties", Element("wsrf-rp:QueryExpression "+xpathDialect, expression))
}

func setTermination(element string) string { return Element("wsrf-rl:SetTerminationTime", element) }

func TestResourceProperties(t *testing.T) {
	t.Parallel()
	inBothVersions(t, func(t *testing.T, version soap.Version) {
		c, _ := validating(t, serve(t, "--requires-registration"), version)
		pullPoint := c.PullPoint()
		s := c.Subscribe(pullPoint, "", filter(Topic("wsnt:TopicExpression", "Full", "t:a/*"), content("t:b &lt; 1")), Until(farOff), subtopics)
		registration := c.Select(c.Broker(), register("urn:me", "t:a"), registrationAddress)[0]

		Equal(t, "the broker", c.Select(c.Broker(), wholeDocument,
			"concat(count(//wsnt:TopicExpressionDialect), count(//wsn-br:NotificationBrokerRP/wstop:TopicSet), //wsn-br:RequiresRegistration)"), "61true")
		Equal(t, "a subscription", c.Select(s, wholeDocument, "//wsnt:SubscriptionManagerRP/*[position() < 4]/* | //wsnt:MessageContent/namespace::t"),
			pullPoint, "t:a/*", "t:b < 1", "urn:t", "true")
		Equal(t, "a registration", c.Select(registration, wholeDocument, "//wsn-br:PublisherRegistrationRP/*[position() < 4]"), "urn:me", "t:a", "false")
		Equal(t, "a PullPoint", c.Select(pullPoint, wholeDocument, "count(//wsrf-rl:CurrentTime | //wsrf-rl:TerminationTime/@*)"), "2")

		several := Element("wsrf-rp:GetMultipleResourceProperties",
			Element("wsrf-rp:ResourceProperty", "wsrf-rl:TerminationTime"), Element("wsrf-rp:ResourceProperty", " wsnt:ConsumerReference "))
		Equal(t, "several", c.Select(s, several, "//wsrf-rp:GetMultipleResourcePropertiesResponse/*"), farOff, pullPoint)
		Equal(t, "no value", c.Select(c.Subscribe(pullPoint, ""), property("wsnt:Filter"), "count(//wsrf-rp:GetResourcePropertyResponse[not(node())])"), "1")
		for expression, want := range map[string]string{
			"wsnt:Filter/wsnt:TopicExpression": "t:a/*", "/*/wsrf-rl:TerminationTime": farOff, "count(//wsnt:Filter/*)": "2", "//wsa:Address/text()": pullPoint, "none": "",
		} {
			Equal(t, expression, c.Select(s, query(expression), "//wsrf-rp:QueryResourcePropertiesResponse"), want)
		}

		c.Refused(s, property("wsnt:TerminationTime"), wsn.InvalidResourcePropertyQName, "no property")
		c.Refused(c.Broker(), property("q:a"), wsn.InvalidResourcePropertyQName, "declared prefix")
		c.Refused(s, query("["), wsn.InvalidQueryExpression, "character 1")
		c.Refused(s, query(strings.Repeat("ancestor-or-self::*//*[", 6)+"1]]]]]]"), wsn.QueryEvaluationError, "steps")
		c.Refused(s, Element("wsrf-rp:QueryResourceProperties", `<wsrf-rp:QueryExpression Dialect="urn:sql"/>`), wsn.UnknownQueryExpressionDialect, "urn:sql")
		c.Refused(s, Element("wsrf-rp:UpdateResourceProperties", "<wsrf-rp:Update/>"), "", "unknown operation")
		c.Refused(s+"0", wholeDocument, wsn.ResourceUnknown, "")
	})
}

func TestResourceLifetimes(t *testing.T) {
	t.Parallel()
	n := serve(t)
	c, _ := validating(t, n, soap.V12)
	at := func(when string) string { return setTermination(Element("wsrf-rl:RequestedTerminationTime", when)) }
	const newTime = "//wsrf-rl:NewTerminationTime"
	for metric, create := range map[string]func() string{
		"subscriptions": func() string { return n.Subscribe("http://127.0.0.1:1/", "") },
		"pullpoints":    func() string { return n.PullPoint() },
		"registrations": func() string { return n.Select(n.Broker(), register(""), registrationAddress)[0] },
	} {
		destroyed, past, soon := create(), create(), create()
		Equal(t, metric, c.Select(soon, at(farOff), newTime), farOff)
		Equal(t, metric, c.Select(soon, property("wsrf-rl:TerminationTime"), "//wsrf-rl:TerminationTime"), farOff)
		Equal(t, metric, c.Select(soon, setTermination(`<wsrf-rl:RequestedTerminationTime xsi:nil="true"/>`), newTime+"/@*"), "true")
		c.Refused(soon, at("soon"), wsn.UnableToSetTerminationTime, "neither")

		Equal(t, metric, c.Select(destroyed, "<wsrf-rl:Destroy/>", "count(//wsrf-rl:DestroyResponse)"), "1")
		Equal(t, metric, c.Select(past, at("2001-01-01T00:00:00Z"), newTime+" = //wsrf-rl:CurrentTime"), "true")
		n.Refused(destroyed, "<wsrf-rl:Destroy/>", wsn.ResourceUnknown, "")
		n.Refused(past, at(farOff), wsn.ResourceUnknown, "")
		n.Select(soon, setTermination(Element("wsrf-rl:RequestedLifetimeDuration", "PT0.1S")), newTime)
		n.awaitMetric(metric, 0)
	}
	n.Refused(n.Broker(), "<wsrf-rl:Destroy/>", "", "wrong address")
}

func TestOnlyHeadersAimedAtTheBrokerMustBeUnderstood(t *testing.T) {
	t.Parallel()
	n := serve(t)
	const next11, roles = "http://schemas.xmlsoap.org/soap/actor/next", "http://www.w3.org/2003/05/soap-envelope/role/"
	for version, cases := range map[soap.Version]map[string]bool{
		soap.V11: {`s:mustUnderstand="0"`: false, `s:mustUnderstand="1" s:actor="` + next11 + `"`: true, `s:mustUnderstand="1" s:actor="urn:other"`: false},
		soap.V12: {
			`s:mustUnderstand=" true "`: true, `s:mustUnderstand="1" s:role="` + roles + `next"`: true, `s:mustUnderstand="1" s:role="` + roles + `ultimateReceiver"`: true,
			`s:mustUnderstand="true" s:role="` + roles + `none"`: false, `s:mustUnderstand="false"`: false,
		},
	} {
		for attrs, refused := range cases {
			c := Client{T: t, URL: n.URL, Version: version, Header: "<t:Secret " + attrs + "/>"}
			reply := c.Post(c.Broker(), Notify("t:a", "1"))
			if f := reply.Fault(); (f != nil) != refused || refused && (f.Code != wsn.MustUnderstand || reply.Status != 500 || version == soap.V12 && f.Names[0].Local != "Secret") {
				t.Errorf("%s: got %d %s", attrs, reply.Status, reply.Doc)
			}
		}
	}
}

func TestRepliesAndFaultsGoWhereTheRequestSays(t *testing.T) {
	t.Parallel()
	n, replies, faults := serve(t), NewConsumer(t, nil), NewConsumer(t, nil)
	to := func(header, address string) string {
		return Element(header, Element("wsa:Address", address), Element("wsa:ReferenceParameters", Element("t:Slot", header)))
	}
	const id, anonymous, none = "<wsa:MessageID>urn:m</wsa:MessageID>", "http://www.w3.org/2005/08/addressing/anonymous", "http://www.w3.org/2005/08/addressing/none"
	const summary = "concat(//wsa:RelatesTo, ' ', //wsa:To, ' ', //t:Slot[@wsa:IsReferenceParameter], ' ', local-name(/*/*[2]/*))"
	arrived := func(c *Consumer, count int) []string {
		waittest.For(t, "a reply", func() bool { return len(c.Deliveries()) == count })
		return XPath(t, c.Deliveries()[count-1].Doc, summary)
	}
	both := n.With(id + to("wsa:ReplyTo", replies.URL) + to("wsa:FaultTo", faults.URL))
	both.Accepted(n.Broker(), "<wsnt:CreatePullPoint/>")
	Equal(t, "the reply", arrived(replies, 1), "urn:m "+replies.URL+" wsa:ReplyTo CreatePullPointResponse")
	both.Accepted(n.Broker(), currentMessage("t:a"))
	Equal(t, "the fault", arrived(faults, 1), "urn:m "+faults.URL+" wsa:FaultTo Fault")
	n.With(id+to("wsa:ReplyTo", replies.URL)).Accepted(n.Broker(), currentMessage("t:a"))
	Equal(t, "a fault with no FaultTo", arrived(replies, 2), "urn:m "+replies.URL+" wsa:ReplyTo Fault")
	Equal(t, "anonymous", n.With(id+to("wsa:ReplyTo", anonymous)).Select(n.Broker(), "<wsnt:CreatePullPoint/>", summary), "urn:m  wsa:ReplyTo CreatePullPointResponse")
	n.With(to("wsa:ReplyTo", none)).Accepted(n.Broker(), "<wsnt:CreatePullPoint/>")

	// A refused Notify never gets a 202, and some cameras' clients mean their consumer by ReplyTo.
	n.With(to("wsa:ReplyTo", none)).Refused(n.Broker(), Notify("t:a/*", "1"), wsn.InvalidTopicExpression, "")
	both.Refused(n.Broker(), Notify("t:a/*", "1"), wsn.InvalidTopicExpression, "")
	arrived(faults, 2)
	n.With(to("wsa:ReplyTo", replies.URL)).Subscribe(replies.URL, "")
	n.awaitMetric("pullpoints", 3)
}

func TestActions(t *testing.T) {
	t.Parallel()
	n := serve(t, "--strict")
	const oasis = "http://docs.oasis-open.org/"
	with := func(action string) Client { return n.With(Element("wsa:Action", action)) }
	pullPoint := n.PullPoint()
	s := n.Subscribe(pullPoint, "")
	for _, c := range [][4]string{
		{s, Renew("P1D"), "wsn/bw-2/PausableSubscriptionManager/RenewRequest", "wsn/bw-2/PausableSubscriptionManager/RenewResponse"},
		{n.Broker(), Subscribe(pullPoint, ""), "wsn/brw-2/NotificationBroker/SubscribeRequest", "wsn/brw-2/NotificationBroker/SubscribeResponse"},
		{n.Broker(), currentMessage("t:a"), "wsn/bw-2/NotificationProducer/GetCurrentMessageRequest", "wsn/fault"},
		{s, property("t:a"), "wsrf/rpw-2/GetResourceProperty/GetResourcePropertyRequest", "wsrf/fault"},
	} {
		if got := with(oasis+c[2]).Post(c[0], c[1]).Header.Action; got != oasis+c[3] {
			t.Errorf("%s is answered with %s", c[2], got)
		}
	}
	with("urn:wrong").Refused(s, Renew("P1D"), wsn.ActionNotSupported, "urn:wrong")
	n.With("<wsa:To>urn:a</wsa:To>").Refused(s, Renew("P1D"), wsn.MessageAddressingHeaderRequired, "no Action")
	mismatch := n.send(strings.NewReader(with(notifyAction).Envelope(Notify("t:a", "1"))), soap11Type, `SOAPAction: "urn:other"`)
	if mismatch.Fault().Kind != wsn.InvalidAddressingHeader || mismatch.Header.Action != "http://www.w3.org/2005/08/addressing/fault" {
		t.Errorf("got %s", mismatch.Doc)
	}
}
