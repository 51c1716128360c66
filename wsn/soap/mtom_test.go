package soap_test

import (
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/xml"
)

const mtomType = `Multipart/Related; type=application/xop+xml; start-info="text/xml; a=\"b;c\""; start="<root>";boundary=b`

func mtom(payload string, attachments ...string) string {
	doc := ""
	for _, part := range append(attachments, "Content-ID: <root>\r\n\r\n"+soaptest.Client{}.Envelope(soaptest.Notify("t:a", payload))) {
		doc += "--b\r\n" + part + "\r\n"
	}
	return doc + "--b--"
}

const (
	include = `<x:Include xmlns:x="http://www.w3.org/2004/08/xop/include" href="cid:a%40b"/>`
	binary  = "Content-ID: <a@b>\r\n\r\n\x00\xff<"
)

func TestAttachmentsArePutBackAsBase64(t *testing.T) {
	for _, doc := range []string{
		mtom(include, binary), strings.ReplaceAll(mtom(include, binary), "\r\n", "\n"), "a preamble\r\n" + mtom(include, binary) + "\r\n",
		mtom(include, "content-id: a@b\r\nContent-Transfer-Encoding: BASE64\r\n\r\nAP\r\n88"),
	} {
		e, err := soap.Read([]byte(doc), mtomType, soap.Limits{Strict: true})
		if err != nil {
			t.Fatalf("%q: %v", doc, err)
		}
		soaptest.Equal(t, doc, soaptest.Texts(e.Body.(*soap.Notify).Messages), "AP88")
	}
}

func TestABadPackageIsRefusedWithItsCause(t *testing.T) {
	for doc, cause := range map[string]string{
		mtom(include):              `"a%40b", named at line 2`,
		mtom("", binary):           "would be lost",
		mtom("<", binary):          "line 2",
		mtom("")[:100]:             "breaks off",
		"<a/>":                     `boundary "b"`,
		"--b\r\n\r\n<a/>\r\n--b--": "no part has",
		mtom(strings.Repeat(include, 100), binary+strings.Repeat("x", 10_000)): "named so often",
	} {
		if _, err := soap.Read([]byte(doc), mtomType, soap.Limits{}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func FuzzMTOM(f *testing.F) {
	f.Add(mtom(include, binary), mtomType)
	f.Add(mtom(""), `multipart/related;boundary="b";charset;x="\`)
	f.Fuzz(func(t *testing.T, doc, contentType string) {
		e, err := soap.Read([]byte(doc), contentType, soap.Limits{})
		if notify, ok := e.Body.(*soap.Notify); ok {
			if _, err = xml.Root(notify.Messages[0].Payload.Standalone()); err != nil {
				t.Errorf("an ill-formed payload got through: %v", err)
			}
		} else if (e.Body == nil) != (err != nil) {
			t.Errorf("got %v with %v", e.Body, err)
		}
	})
}
