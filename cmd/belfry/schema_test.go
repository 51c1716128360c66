package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/schematest"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// validating returns a client whose replies, and a consumer whose deliveries,
// are checked against the schemas when the test ends.
func validating(t *testing.T, n *node, version soap.Version) (Client, *Consumer) {
	t.Helper()
	envelopes, consumer := map[string][]byte{}, NewConsumer(t, nil)
	keep := func(doc []byte) {
		if len(doc) > 0 {
			envelopes[fmt.Sprintf("%03d", len(envelopes))] = doc
		}
	}
	t.Cleanup(func() {
		for _, d := range consumer.Deliveries() {
			keep(d.Doc)
		}
		schematest.Validate(t, envelopes)
	})
	header := "<wsa:MessageID>urn:m</wsa:MessageID>"
	return Client{T: t, URL: n.URL, Version: version, Header: header, Seen: func(r Reply) { keep(r.Doc) }}, consumer
}

func inBothVersions(t *testing.T, test func(*testing.T, soap.Version)) {
	t.Helper()
	t.Run("SOAP 1.1", func(t *testing.T) { test(t, soap.V11) })
	t.Run("SOAP 1.2", func(t *testing.T) { test(t, soap.V12) })
}

func TestEveryReplyAndDeliveryIsValid(t *testing.T) {
	t.Parallel()
	inBothVersions(t, func(t *testing.T, version soap.Version) {
		c, consumer := validating(t, serve(t), version)
		pullPoint := c.PullPoint("t:a//.")
		s := c.Subscribe(consumer.URL, "t:a//.", Until("PT1H"))
		c.Subscribe(consumer.URL, "t:raw", Policy("<wsnt:UseRaw/>"))
		Ask[*soap.SubscribeResponse](c, c.Broker(), strings.Replace(Subscribe(consumer.URL, ""), "</wsa:Address>",
			"</wsa:Address><wsa:ReferenceParameters><t:Slot>5</t:Slot></wsa:ReferenceParameters>", 1))
		c.Pull(pullPoint)
		c.Publish("t:a/b", "1", "2")
		c.Publish("", "no topic")
		// The schemas must know the Body's element, even that of a raw delivery.
		c.Accepted(c.Broker(), Element("wsnt:Notify", Message("t:raw", "<wsnt:GetMessages/>")))
		consumer.Await(6)
		waittest.For(t, "the raw delivery", func() bool {
			return slices.ContainsFunc(consumer.Deliveries(), func(d Delivery) bool { return d.Messages == nil })
		})
		c.Pull(pullPoint, AtMost(1))
		c.Pull(pullPoint, lease("a", "PT1M"))
		Ask[*soap.GetCurrentMessageResponse](c, c.Broker(), currentMessage("t:a/b"))
		Ask[*soap.RenewResponse](c, s, Renew("PT2H"))
		Ask[*soap.RenewResponse](c, s, `<wsnt:Renew><wsnt:TerminationTime xsi:nil="true"/></wsnt:Renew>`)
		Ask[*soap.PauseSubscriptionResponse](c, s, "<wsnt:PauseSubscription/>")
		Ask[*soap.ResumeSubscriptionResponse](c, s, "<wsnt:ResumeSubscription/>")
		Ask[*soap.UnsubscribeResponse](c, s, "<wsnt:Unsubscribe/>")
		Ask[*soap.DestroyPullPointResponse](c, pullPoint, "<wsnt:DestroyPullPoint/>")
	})
}

func TestEveryFaultIsTheStandardsAndValid(t *testing.T) {
	t.Parallel()
	inBothVersions(t, func(t *testing.T, version soap.Version) {
		n := serve(t, "--max-pullpoints", "1", "--max-request", "8KiB", "--min-free-disk", "1000000TiB")
		c, _ := validating(t, n, version)
		p := c.PullPoint()
		s, broker := c.Subscribe(p, ""), c.Broker()
		filter := func(content string) string { return Subscribe(p, "", Element("wsnt:Filter", content)) }

		Equal(t, "unknown filters", c.Refused(broker, filter("<t:Query/>"), wsn.InvalidFilter, "Query").Names, wsn.Name{Space: "urn:t", Local: "Query"})
		c.Refused(broker, filter(`<wsnt:TopicExpression Dialect="urn:x">t:a</wsnt:TopicExpression>`), wsn.TopicExpressionDialectUnknown, "urn:x")
		c.Refused(broker, filter(Topic("wsnt:TopicExpression", "Concrete", "t:a/*")), wsn.InvalidTopicExpression, "Full dialect")
		c.Refused(broker, Subscribe(p, "", Until("-PT1S")), wsn.UnacceptableInitialTerminationTime, "future")
		c.Refused(broker, Subscribe(p, "", Until("soon &amp; <![CDATA[<b>]]>")), wsn.UnacceptableInitialTerminationTime, "soon & <b>")
		c.Refused(broker, Subscribe(p, "", Policy("<t:Fast/>")), wsn.UnrecognizedPolicyRequest, "Fast")
		c.Refused(broker, Subscribe(p, "", Policy("<wsnt:UseRaw/>")), wsn.UnsupportedPolicyRequest, "raw")
		c.Refused(broker, Subscribe("mailto:a@example.invalid", ""), wsn.SubscribeCreationFailed, "not an http")
		c.Refused(broker, Subscribe("http://www.w3.org/2005/08/addressing/anonymous", ""), wsn.SubscribeCreationFailed, "no place")
		c.Refused(broker, currentMessage("t:a"), wsn.NoCurrentMessageOnTopic, "")
		c.Refused(broker, currentMessage("t:a|t:b"), wsn.MultipleTopicsSpecified, "")
		c.Refused(broker, "<wsnt:CreatePullPoint/>", wsn.UnableToCreatePullPoint, "limit")
		c.Refused(s, Renew("-P1D"), wsn.UnacceptableTerminationTime, "")
		c.Refused(s+"0", Renew("P1D"), wsn.ResourceUnknown, "")
		c.Refused(p, Element("wsnt:GetMessages", AtMost(-1)), wsn.UnableToGetMessages, "-1")
		c.Refused(broker, "<t:Unknown/>", "", "unknown operation")
		c.Refused(broker, "<open>", "", "bad XML")
		c.Refused(broker, Notify("t:a", "1"), "", "disk")
		c.Refused(broker, Notify("t:a", strings.Repeat("x", 9000)), "", "8KiB")
		c.With("<wsa:To>urn:a</wsa:To><wsa:To>urn:b</wsa:To>").Refused(broker, "<wsnt:CreatePullPoint/>", wsn.InvalidAddressingHeader, "repeated")
		mandatory := c.With(`<t:Secret s:mustUnderstand="1"/>`).Refused(s, "<wsnt:Unsubscribe/>", "", "Secret")
		mismatch := c.PostDoc(broker, `<Envelope xmlns="urn:soap:9"/>`).Fault()
		if mandatory.Code != wsn.MustUnderstand || mismatch.Code != wsn.VersionMismatch {
			t.Errorf("got %s and %s", mandatory.Code, mismatch.Code)
		}
		Ask[*soap.RenewResponse](c, s, Renew("P1D")) // the refused Unsubscribe had no effect

		want := map[soap.Version]int{soap.V11: 500, soap.V12: 400}[version]
		if got := c.Post(broker, "<t:Unknown/>").Status; got != want {
			t.Errorf("a sender's fault has the status %d, want %d", got, want)
		}
	})
}
