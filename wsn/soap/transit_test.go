package soap_test

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

const (
	opening   = `<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/" xmlns:a="http://www.w3.org/2005/08/addressing">`
	closing   = "<e:Body><x>é</x></e:Body></e:Envelope>"
	forBroker = `<y e:actor="urn:belfry:1:broker"/>`
	newTo     = `<wsa:To xmlns:wsa="http://www.w3.org/2005/08/addressing">new</wsa:To>`
	signature = `<Security xmlns="http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd"><Signature/></Security>`
	related   = `multipart/related; boundary=b; start="<root>"`
)

func headed(blocks string) string { return opening + "<e:Header>" + blocks + "</e:Header>" + closing }

func packaged(head, envelope string) string {
	return "--b\r\nContent-ID: <a>\r\n\r\n\x00x--b\r\n--b\r\nContent-ID: <root>\r\n" + head + "\r\n\r\n" + envelope + "\r\n--b--\r\n"
}

var transits = []struct{ contentType, doc, wantType, want string }{
	{"text/xml", opening + closing, "text/xml", headed(newTo)},
	{"", opening + "<e:Header/>" + closing, "text/xml; charset=utf-8", headed(newTo)},
	{"text/xml", headed(forBroker + " <z/> <a:To>old</a:To>"), "text/xml", headed("<z/> " + newTo)},
	{"text/xml", headed(signature + "<a:To>old</a:To>" + forBroker), "text/xml", headed(signature + "<a:To>old</a:To>")},
	{"text/xml", "<!-- all stays -->" + headed(signature+"<a:To>old</a:To>"), "text/xml", "<!-- all stays -->" + headed(signature+"<a:To>old</a:To>")},
	{`text/xml; charset="ISO-8859-1"; a=b`, `<?xml version="1.0" encoding="ISO-8859-1"?>` + strings.Replace(headed(forBroker), "é", "\xe9", 1), "text/xml; charset=utf-8; a=b", headed(newTo)},
	{related, packaged("Content-Type: text/xml; charset=latin1", strings.Replace(headed(""), "é", "\xe9", 1)), related, packaged("Content-Type: text/xml; charset=utf-8", headed(newTo))},
	{`text/xml;action="a?charset=b;c";Charset=""0; d`, headed(""), `text/xml;action="a?charset=b;c"; charset=utf-8; d`, headed(newTo)},
	{related, packaged("content-type: text/xml;\r\n\tcharset=UTF-8", headed("")), related, packaged("content-type: text/xml; charset=utf-8", headed(newTo))},
	{related, packaged("X: --b", headed("<z>\r\n--b2\r\n</z>")), related, packaged("X: --b", headed("<z>\r\n--b2\r\n</z>"+newTo))},
	{related, packaged("Content-Transfer-Encoding: base64", base64.StdEncoding.EncodeToString([]byte(headed("")))), related, packaged("Content-Transfer-Encoding: binary", headed(newTo))},
}

func TestAnEditLeavesAllElseOfAMessage(t *testing.T) {
	for _, c := range transits {
		message, err := soap.ReadTransit([]byte(c.doc), c.contentType, xml.Limits{})
		if err != nil || message.Operation != (wsn.Name{Local: "x"}) {
			t.Fatalf("%q: %v, %v", c.doc, message.Operation, err)
		}
		if doc, contentType := message.Edit(soap.Block.ForBroker, soap.Header{To: "new"}); string(doc) != c.want || contentType != c.wantType {
			t.Errorf("%q:\n got %q as %s\nwant %q as %s", c.doc, doc, contentType, c.want, c.wantType)
		}
	}
}

func TestAWrongMessageInTransitIsRefused(t *testing.T) {
	for doc, want := range map[string]string{
		"<a/>":                    "not a SOAP 1.1 or 1.2 Envelope",
		opening + "</e:Envelope>": "has no Body",
		opening + "<e:Header/><e:Header/>" + closing:             "Header is repeated",
		headed(strings.Repeat("<y/>", 1025)):                     "limit of 1024 header blocks",
		headed(`<Path xmlns="urn:belfry:1"><via>a</via></Path>`): "holds only Via",
	} {
		if _, err := soap.ReadTransit([]byte(doc), "text/xml", xml.Limits{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s: got %v, want %s", doc, err, want)
		}
	}
}

// What has been edited can be read, has the same Body, and has nothing left for the broker.
func FuzzTransit(f *testing.F) {
	for _, c := range transits {
		f.Add([]byte(c.doc), c.contentType)
	}
	f.Fuzz(func(t *testing.T, doc []byte, contentType string) {
		before, err := soap.ReadTransit(doc, contentType, xml.Limits{})
		if err != nil || before.Attached && contentType != related {
			return
		}
		doc, contentType = before.Edit(soap.Block.ForBroker, soap.Header{To: "new", Parameters: []wsn.Element{{XML: []byte("<p/>")}}})
		after, err := soap.ReadTransit(doc, contentType, xml.NoLimits)
		if err != nil || !bytes.Equal(after.Body.XML, before.Body.XML) || after.Path != nil {
			t.Fatalf("%q as %q: %v", doc, contentType, err)
		}
	})
}
