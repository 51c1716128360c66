package cloudevents

import (
	"bytes"
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// post has the Content-Type, and then more headers, on the lines of head.
func post(topic wsn.Topic, head, body string) Post {
	lines := strings.Split(head, "\n")
	p := Post{Topic: topic, Header: http.Header{"Content-Type": lines[:1]}, Body: []byte(body)}
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		p.Header.Set(name, value)
	}
	return p
}

// overSOAP returns messages as a consumer reads them.
func overSOAP(t *testing.T, messages []soap.Notification) []soap.Notification {
	t.Helper()
	for i := range messages {
		messages[i].ID, messages[i].Key = "urn:uuid:1", ""
	}
	doc := (&soap.Envelope{Version: soap.V11, Body: &soap.Notify{Messages: messages}}).Bytes()
	envelope, err := soap.Read(doc, "text/xml", soap.Limits{Strict: true})
	if err != nil {
		t.Fatalf("%v in %s", err, doc)
	}
	return envelope.Body.(*soap.Notify).Messages
}

func decoded(t *testing.T, doc []byte) (fields map[string]any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(doc))
	if decoder.UseNumber(); decoder.Decode(&fields) != nil {
		t.Fatalf("%s is no object", doc)
	}
	return fields
}

const (
	attributes = `"specversion":"1.0","id":"7","source":"/shop","type":"order.created"`
	binaryMode = "\nce-specversion: 1.0\nce-id: 7\nce-source: /shop\nce-type: order.created"
)

func TestWhatIsPostedComesOutTheSame(t *testing.T) {
	for _, c := range []struct{ head, body, want string }{
		{"application/json", `{"n": 12345678901234567890.50, "s": "<&]]>\u0000\ud800` + "\uFFFF\"}\r\n",
			`"type":"a","id":"urn:uuid:1","datacontenttype":"application/json","data":{"n":12345678901234567890.50,"s":"<&]]>\u0000\ud800\uffff"}`},
		{"application/json", "\uFEFFnull", `"data":null`},
		{"application/json", "\xff\xfe[\x001\x00]\x00", `"data":[1]`},
		{"text/plain", "a\r\nb <c> \t", `"datacontenttype":"text/plain","data":"a\r\nb <c> \t"`},
		{"text/plain", "", `"data":""`},
		{"Text/CSV; charset=iso-8859-1", "caf\xe9", `"datacontenttype":"text/csv","data":"café"`},
		{"application/octet-stream", "\x00\x01\xff", `"data_base64":"AAH/"`},
		{EventType, `{` + attributes + `,"n":3,"ok":true,"subject":null,"time":"2020-01-02T03:04:05+01:00","data":{"a":1}}`,
			attributes + `,"n":3,"ok":true,"time":"2020-01-02T03:04:05+01:00","data":{"a":1},"belfryid":"urn:uuid:1","belfrytopic":"a"`},
		{EventType, `{` + attributes + `,"datacontenttype":"image/png","data_base64":"AAH/"}`, `"datacontenttype":"image/png","data_base64":"AAH/"`},
		{EventType, `{` + attributes + `,"datacontenttype":"text/xml","data":"<a/>"}`, `"datacontenttype":"text/xml"`},
		{BatchType, `[{` + attributes + `}]`, attributes + `,"data":null,"data_base64":null`},
		{"text/plain" + binaryMode + "\nce-subject: caf%C3%A9 <1>", "hi", attributes + `,"subject":"café <1>","data":"hi"`},
	} {
		messages, err := post("a", c.head, c.body).Messages()
		if err != nil {
			t.Errorf("%q: %v", c.body, err)
			continue
		}
		doc := Encode(Of(overSOAP(t, messages)[0].Message))
		var theirs event.Event
		if err := json.Unmarshal(doc, &theirs); err != nil || theirs.Validate() != nil {
			t.Errorf("the CloudEvents SDK refuses %s: %v, %v", doc, err, theirs.Validate())
		}
		got := decoded(t, doc)
		for key, want := range decoded(t, []byte("{"+c.want+"}")) {
			if !reflect.DeepEqual(got[key], want) {
				t.Errorf("%q has another %s than %v: %s", c.body, key, want, doc)
			}
		}
	}
}

func TestBadPostsNameTheirCause(t *testing.T) {
	for _, c := range []struct{ topic, head, body, cause string }{
		{"", "text/plain", "x", "name the topic"},
		{"a", "", "x", "set the Content-Type"},
		{"a", "application/cloudevents+avro", "x", "only JSON"},
		{"a", "text/plain", "a\x00", "U+0000 at byte 2"},
		{"a", "text/plain", "caf\xe9", "not UTF-8"},
		{"a", "text/plain; charset=nonesuch", "x", "not supported"},
		{"a", "application/json", `{"a":1} 2`, "bad JSON"},
		{"a", "application/xml", `<a><b></a>`, "bad XML"},
		{"a", "application/xml", ``, "bad XML"},
		{"a", "text/plain\nIdempotency-Key: " + strings.Repeat("k", 257), "x", "256 bytes"},
		{"a", EventType, `[]`, "an event is an object"},
		{"a", EventType, `null`, "no specversion"},
		{"a", EventType, `{` + attributes + `,"Big":1}`, "small letters"},
		{"a", EventType, `{` + attributes + `,"n":1.5}`, "integer"},
		{"a", EventType, `{` + attributes + `,"time":"noon"}`, "must be a time"},
		{"a", EventType, `{` + attributes + `,"subject":"a\nb"}`, "control characters"},
		{"a", EventType, `{` + attributes + `,"data_base64":"?"}`, "must be base64"},
		{"a", EventType, `{` + attributes + `,"datacontenttype":"text/plain","data":1}`, "must be a string"},
		{"a", BatchType, `[{` + attributes + `},{}]`, "event 2"},
		{"a", "text/plain" + binaryMode + "\nce-specversion: 0.3", "", "only 1.0"},
		{"", "text/plain" + binaryMode + "\nce-type: a b", "", "?topic="},
	} {
		if _, err := post(wsn.Topic(c.topic), c.head, c.body).Messages(); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%q as %q: %v, want %q", c.body, c.head, err, c.cause)
		}
	}
}

func FuzzWhatIsAcceptedSuitsEveryConsumer(f *testing.F) {
	f.Add("application/json", `{"a": ["<", 1e9]}`)
	f.Add("text/plain"+binaryMode, "text")
	f.Add(BatchType, `[{`+attributes+`,"x":1,"datacontenttype":"text/xml","data":"<a/>"}]`)
	f.Add("text/xml", `<Text xmlns="urn:belfry:1" type="application/json">{"no": json}</Text>`)
	f.Add("text/xml", `<Binary xmlns="urn:belfry:1">?</Binary>`)
	f.Fuzz(func(t *testing.T, head, body string) {
		messages, err := post("a", head, body).Messages()
		if err != nil || len(messages) == 0 {
			return
		}
		for _, m := range overSOAP(t, messages) {
			doc := Encode(Of(m.Message))
			if _, err := post("", EventType, string(doc)).Messages(); bytes.ContainsAny(doc, "\r\n") || !json.Valid(doc) || err != nil && strings.Contains(err.Error(), "attribute") {
				t.Errorf("%s: %v", doc, err)
			}
		}
	})
}
