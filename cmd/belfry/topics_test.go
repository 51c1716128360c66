package main

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
)

func xpathTopic(expression string) string {
	return Element("wsnt:TopicExpression "+xpathDialect, expression)
}

func full(expression string) string { return filter(Topic("wsnt:TopicExpression", "Full", expression)) }

func concreteSet(expression string) string {
	return filter(Element(`wsnt:TopicExpression Dialect="http://www.onvif.org/ver10/tev/topicExpression/ConcreteSet"`, expression))
}

func namespace(attrs, topics string) string {
	return `<TopicNamespace xmlns="http://docs.oasis-open.org/wsn/t-1" xmlns:t="urn:t" xmlns:x="urn:x" ` + attrs + ">" + topics + "</TopicNamespace>"
}

var (
	shop = namespace(`targetNamespace="urn:t" name="Shop" final="true"`, `
  <documentation>Topics of the <b>shop</b>.</documentation>
  <Topic name="orders" final="1">
    <Topic name="created" messageTypes="t:order t:rush">
      <MessagePattern `+xpathDialect+`>@id</MessagePattern>
    </Topic>
    <Topic name="paid"/>
  </Topic>
  <Topic name="stock"/>`)
	extension = namespace(`targetNamespace="urn:x"`, `<Topic name="cold" parent="t:stock" final="true"><Topic name="fridge"/></Topic>`)
)

// publishEach publishes each topic's own name on it, with x for urn:x.
func (n *node) publishEach(topics string) {
	n.T.Helper()
	for topic := range strings.FieldsSeq(topics) {
		n.Accepted(n.Broker(), inX(Notify(topic, topic)))
	}
}

func inX(body string) string { return strings.Replace(body, ">", ` xmlns:x="urn:x">`, 1) }

func TestTopicNamespacesForbidWhatTheyCloseOff(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	write(t, filepath.Join(folder, "shop.XML"), must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(shop)))
	write(t, filepath.Join(folder, "notes.txt"), "not XML")
	n := serve(t, "--topic-namespaces", folder)
	if status, reply := n.request(http.MethodPost, "/api/v1/topic-namespaces", extension); status != http.StatusOK {
		t.Fatal(reply)
	}
	n.crash() // without the flag
	c, _ := validating(t, n, soap.V11)
	pullPoint := n.PullPoint()
	n.publishEach("t:orders t:orders/paid/late t:stock/new t:stock/x:cold/fridge x:free adhoc")
	for topic, cause := range map[string]string{
		"t:refunds": "namespace urn:t is final", "t:orders/lost": "orders is final", "t:orders/lost/below": "orders is final",
		"t:orders/x:any": "orders is final", "x:cold": "only through {urn:t}stock", "t:stock/x:cold/freezer": "cold is final", "x:free/t:new": "is final",
	} {
		for _, body := range []string{Notify(topic, "1"), Subscribe(pullPoint, "t:stock|"+topic+"//."), currentMessage(topic), register("", topic)} {
			n.Refused(n.Broker(), inX(body), wsn.TopicNotSupported, cause)
		}
	}
	c.Refused(c.Broker(), Notify("t:refunds", "1"), wsn.TopicNotSupported, "")
	n.Subscribe(pullPoint, "t:orders/created|t:stock/not/yet|t:orders/*/never")

	created := func(payload string) string {
		return Element("wsnt:Notify", Message("t:stock", "<t:any/>"), Message("t:orders/created", payload))
	}
	n.Refused(n.Broker(), created(`<order id="1"/>`), "", "takes [{urn:t}order {urn:t}rush], and not order")
	n.Refused(n.Broker(), created(`<t:order/>`), "", "MessagePattern")
	n.Accepted(n.Broker(), created(`<rush xmlns="urn:t" id="1"/>`))
	Equal(t, "delivered", n.Drain(pullPoint), `<rush xmlns="urn:t" id="1"/>`)

	n.request(http.MethodDelete, "/api/v1/topic-namespaces?uri=urn:t", "")
	n.Publish("t:refunds", "1")
	if left := api[page[struct{ URI, Document string }]](n, "/topic-namespaces").Items; len(left) != 1 || left[0].Document != extension {
		t.Errorf("left: %+v", left)
	}
}

func TestBadTopicNamespacesAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	n := serve(t, "--topic-namespaces", write(t, filepath.Join(t.TempDir(), "shop.xml"), shop))
	x := func(topics string) string { return namespace(`targetNamespace="urn:x"`, topics) }
	for doc, cause := range map[string]string{
		"<TopicNamespace/>":                                             "the root element is TopicNamespace",
		x("\n<Topic>"):                                                  "line 2",
		namespace("", ""):                                               "no targetNamespace",
		x(`<Topic name="1st"/>`):                                        "must be an XML name",
		x(`<topic name="a"/>`):                                          "does not belong",
		x(`<Topic name="a" Final="true"/>`):                             `\"Final\" is none of name, final`,
		x(`<Topic name="a" final="yes"/>`):                              "neither true nor false",
		x(`<Topic name="a" parent="q:b"/>`):                             "not declared",
		x(`<Topic name="a" parent="t:b"/>`):                             "urn:t is final",
		x(`<Topic name="a" parent="t:orders"/>`):                        "orders is final",
		x(`<Topic name="a" parent="x:a"/>`):                             "own namespace",
		x(`<Topic name="a" parent="x:a/t:stock"/>`):                     "only through",
		x(`<Topic name="a" messageTypes="q:b"/>`):                       "declared prefix",
		x(`<Topic name="a"><Topic name="b"/><Topic name="b"/></Topic>`): `a/b\": it is declared twice`,
		x(`<Topic name="a"><Topic name="b" parent="t:stock"/></Topic>`): "only a root",
		x(`<Topic name="a"><MessagePattern Dialect="urn:q"/></Topic>`):  "not supported",
		x(`<Topic name="a"><MessagePattern ` + xpathDialect + `>[</MessagePattern></Topic>`): "character 1",
	} {
		if status, reply := n.request(http.MethodPost, "/api/v1/topic-namespaces", doc); status != http.StatusBadRequest || !strings.Contains(reply, cause) {
			t.Errorf("%s: %d %s, want %q", doc, status, reply, cause)
		}
	}
	launch(t, "", "serve", "--listen", "127.0.0.1:0", "--topic-namespaces", write(t, filepath.Join(t.TempDir(), "bad.xml"), "<a>")).fails("bad.xml: bad XML")
	launch(t, "", "serve", "--listen", "127.0.0.1:0", "--topic-namespaces", t.TempDir()).fails("has no topic namespace")
}

func property(name string) string { return Element("wsrf-rp:GetResourceProperty", name) }

func TestTheTopicSetGrowsUnlessItIsFixed(t *testing.T) {
	t.Parallel()
	n := serve(t, "--topic-namespaces", write(t, filepath.Join(t.TempDir(), "shop.xml"), shop))
	c, _ := validating(t, n, soap.V12)
	n.publishEach("t:stock/a/x:b adhoc")
	const members = "//wstop:TopicSet//*[@wstop:topic = 'true']"
	set := c.Post(c.Broker(), property("wstop:TopicSet")).Doc
	Equal(t, "the open set", XPath(t, set, "concat(count("+members+"), count(//t:orders/paid), count(//t:stock/a[not(@*)]/x:b))"), "511")
	Equal(t, "its topics", c.Select(c.Broker(), property("wsnt:TopicExpression"), "//wsnt:TopicExpression"),
		"adhoc", "tns:orders", "tns:orders/created", "tns:orders/paid", "tns:stock", "tns:stock/a/tns2:b")
	Equal(t, "fixed", c.Select(c.Broker(), property("wsnt:FixedTopicSet"), "//wsnt:FixedTopicSet"), "false")

	n.crash("--fixed-topic-set")
	pullPoint := n.PullPoint("t://*")
	n.Subscribe(pullPoint, "", filter(xpathTopic("t:orders/*")))
	Equal(t, "fixed", c.Select(c.Broker(), property("wsnt:FixedTopicSet"), "//wsnt:FixedTopicSet"), "true")
	Equal(t, "the fixed set", api[page[string]](n, "/topics").Items, "{urn:t}orders", "{urn:t}orders/created", "{urn:t}orders/paid", "{urn:t}stock")
	for _, body := range []string{
		Notify("t:stock/a", "1"), Notify("adhoc", "1"), Subscribe(pullPoint, "t:stock/*"), Subscribe(pullPoint, "adhoc"),
		Subscribe(pullPoint, "", filter(xpathTopic("t:stock/*"))),
	} {
		n.Refused(n.Broker(), body, wsn.TopicNotSupported, "fixed")
	}
	n.publishEach("t:stock")
	Equal(t, "delivered", n.Drain(pullPoint), "t:stock")
}

const subtopics = "<wsnt:SubscriptionPolicy><belfry:IncludeSubtopics/></wsnt:SubscriptionPolicy>"

func TestTheXPathAndConcreteSetDialects(t *testing.T) {
	t.Parallel()
	n := serve(t, "--topic-namespaces", write(t, filepath.Join(t.TempDir(), "shop.xml"), shop))
	check := n.subscribeEach(map[string]string{
		filter(xpathTopic("t:stock/*")):                          "t:stock/a t:stock/b",
		filter(xpathTopic("t:stock/*[not(self::b)]")):            "t:stock/a",
		filter(xpathTopic("/wstop:TopicSet/*[paid]")):            "t:orders",
		filter(xpathTopic("//*[contains(name(), 'c')]")):         "t:stock t:stock/b/x:c adhoc",
		filter(xpathTopic("t:stock/b | t:stock/@*")) + subtopics: "t:stock/b t:stock/b/x:c",
		concreteSet("t:stock/b//.|t:orders | adhoc"):             "t:stock/b t:stock/b/x:c t:orders adhoc",
	})
	n.publishEach("t:stock t:stock/a t:stock/b t:stock/b/x:c t:orders adhoc")
	n.Publish("", "none")
	check()

	pullPoint := n.PullPoint()
	n.Subscribe(pullPoint, "", filter(xpathTopic("t:stock/*")))
	n.Publish("t:stock/a", "1")
	Equal(t, "its spelling", n.Select(pullPoint, "<wsnt:GetMessages/>", "//wsnt:Topic[contains(@Dialect, 'xpath')]"), "t:stock/a")
	for _, illegal := range []string{"t:a/*", "t:a//b", "t:a//./b"} {
		n.Refused(n.Broker(), Subscribe(pullPoint, "", concreteSet(illegal)), wsn.InvalidTopicExpression, "Full dialect")
	}
}

func TestIllegalTopicExpressions(t *testing.T) {
	t.Parallel()
	n := serve(t)
	pullPoint := n.PullPoint()
	for _, text := range []string{"/t:a", "t:a/", "t:a//", "//.", "//t:a", "t:a/t:*", "t:a/b*", "t:a/..", "t:a/1b", "t:a /b", "q:a"} {
		n.Refused(n.Broker(), Subscribe(pullPoint, text), wsn.InvalidTopicExpression, "character")
	}
}

func TestATopicCanIncludeItsSubtopics(t *testing.T) {
	t.Parallel()
	n := serve(t)
	never := Policy("<belfry:IncludeSubtopics>false</belfry:IncludeSubtopics>")
	before := n.subscribeEach(map[string]string{full("t:a"): "t:a", full("t:a|t:b/*") + subtopics: "t:a t:a/b/c t:b/c/d"})
	n.crash("--include-subtopics")
	after := n.subscribeEach(map[string]string{full("t:a"): "t:a t:a/b/c", full("t:a") + never: "t:a"})
	n.publishEach("t:a t:a/b/c t:b t:b/c/d")
	before()
	after()
}

func TestAnAggregateIsSubscribedToAsOneTopic(t *testing.T) {
	t.Parallel()
	n := serve(t, "--aggregate", "alarms={urn:t}fire//.|{urn:x}gas|flood", "--aggregate", "{urn:t?a=b}odd=a", "--aggregate", "{urn:t}all=alarms|news|{urn:t}all")
	check := n.subscribeEach(map[string]string{
		full("alarms"):             "t:fire/hall x:gas flood flood/cellar",
		full("alarms|flood"):       "t:fire/hall x:gas flood flood/cellar",
		full("t:all"):              "t:fire/hall x:gas flood news flood/cellar",
		full("alarms") + subtopics: "t:fire/hall x:gas x:gas/main flood flood/cellar",
		full("t:*"):                "",
		filter(Topic("wsnt:TopicExpression", "Simple", "alarms"), Topic("wsnt:TopicExpression", "Full", "t://*")): "t:fire/hall",
	})
	n.crash()
	n.publishEach("t:fire/hall x:gas x:gas/main flood news")
	n.patch("/aggregates", `{"alarms": "flood/*"}`)
	n.publishEach("t:fire/roof flood/cellar")
	check()
	Equal(t, "listed", []string{api[map[string]string](n, "/aggregates")["{urn:t?a=b}odd"]}, "a")
	for body, cause := range map[string]string{`{"a/*": "b"}`: "must be one topic", `{"a": "t:b"}`: "character 1"} {
		if status, reply := n.request(http.MethodPatch, "/api/v1/aggregates", body); status != http.StatusBadRequest || !strings.Contains(reply, cause) {
			t.Errorf("%s: %d %s", body, status, reply)
		}
	}
}
