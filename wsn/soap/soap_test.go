package soap_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/schematest"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/topics/topicstest"
	"github.com/belfry-mq/belfry/wsn/xml"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

func TestMain(m *testing.M) { topicstest.Main(m) }

// bodies has one of each kind, with text that must be escaped.
func bodies() []soap.Body {
	const nasty = `<"a" & 'b'>`
	now, endpoint := time.Date(2030, 1, 2, 3, 4, 5, 6e6, time.UTC), wsn.Endpoint{Address: "http://h/?a&b"}
	hour := soap.Termination{After: new(xsd.DurationOf(time.Hour))}
	expression, _ := topics.ParseText("{urn:a}a//.|{urn:b}b/*")
	messages := []soap.Notification{{Receipt: nasty, Via: "a b", Style: topics.Style{Dialect: topics.Full, Prefix: "p", Space: "urn:a"}, Message: wsn.Message{
		ID: "urn:1", Key: nasty, Topic: "{urn:a}a/{urn:b}b", Producer: &endpoint, Subscription: &endpoint,
		Payload: wsn.Element{XML: []byte("<p:a/>"), Namespaces: ` xmlns:p="urn:p"`},
	}}}
	return []soap.Body{
		&soap.Notify{Messages: messages},
		&soap.Subscribe{
			Consumer: endpoint, Topics: []topics.Expression{expression}, Style: topics.Style{Dialect: topics.Full, Prefix: "tns", Space: "urn:a"},
			Subtopics: new(false), Queries: []soap.Query{
				{Text: "wsnt:a < 1", Namespaces: map[string]string{"wsnt": "urn:a"}, ItemFilter: true}, {About: soap.AboutProperties, Text: "1"}, {About: soap.AboutTopic, Text: "*"},
			},
			Termination: hour, UseRaw: true, MaxBatch: 1, Name: nasty,
		},
		&soap.SubscribeResponse{Subscription: endpoint, CurrentTime: now},
		&soap.Renew{}, &soap.Renew{Termination: soap.Termination{At: now}}, &soap.RenewResponse{CurrentTime: now, TerminationTime: now},
		&soap.GetCurrentMessage{Topic: "a"}, &soap.GetCurrentMessageResponse{Payload: messages[0].Payload},
		&soap.CreatePullPoint{Name: nasty, Termination: hour}, &soap.CreatePullPointResponse{PullPoint: endpoint},
		&soap.GetMessages{Maximum: soap.All},
		&soap.GetMessages{Wait: time.Second, Lease: time.Minute, Receiver: nasty, Settled: []soap.Settlement{{Receipt: "1"}, {"2", true, nasty}}},
		&soap.GetMessagesResponse{Messages: messages},
		&soap.Unsubscribe{}, &soap.PauseSubscription{}, &soap.ResumeSubscriptionResponse{}, &soap.DestroyPullPoint{},
		&soap.Fault{Fault: &wsn.Fault{Code: wsn.Receiver, Reason: nasty, Time: now, OutcomeUnknown: true}},
		&soap.Fault{Fault: &wsn.Fault{Code: wsn.Sender, Kind: wsn.InvalidFilter, Reason: "r", Time: now, Names: []wsn.Name{{Space: "urn:a", Local: "b"}}}},
		&soap.Fault{Fault: &wsn.Fault{Code: wsn.Sender, Kind: wsn.UnacceptableTerminationTime, Reason: "r", Time: now, MinimumTime: now}},
		&soap.Fault{Fault: &wsn.Fault{Code: wsn.Sender, Kind: wsn.ActionNotSupported, Reason: "r"}},
	}
}

func envelopes() (list []*soap.Envelope) {
	for _, version := range []soap.Version{soap.V11, soap.V12} {
		for _, body := range bodies() {
			list = append(list, &soap.Envelope{Version: version, Body: body, Operation: body.Operation(), Header: soap.Header{
				Addressed: true, Action: soap.Action(body), MessageID: "urn:m", To: "urn:to", Session: soap.Session{ID: "s", Number: 1},
			}})
		}
	}
	return list
}

// dropEnvelopePrefixes undoes what every payload inherits by being sent.
func dropEnvelopePrefixes(body soap.Body) {
	drop := func(e *wsn.Element) { e.Namespaces = e.Namespaces[strings.LastIndex(e.Namespaces, " "):] }
	switch body := body.(type) {
	case *soap.Notify:
		drop(&body.Messages[0].Payload)
	case *soap.GetMessagesResponse:
		drop(&body.Messages[0].Payload)
	case *soap.GetCurrentMessageResponse:
		drop(&body.Payload)
	}
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	for _, want := range envelopes() {
		got, err := soap.Read(want.Bytes(), "", soap.Limits{})
		if dropEnvelopePrefixes(got.Body); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s\nis read as %+v, %v", want.Bytes(), got.Body, err)
		}
	}
}

func TestWhatIsWrittenIsValid(t *testing.T) {
	docs := map[string][]byte{}
	for i, e := range envelopes() {
		docs[fmt.Sprint(i, e.Body.Operation())] = e.Bytes()
	}
	schematest.Validate(t, docs)
}

// lookUp returns what a prefix means inside an element.
func lookUp(e wsn.Element, prefix string) string {
	s := xml.NewScanner(nil)
	s.Reset(e.Standalone(), xml.Limits{})
	s.Child(0)
	return string(s.Lookup(prefix))
}

func TestAPayloadKeepsPrefixesThatTheEnvelopeUsesToo(t *testing.T) {
	payload := wsn.Element{XML: []byte("<a/>"), Namespaces: ` xmlns:s="urn:1" xmlns:wsnt="urn:2" xmlns:wsnt_="urn:3" xmlns="urn:4"`}
	n := soap.Notification{Message: wsn.Message{Topic: "bare", Payload: payload}}
	for _, body := range []soap.Body{&soap.Notify{Messages: []soap.Notification{n}}, &soap.Raw{Notification: n}} {
		e, err := soap.Read((&soap.Envelope{Body: body}).Bytes(), "", soap.Limits{})
		if err != nil {
			t.Fatal(err)
		}
		got := n
		if notify, ok := e.Body.(*soap.Notify); ok {
			got = notify.Messages[0]
		} else {
			got.Payload = e.Body.(*soap.Raw).Payload
		}
		p := got.Payload
		if meanings := lookUp(p, "s") + lookUp(p, "wsnt") + lookUp(p, "wsnt_") + lookUp(p, ""); meanings != "urn:1urn:2urn:3urn:4" || got.Topic != "bare" {
			t.Errorf("%T: got %s on %s", body, p.Standalone(), got.Topic)
		}
	}
}

func TestInheritedNamespacesCannotInflateARequest(t *testing.T) {
	doc := soaptest.Client{}.Envelope(strings.Replace(soaptest.Notify("", soaptest.Numbers(0, 1000)...),
		"<wsnt:Notify", `<wsnt:Notify xmlns:huge="`+strings.Repeat("x", 100<<10)+`"`, 1))
	if _, err := soap.Read([]byte(doc), "", soap.Limits{}); err == nil || !strings.Contains(err.Error(), "inherit") {
		t.Errorf("got %v", err)
	}
}

// FuzzRead checks that whatever arrives can be answered, and passed on if it is accepted.
func FuzzRead(f *testing.F) {
	for _, e := range envelopes() {
		f.Add(e.Bytes())
	}
	later := time.Unix(2e9, 0)
	for _, body := range []soap.Body{
		&soap.CreatePullPointSubscription{}, &soap.PullMessages{Limit: 1}, &soap.CreatePullPointSubscriptionResponse{},
		&soap.PullMessagesResponse{Messages: []soap.Notification{{Message: wsn.Message{Topic: "a", Payload: wsn.Element{XML: []byte("<a/>")}}}, {}}},
		&soap.Fault{Fault: soap.PullOutOfRange.Faultf("too much")},
	} {
		f.Add((&soap.Envelope{Header: soap.Header{Token: soap.NewToken("u", "p", nil, later)}, Body: body}).Bytes())
	}
	acks := []soap.Ack{{ID: "s", Ranges: soap.Ranges{{From: 1, To: 2}}, Final: true}, {ID: "t", Nacks: []uint64{3}}}
	for _, grouped := range []bool{false, true} {
		n := &soap.Numbered{ID: "s", Number: 1, Pattern: soap.OnCallback, Expires: later, GroupExpires: later}
		h := soap.Header{Reliable: &soap.Reliable{Grouped: grouped, Numbered: n, Asked: []string{"s"}, Acks: acks, ReplyTo: "http://a/"}}
		f.Add((&soap.Envelope{Header: h, Body: &soap.SequenceCall{Name: soap.CreateSequence, AcksTo: &wsn.Endpoint{Address: "a"}, Expires: time.Hour}}).Bytes())
	}
	f.Fuzz(func(t *testing.T, doc []byte) {
		if lenient, err := soap.Read(doc, "", soap.Limits{ONVIF: true, FromDevice: true}); err == nil {
			if _, err := xml.Root(lenient.Bytes()); err != nil {
				t.Fatalf("%v in %s", err, lenient.Bytes())
			}
		}
		e, err := soap.Read(doc, "", soap.Limits{Reliable: true, ONVIF: true})
		var fault *wsn.Fault
		if errors.As(err, &fault) {
			e = e.Reply(&soap.Fault{Fault: fault})
		} else if err != nil {
			t.Fatalf("%v is no fault", err)
		}
		if _, err := xml.Root(e.Bytes()); err != nil {
			t.Fatalf("%v in %s", err, e.Bytes())
		}
		notify, ok := e.Body.(*soap.Notify)
		if !ok {
			return
		}
		again, err := soap.Read((&soap.Envelope{Body: notify}).Bytes(), "", soap.Limits{})
		if err != nil {
			t.Fatalf("%v in %s", err, e.Bytes())
		}
		for i, m := range again.Body.(*soap.Notify).Messages {
			if was := notify.Messages[i]; m.Topic != was.Topic || string(m.Payload.XML) != string(was.Payload.XML) {
				t.Errorf("%+v became %+v", was, m)
			}
		}
	})
}

func BenchmarkReadNotify(b *testing.B) {
	doc := []byte(soaptest.Client{}.Envelope(soaptest.Notify("t:orders/created", strings.Repeat(`<t:item n="1">some text</t:item>`, 14))))
	b.SetBytes(int64(len(doc)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := soap.Read(doc, "text/xml", soap.Limits{}); err != nil {
			b.Fatal(err)
		}
	}
}

// A batch is written and read with short cuts between like neighbours, which a lone message cannot take.
func TestABatchIsReadAsItsMessagesAreOneByOne(t *testing.T) {
	element := func(text string) wsn.Element { return wsn.Element{XML: []byte(text)} }
	endpoint := rapid.SampledFrom([]*wsn.Endpoint{
		nil, {Address: "urn:a"}, {Address: "urn:a"}, {Address: "urn:b"},
		{Address: "urn:a", Parameters: []wsn.Element{element(`<p xmlns="urn:p"/>`)}}, {Address: "urn:a", Metadata: []wsn.Element{element(`<m xmlns="urn:m"/>`)}},
	})
	read := func(t *rapid.T, messages ...soap.Notification) []soap.Notification {
		e, err := soap.Read((&soap.Envelope{Body: &soap.Notify{Messages: messages}}).Bytes(), "", soap.Limits{Strict: true})
		if err != nil {
			t.Fatal(err)
		}
		return e.Body.(*soap.Notify).Messages
	}
	rapid.Check(t, func(t *rapid.T) {
		var n soap.Notification
		var batch, want []soap.Notification
		for i := range rapid.IntRange(1, 12).Draw(t, "count") {
			n.ID, n.Payload.XML, n.Published = fmt.Sprint("urn:", i), fmt.Appendf(nil, "<a>%d</a>", i), time.Unix(1e9, int64(i)*1001).UTC()
			switch rapid.IntRange(0, 8).Draw(t, "change") {
			case 0:
				n.Topic = rapid.SampledFrom([]wsn.Topic{"", "a", "ab", "{urn:a}a", "{urn:b}a"}).Draw(t, "topic")
			case 1:
				n.Style = topics.Style{Dialect: rapid.SampledFrom([]topics.Dialect{topics.Concrete, topics.Full}).Draw(t, "dialect")}
			case 2:
				n.Producer = endpoint.Draw(t, "producer")
			case 3:
				n.Subscription = endpoint.Draw(t, "subscription")
			case 4:
				n.Payload.Namespaces = rapid.SampledFrom([]string{"", ` xmlns="urn:a"`, ` xmlns:wsnt="urn:a"`}).Draw(t, "namespaces")
			case 5:
				n.Via, n.Class = rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "via"), rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "class")
			}
			alone := read(t, n)[0]
			if batch, want = append(batch, n), append(want, alone); !alone.Published.Equal(n.Published) {
				t.Fatalf("%v became %v", n.Published, alone.Published)
			}
		}
		if got := read(t, batch...); !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	})
}

func TestARepeatedTopicCannotInflateARequest(t *testing.T) {
	doc := soaptest.Client{}.Envelope(strings.NewReplacer(
		"<wsnt:Notify", `<wsnt:Notify xmlns:huge="`+strings.Repeat("x", 100<<10)+`"`, "<wsnt:Message>", `<wsnt:Message xmlns:huge="urn:small">`,
	).Replace(soaptest.Notify("huge:a", soaptest.Numbers(0, 1000)...)))
	if _, err := soap.Read([]byte(doc), "", soap.Limits{}); err == nil || !strings.Contains(err.Error(), "inherit") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkDelivery(b *testing.B) {
	notify := new(soap.Notify)
	for i := range 100 {
		notify.Messages = append(notify.Messages, soap.Notification{Via: "broker", Message: wsn.Message{
			ID: soap.UUID([16]byte{byte(i)}), Topic: "orders/created", Class: "normal", Published: time.Now(),
			Subscription: &wsn.Endpoint{Address: "http://127.0.0.1:8470/wsn/subscriptions/1"},
			Payload:      wsn.Element{XML: []byte("<order>" + strings.Repeat("<item>"+strings.Repeat("some text ", 7)+"</item>", 12) + "</order>"), Namespaces: ` xmlns="urn:shop"`},
		}})
	}
	envelope := &soap.Envelope{Body: notify}
	doc := envelope.Bytes()
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			doc = envelope.Append(doc[:0])
		}
	})
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			if _, err := soap.Read(doc, "text/xml", soap.Limits{}); err != nil {
				b.Fatal(err)
			}
		}
	})
}
