package main

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// form is a way to save or send a document: its bytes, and its HTTP headers.
type form func(doc string) (body string, headers []string)

func replacing(pairs ...string) form {
	return func(doc string) (string, []string) {
		return strings.NewReplacer(pairs...).Replace(doc), []string{soap11Type}
	}
}

func matching(pattern, with string) form {
	return func(doc string) (string, []string) {
		return regexp.MustCompile(pattern).ReplaceAllString(doc, with), []string{soap11Type}
	}
}

func encoded(e encoding.Encoding, declared, contentType string) form {
	return func(doc string) (string, []string) {
		return must(e.NewEncoder().String(`<?xml version="1.0" encoding="` + declared + `"?>` + "\r\n" + doc)), []string{contentType}
	}
}

func compressed[W io.WriteCloser](name string, newWriter func(io.Writer) W) form {
	return func(doc string) (string, []string) {
		var packed bytes.Buffer
		w := newWriter(&packed)
		must(io.WriteString(w, doc))
		w.Close()
		return packed.String(), []string{soap11Type, "Content-Encoding: " + name}
	}
}

func withHeaders(headers ...string) form {
	return func(doc string) (string, []string) { return doc, headers }
}

const wsa2004 = "http://schemas.xmlsoap.org/ws/2004/08/addressing"

// standardForms are allowed by the standards, and so even by --strict.
var standardForms = map[string]form{
	"CRLF":            matching(`>(</?(wsnt|s|wsa):)`, ">\r\n\t$1"),
	"CR":              matching(`>(</?(wsnt|s|wsa):)`, ">\r$1"),
	"padded values":   matching(`(<(wsa:Address|wsnt:Topic|wsnt:MessageContent|wsnt:Init)[^>]*>)([^<]*)`, "$1\n  $3\n"),
	"comments":        matching(`(</(wsnt|s|wsa):)`, "<!-- c -->$1"),
	"CDATA":           matching(`>(t:café[^<]*|PT1H)<`, "><![CDATA[$1]]><"),
	"references":      replacing("t:café", "t:caf&#233;"),
	"single quotes":   replacing(`"`, "'", "'", `"`),
	"other prefixes":  replacing("<s:", "<SOAP-ENV:", "</s:", "</SOAP-ENV:", "xmlns:s=", "xmlns:SOAP-ENV=", "wsnt", "b", "wsa", "ns3", "t:café", "x:café", " Dialect", ` xmlns:x="urn:t" Dialect`),
	"default prefix":  replacing("xmlns:wsnt", "xmlns", "wsnt:", ""),
	"byte order mark": matching(`^`, "\uFEFF"),
	"UTF-16LE":        encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "UTF-16", "text/xml; charset=utf-16"),
	"UTF-16BE":        encoded(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "UTF-16BE", "text/xml"),
	"Latin-1":         encoded(charmap.ISO8859_1, "ISO-8859-1", "text/xml"),
	"Windows-1252":    encoded(charmap.Windows1252, "windows-1252", `TEXT/XML;Charset="windows-1252"`),
	"gzip":            compressed("gzip", gzip.NewWriter),
	"deflate":         compressed("deflate", zlib.NewWriter),
	"MTOM": func(doc string) (string, []string) {
		return "--b\r\nContent-Type: application/xop+xml\r\n\r\n" + doc + "\r\n--b--\r\n", []string{"multipart/related; boundary=b"}
	},
}

var toleratedForms = map[string]form{
	"lines before the declaration": matching(`^`, "\r\n <?xml version='1.0'?>"),
	"a NUL at the end":             matching(`$`, "\x00"),
	"Latin-1 called UTF-8":         encoded(charmap.ISO8859_1, "ISO-8859-1", soap11Type),
	"another Content-Type":         withHeaders("application/x-www-form-urlencoded"),
	"the other version's":          withHeaders(soap12Type),
	"a wrong action":               withHeaders(soap11Type, `SOAPAction: "urn:wrong"`),
	"two actions": func(doc string) (string, []string) {
		return strings.Replace(doc, "<s:Header>", "<s:Header><wsa:Action>urn:a</wsa:Action>", 1), []string{soap11Type, "SOAPAction: urn:b"}
	},
	"addressing without an action": replacing("<s:Header>", "<s:Header><wsa:To>urn:a</wsa:To>"),
	"a header said twice":          replacing("<s:Header>", "<s:Header><wsa:To>urn:a</wsa:To><wsa:To>urn:a</wsa:To>"),
	"the Header last":              matching(`(?s)(<s:Header>.*</s:Header>)(.*</s:Body>)`, "$2$1"),
	"WS-Addressing 2004":           replacing("http://www.w3.org/2005/08/addressing", wsa2004, "<s:Header>", `<s:Header><wsa:To s:mustUnderstand="1">urn:a</wsa:To>`),
	"a Security header": replacing("<s:Header>",
		`<s:Header><Security s:mustUnderstand="1" xmlns="http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd"/>`),
	"undeclared prefixes":  matching(` xmlns:(wsnt|wsa)="[^"]*"`, ""),
	"no Dialect":           matching(` Dialect="[^"]*"`, ""),
	"a misspelt Dialect":   replacing("t-1/TopicExpression", "t1/TopicExpression", "http://www.w3.org/TR", "https://www.w3.org/TR"),
	"a path called Simple": matching(`/(Full|Concrete)"`, `/Simple"`),
	"children out of order": matching(
		`(<wsnt:(?:ConsumerReference|Topic )\S.*</wsnt:(?:ConsumerReference|Topic)>)(.*)(</wsnt:(?:Subscribe|NotificationMessage)>)`, "$2$1$3"),
	"unqualified children": replacing("wsnt:Filter", "Filter", "wsnt:Message>", "Message>"),
}

const xpathDialect = `Dialect="http://www.w3.org/TR/1999/REC-xpath-19991116"`

func content(expression string) string {
	return Element("wsnt:MessageContent "+xpathDialect, expression)
}

func filter(expressions ...string) string { return Element("wsnt:Filter", expressions...) }

func TestEveryFormOfARequestGivesTheSameResult(t *testing.T) {
	t.Parallel()
	lenient, strict := serve(t), serve(t, "--strict")
	try := func(n *node, name string, f form, accepted bool) {
		pullPoint := n.PullPoint()
		var docs []string
		for _, body := range []string{
			Subscribe(pullPoint, "", filter(Topic("wsnt:TopicExpression", "Full", "t:café/crème"), content("contains(., 'ü')")), Until("PT1H")),
			Notify("t:café/crème", "Müller &amp; Söhne"), Notify("t:café/crème", "Miller"), Notify("t:café/noir", "Müller"),
		} {
			doc, headers := f(n.Envelope(body))
			reply := n.send(strings.NewReader(doc), headers...)
			if docs = append(docs, doc); (reply.Status < 300) != accepted {
				t.Errorf("%s, where strict is %v: got %d %v", name, n == strict, reply.Status, reply.Fault())
				return
			}
		}
		if got := n.Pull(pullPoint); accepted && (len(got) != 1 || got[0].Topic != "{urn:t}café/crème" || Texts(got)[0] != "Müller &amp; Söhne") {
			t.Errorf("%s: %q gave %+v", name, docs[:2], got)
		}
	}
	for name, f := range standardForms {
		try(lenient, name, f, true)
		try(strict, name, f, true)
	}
	for name, f := range toleratedForms {
		try(lenient, name, f, true)
		try(strict, name, f, false)
	}
	try(lenient, "UTF-8 called Latin-1", encoded(encoding.Nop, "UTF-8", "text/xml; charset=ISO-8859-1"), true)
}

func TestOldAndOddHTTP(t *testing.T) {
	t.Parallel()
	n := serve(t, "--max-request", "1MiB")
	doc := n.Envelope("<wsnt:CreatePullPoint/>")
	for _, path := range []string{"/wsn/CreatePullPoint", "//wsn/CreatePullPoint/", "/wsn/CreatePullPoint?wsdl"} {
		contains(t, path, answer(t, n.dial(fmt.Sprintf("POST %s HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s", path, len(doc), doc))), "200 OK", n.URL+"/wsn/pullpoints/")
	}
	bomb, headers := standardForms["gzip"](n.Envelope(Notify("t:a", strings.Repeat("x", 2<<20))))
	for want, reply := range map[int]Reply{
		http.StatusRequestEntityTooLarge: n.send(strings.NewReader(bomb), headers...),
		http.StatusBadRequest:            n.send(strings.NewReader(bomb[:100]), headers...),
		http.StatusUnsupportedMediaType:  n.send(strings.NewReader(doc), soap11Type, "Content-Encoding: br"),
	} {
		if reply.Status != want || reply.Fault() == nil {
			t.Errorf("got %d %s, want %d", reply.Status, reply.Doc, want)
		}
	}
}

func TestWhatMayBeAMisspeltFilterIsNeverIgnored(t *testing.T) {
	t.Parallel()
	n := serve(t)
	pullPoint := n.PullPoint()
	n.Refused(n.Broker(), Subscribe(pullPoint, "", Element("wsnt:Filters", content("false()"))), wsn.SubscribeCreationFailed, "Filters does not belong")
	n.Refused(n.Broker(), Subscribe(pullPoint, "", Topic("wsnt:TopicExpression", "Simple", "t:a")), wsn.SubscribeCreationFailed, "does not belong")
	n.Refused(n.Broker(), Subscribe(pullPoint, "", filter("t:a")), wsn.InvalidFilter, "bare text")
	n.Refused(n.Broker(), strings.ReplaceAll(Notify("t:a", "1"), "wsnt:Topic", "wsnt:TopicExpression"), "", "does not belong")
	n.Refused(n.Broker(), Subscribe(pullPoint, "", filter(content("true()<t:and/>"))), wsn.InvalidMessageContentExpression, "element inside")
	n.Subscribe(pullPoint, "", Element("wsn-br:Filter", content(". = 2")), Policy("<wsnt:UseRaw>false</wsnt:UseRaw>"), "<t:Extension/>")
	n.Accepted(n.Broker(), strings.ReplaceAll(Notify("t:a", "1", "2"), "wsnt:NotificationMessage", "wsn-br:NotificationMessage"))
	Equal(t, "in the wrong namespace", n.Drain(pullPoint), "2")
	unprefixed := n.PullPoint()
	n.Subscribe(unprefixed, "", "<Filter><TopicExpression>t:b</TopicExpression></Filter>")
	n.Publish("t:a", "3")
	n.Publish("t:b", "4")
	Equal(t, "in none", n.Drain(unprefixed), "4")
}

// TestTheHabitsOfCXFsClient sends what that client does: no Dialect, no
// addressing, accidental default namespaces, and references full of metadata.
func TestTheHabitsOfCXFsClient(t *testing.T) {
	t.Parallel()
	n, consumer := serve(t, "--renew-grace", "1h"), NewConsumer(t, nil)
	const wsa = `xmlns="http://www.w3.org/2005/08/addressing"`
	reference := func(name, address string) string {
		return Element(name+" "+wsa, Element("Address", address), "<ReferenceParameters/>",
			`<Metadata><import xmlns="http://schemas.xmlsoap.org/wsdl/" location="file:/wsn.wsdl"/></Metadata>`)
	}
	subscribe := func(consumer, topic, more string) string {
		return Ask[*soap.SubscribeResponse](n.Client, n.Broker(), Element("wsnt:Subscribe", reference("wsnt:ConsumerReference", consumer),
			filter(Element(`TopicExpression xmlns="http://docs.oasis-open.org/wsn/b-2"`, topic), content("/order[id > 1]")), more)).Subscription.Address
	}
	notify := func(topic, id string) {
		n.Accepted(n.Broker(), Element("wsnt:Notify", Element("wsnt:NotificationMessage", Element("wsnt:Topic "+wsa, topic),
			reference("wsnt:ProducerReference", "http://publisher.invalid/"), Element("wsnt:Message", "<order><id>"+id+"</id></order>"))))
	}
	queue := func() string {
		return Ask[*soap.CreatePullPointResponse](n.Client, n.URL+"/wsn/CreatePullPoint", `<wsnt:CreatePullPoint wsnt:pullPointQueueName="q"/>`).PullPoint.Address
	}
	subscribe(queue(), "my:topic", "")
	notify("my:topic", "2")
	notify("your:topic", "3")
	pulled := n.Post(queue(), Element("wsnt:GetMessages", AtMost(10))).Doc
	Equal(t, "pulled", XPath(t, pulled, "//wsnt:Topic | //wsnt:ProducerReference/wsa:Address | //order/id"), "my:topic", "http://publisher.invalid/", "2")

	s := subscribe(consumer.URL, "myTopic", Until("PT02S"))
	Ask[*soap.RenewResponse](n.Client, s, Renew("PT0.05S"))
	waittest.For(t, "it to expire", func() bool { return n.Post(s, "<wsnt:ResumeSubscription/>").Fault() != nil })
	notify("myTopic", "4")
	n.crash()
	Ask[*soap.RenewResponse](n.Client, s, Renew("PT1H"))
	notify("myTopic", "1")
	notify("myTopic", "5")
	consumer.Expect("<order><id>5</id></order>")
	Equal(t, "the topic", XPath(t, consumer.Deliveries()[0].Doc, "//wsnt:Topic | //order/namespace::*[not(name())]"), "myTopic")

	n.set(`{"renew-grace": "100ms"}`)
	Ask[*soap.RenewResponse](n.Client, s, Renew("PT0.05S"))
	n.awaitMetric("subscriptions", 1)
	n.Refused(s, Renew("PT1H"), wsn.ResourceUnknown, "")
}
