package main

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

const (
	notifyAction    = "http://docs.oasis-open.org/wsn/bw-2/NotificationConsumer/Notify"
	subscribeAction = "http://docs.oasis-open.org/wsn/bw-2/NotificationProducer/SubscribeRequest"
	soap11Type      = "text/xml; charset=utf-8"
	soap12Type      = "application/soap+xml; charset=utf-8"
	onvif           = "{http://www.onvif.org/ver10/topics}"
)

// sampleHeaders has the Content-Type of each field sample, and then any further headers.
var sampleHeaders = map[string][]string{
	"n01": {soap12Type + `; action="` + notifyAction + `"`},
	"n02": {"application/soap+xml"},
	"n05": {soap11Type, `SOAPAction: ""`, "Expect: 100-continue"},
	"n07": {`multipart/related; type="application/xop+xml"; boundary="part-7f3a"; start="<root@example.invalid>"; start-info="application/soap+xml"`},
	"n08": {soap11Type, `SOAPAction: "` + notifyAction + `"`},
	"s01": {"application/soap+xml;charset=UTF-8"},
	"s02": {soap12Type + `; action="` + subscribeAction + `"`},
	"s04": {"application/soap+xml"},
	"s05": {soap12Type + `; action="` + subscribeAction + `"`, "Expect: 100-continue"},
	"s06": {soap11Type, `SOAPAction: "` + subscribeAction + `"`},
	"s08": {soap12Type, "SOAPAction: " + subscribeAction},
	"s09": {soap11Type, `SOAPAction: "` + subscribeAction + `"`},
}

func sample(name string) []byte {
	return must(os.ReadFile(must(filepath.Glob("testdata/field-samples/" + name + "-*"))[0]))
}

// send POSTs a document to the broker. The first header is the Content-Type.
func (n *node) send(doc io.Reader, headers ...string) Reply {
	n.T.Helper()
	request := must(http.NewRequestWithContext(n.T.Context(), http.MethodPost, n.Broker(), doc))
	request.Header.Set("Content-Type", headers[0])
	for _, header := range headers[1:] {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	return must(n.Do(request))
}

func (n *node) replay(name, consumer string) Reply {
	n.T.Helper()
	var doc io.Reader = bytes.NewReader(bytes.ReplaceAll(sample(name), []byte("http://127.0.0.1:0/consumer"), []byte(consumer)))
	if name == "n05" {
		doc = io.MultiReader(doc) // of no known length, and so in chunks
	}
	if sampleHeaders[name] == nil {
		return n.send(doc, soap12Type)
	}
	return n.send(doc, sampleHeaders[name]...)
}

var marker = regexp.MustCompile(`FS-N\w+`)

func markers(messages []soap.Notification) (list []string) {
	for _, m := range messages {
		list = append(list, strings.TrimPrefix(string(marker.Find(m.Payload.XML)), "FS-N"))
	}
	return list
}

func TestFieldSamples(t *testing.T) {
	t.Parallel()
	n := serve(t)
	reaches := map[string]string{
		"s01": "01A 01B 01C 02 03 04 05 06 07 08 09 10", "s02": "01A 01B 01C 02 03 05 09", "s03": "01C 02",
		"s04": "01A", "s05": "04", "s06": "10", "s08": "07", "s09": "08",
	}
	consumers, replies := map[string]*Consumer{}, map[string]Reply{}
	for name := range reaches {
		consumers[name] = NewConsumer(t, nil)
		replies[name] = n.replay(name, consumers[name].URL)
		if _, ok := replies[name].Body.(*soap.SubscribeResponse); !ok || len(XPath(t, replies[name].Doc, "//wsnt:CurrentTime[contains(., 'Z')]")) != 1 {
			t.Fatalf("%s got %s", name, replies[name].Doc)
		}
	}
	if f := n.replay("s07", consumers["s01"].URL).Fault(); f.Kind != wsn.InvalidFilter || f.Names[0].Local != "AdhocQuery" {
		t.Errorf("s07 got %+v", f)
	}
	if f := n.replay("s10", consumers["s01"].URL).Fault(); f.Kind != wsn.UnacceptableInitialTerminationTime || !f.MinimumTime.After(f.Time) {
		t.Errorf("s10 got %+v", f)
	}
	for _, name := range strings.Fields("n01 n02 n03 n04 n05 n06 n07 n08 n09 n10") {
		if name == "n02" { // which hangs up
			doc := sample(name)
			n.dial(strings.Replace(postHead(len(doc)), "text/xml", "application/soap+xml\r\nConnection: close", 1) + string(doc)).Close()
			consumers["s01"].Await(4)
		} else if reply := n.replay(name, ""); reply.Status != http.StatusAccepted {
			t.Fatalf("%s got %d %s", name, reply.Status, reply.Doc)
		}
	}
	waittest.For(t, "every delivery", func() bool { return n.metric("backlog_messages") == 0 })
	for name, want := range reaches {
		Equal(t, name, markers(consumers[name].Taken()), strings.Fields(want)...)
		response := replies[name].Body.(*soap.SubscribeResponse)
		for _, d := range consumers[name].Deliveries() {
			if d.Version != replies[name].Version || !utf8.Valid(d.Doc) || d.Messages[0].Subscription.Address != response.Subscription.Address {
				t.Errorf("%s got %s", name, d.Doc)
			}
			must(soap.Read(bytes.ReplaceAll(d.Doc, []byte("2004/08/addressing"), []byte("2004")), "", soap.Limits{Strict: name != "s01" && name != "s09"}))
		}
	}
	checkSampleDetails(t, consumers, replies)
}

func checkSampleDetails(t *testing.T, consumers map[string]*Consumer, replies map[string]Reply) {
	t.Helper()
	all := consumers["s01"].Taken()
	var topics []wsn.Topic
	for _, m := range all {
		topics = append(topics, m.Topic)
	}
	const motion = "RuleEngine/CellMotionDetector/Motion"
	Equal(t, "topics", topics, onvif+motion, onvif+"RuleEngine/MyRuleDetector/PeopleDetect", onvif+"VideoSource/MotionAlarm",
		onvif+"VideoSource/MotionAlarm", onvif+motion, onvif+"Device/{urn:example:acme:topics}IO/Port", onvif+"RuleEngine/LineDetector/Crossed",
		"{urn:example:plant:topics}"+motion, "{urn:ihe:iti:dsub:2009}MinimalDocumentEntry", "http://records.example/medication/2025/01/01:PlanChanged",
		onvif+"RuleEngine/TamperDetector/Tamper", onvif+"Device/Trigger/DigitalInput")
	delivered := func(name string) (docs string) {
		for _, d := range consumers[name].Deliveries() {
			docs += string(d.Doc)
		}
		return docs
	}
	for _, name := range []string{"s01", "s02"} {
		contains(t, name, delivered(name), `/ConcreteSet">tns1:RuleEngine/LineDetector/Crossed<`, "Value=\"\uFFFD")
	}
	contains(t, "s01", delivered("s01"), ">tns:"+motion, `UtcTime="0000-00-00T00:00:00Z"`)
	contains(t, "n01", all[0].Payload.Namespaces, `xmlns:tns1="http://www.onvif.org/ver10/topics"`, "xmlns:tt=")
	contains(t, "n08", all[9].Payload.Namespaces, `xmlns:k="urn:example:advice:kinds"`)
	contains(t, "s09", delivered("s09"), `/Simple">http://records.example/medication/2025/01/01:PlanChanged<`)
	Equal(t, "s05", XPath(t, consumers["s05"].Deliveries()[0].Doc, "/*/*[1]/*[local-name() = 'Slot'][@wsa:IsReferenceParameter = 'true']"), "FS-REF-5")
	s03, s06 := replies["s03"].Body.(*soap.SubscribeResponse), replies["s06"]
	if s03.TerminationTime.Sub(s03.CurrentTime) != time.Hour || !strings.HasSuffix(replies["s05"].Header.RelatesTo, "105") ||
		s06.Version != soap.V11 || !s06.Header.Of2004 || !strings.HasSuffix(s06.Header.RelatesTo, "106") || !consumers["s06"].Deliveries()[0].Header.Of2004 {
		t.Errorf("s03 got %s\ns05 got %s\ns06 got %s", replies["s03"].Doc, replies["s05"].Doc, s06.Doc)
	}
}

func TestStrictRefusesTheSamplesThatNeedATolerance(t *testing.T) {
	t.Parallel()
	n := serve(t, "--strict")
	for _, letter := range []string{"n", "s"} {
		for i := range 10 {
			name := letter + strconv.Itoa(101 + i)[1:]
			standard := slices.Contains(strings.Fields("n01 n04 n06 s02 s05"), name)
			if reply := n.replay(name, "http://127.0.0.1:1/"); (reply.Fault() == nil) != standard {
				t.Errorf("%s got %d %v", name, reply.Status, reply.Fault())
			}
		}
	}
}
