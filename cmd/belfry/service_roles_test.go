package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
)

func TestTheBrokerIsASOAPIntermediary(t *testing.T) {
	t.Parallel()
	n, s := serve(t), openVendor(t, "a")
	n.advertise("shop", s.url())
	const next11, next12 = `s:actor="http://schemas.xmlsoap.org/soap/actor/next"`, `s:role="http://www.w3.org/2003/05/soap-envelope/role/next"`
	v12 := n.Client
	v12.Version = soap.V12
	left := func(c Client, header string) []string {
		before := len(s.seen())
		c.With(header).Post(n.service("shop"), "<t:Get/>")
		return XPath(t, []byte(s.await(before + 1)[before].doc), "/*/*[1]/*")
	}
	Equal(t, "what is relayed", left(n.Client, `<t:A `+next11+`>a</t:A><t:B s:actor="urn:other" s:mustUnderstand="1">b</t:B>`+
		`<t:C s:actor="urn:belfry:1:broker">c</t:C><t:D s:mustUnderstand="1">d</t:D><belfry:Path s:mustUnderstand="1"/>`), "b", "d")
	Equal(t, "what is relayed in 1.2", left(v12, `<t:A `+next12+`>a</t:A><t:B `+next12+` s:relay="true">b</t:B>`), "b")
	for c, header := range map[*Client]string{&n.Client: `<t:A s:mustUnderstand="1" ` + next11 + `/>`, &v12: `<t:A s:mustUnderstand="true" s:role="urn:belfry:1:archive"/>`} {
		if f := c.With(header).Post(n.service("shop"), "<t:Get/>").Fault(); f == nil || f.Code != wsn.MustUnderstand || !strings.Contains(f.Reason, "{urn:t}A") {
			t.Errorf("%s got %v", header, f)
		}
	}
	Equal(t, "the calls", []int{len(s.seen())}, 2)
}

func TestACallFollowsItsPath(t *testing.T) {
	t.Parallel()
	n, s, watcher := serve(t), openVendor(t, "a"), openVendor(t, "watcher")
	stamper := func(name string) *vendor {
		stamper := openVendor(t, name)
		stamper.behave(func(w http.ResponseWriter, v visit) bool {
			if v.text == "forbidden" {
				respond(w, http.StatusInternalServerError, "", soldOut)
			} else {
				fmt.Fprint(w, strings.Replace(v.doc, "</t:Get>", "+"+name+"</t:Get>", 1))
			}
			return true
		})
		return stamper
	}
	watcher.behave(func(w http.ResponseWriter, _ visit) bool { w.WriteHeader(http.StatusAccepted); return true })
	n.advertise("second", stamper("2").url())
	n.advertise("shop", s.url(), `"terms": {"via": ["second", "`+watcher.url()+`", "archive"]}`)
	subscriber := n.PullPoint("belfry:services/shop/archive")
	via := func(hops ...string) Client {
		return n.With(Element("belfry:Path", "<belfry:Via>"+strings.Join(hops, "</belfry:Via><belfry:Via>")+"</belfry:Via>"))
	}
	first := stamper("1").url()
	Equal(t, "the answer", []string{answerIn(t, via(first).Post(n.service("shop"), "<t:Get>x</t:Get>"))}, "a:x+1+2")
	watcher.expect("x+1+2")
	answers(n.Client, n.service("shop"), "<t:Get>forbidden</t:Get>", http.StatusInternalServerError, "sold out")
	faults(via("http://"+freeAddress(t)), n.service("shop"), "<t:Get/>", wsn.NoLiveInstance, false, "the intermediary http")
	faults(via(strings.Fields(strings.Repeat("compress ", 5))...), n.service("shop"), "<t:Get/>", wsn.HopLimitExceeded, false, "limit of 8")
	s.expect("x+1+2")
	n.advertise("loop", n.service("loop"))
	faults(n.Client, n.service("loop"), "<t:Get/>", wsn.HopLimitExceeded, false, "in a loop")

	n.crash()
	archived := n.Pull(subscriber)
	Equal(t, "what is archived", append(XPath(t, archived[0].Payload.XML, "/*[local-name()='Request']//t:Get"), XPath(t, archived[1].Payload.XML, "/*[local-name()='Reply']//t:Answer")...), "x+1+2", "a:x+1+2")
	Equal(t, "their call", XPath(t, archived[0].Payload.XML, "/*/@call"), XPath(t, archived[1].Payload.XML, "/*/@call")...)
	contains(t, "the archive", n.run("", "pullpoint", "messages", "archive:shop", "--json").succeeds(), "a:x+1+2")
}

func TestTheCompressRoleSparesTheLinkAndIsUnknownToTheService(t *testing.T) {
	t.Parallel()
	w, s := startWAN(t, "east west", "--placement", "isolated", "--election-timeout", "3s"), openVendor(t, "a")
	east := w.nodes[0]
	w.nodes[1].advertise("shop", s.url())
	text := strings.Repeat("the same again ", 100_000)
	crossing := func(c Client) int {
		before := w.bytes("east", "west")
		reply := c.Post(east.service("shop"), Element("t:Get", text))
		if reply.HTTP.Get("Content-Encoding") == "gzip" {
			reply.Doc = must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(reply.Doc)))))
		}
		if answerIn(t, reply) != "a:"+text {
			t.Error("the answer has changed")
		}
		return w.bytes("east", "west") - before
	}
	plain, packed := crossing(east.Client), crossing(east.sending("Accept-Encoding", "gzip").With(`<belfry:Compress s:actor="urn:belfry:1:compress" s:mustUnderstand="1"/>`))
	if plain < 2*len(text) || packed > len(text)/4 {
		t.Errorf("%d bytes have crossed, and %d compressed", plain, packed)
	}
}
