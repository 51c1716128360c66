package main

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belfry-mq/belfry/wsn/schematest"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// These speak the two protocols in XML of their own, and not through the broker's codec.
const (
	rmSpace    = `xmlns:rm="http://docs.oasis-open.org/ws-rx/wsrm/200702"`
	groupSpace = `xmlns:rm="http://docs.oasis-open.org/wsrm/2004/06/ws-reliability-1.1.xsd"`
	farAhead   = "2099-01-01T00:00:00Z"
)

func rm(name string, content ...string) string { return Element("rm:"+name+" "+rmSpace, content...) }

func identifier(id string) string { return Element("rm:Identifier", id) }

func inSequence(id string, number any) string {
	return rm("Sequence", identifier(id), Element("rm:MessageNumber", fmt.Sprint(number)))
}

func createSequence(acksTo string, more ...string) string {
	return rm("CreateSequence", Element("rm:AcksTo", Element("wsa:Address", acksTo)), strings.Join(more, ""))
}

func local(name string) string { return "//*[local-name()='" + name + "']" }

func (n *node) newSequence(acksTo string, more ...string) string {
	return n.Select(n.Broker(), createSequence(acksTo, more...), local("Identifier"))[0]
}

const (
	exactlyOnce = "<rm:AckRequested/><rm:DuplicateElimination/>"
	inOrder     = exactlyOnce + "<rm:MessageOrder/>"
)

// inGroup has no number for a single message. A pattern that is an address stands for Callback.
func inGroup(id, number, pattern, promises string) string {
	if number != "" {
		number = "<rm:SequenceNum " + number + "/>"
	}
	reply := Element("rm:Value", pattern)
	if strings.HasPrefix(pattern, "http") {
		reply = Element("rm:Value", "Callback") + Element("rm:ReplyTo", Element("rm:BareURI", pattern))
	}
	return Element("rm:Request "+groupSpace, Element(`rm:MessageId groupId="`+id+`"`, number), Element("rm:ExpiryTime", farAhead), Element("rm:ReplyPattern", reply), promises)
}

func numbered(n any) string { return fmt.Sprintf(`number="%v"`, n) }

func pollFor(id string) string {
	return Element("rm:PollRequest "+groupSpace, `<rm:RefToMessageIds groupId="`+id+`"/>`)
}

// said is what an envelope says in either protocol.
type said struct {
	Header struct {
		Sequence struct {
			Identifier    string
			MessageNumber uint64
		}
		AckRequested            struct{ Identifier string }
		SequenceAcknowledgement struct {
			Ranges []struct {
				Lower uint64 `xml:",attr"`
				Upper uint64 `xml:",attr"`
			} `xml:"AcknowledgementRange"`
			Nack  []uint64
			Final *struct{}
		}
		Request struct {
			MessageID struct {
				Group       string `xml:"groupId,attr"`
				SequenceNum struct {
					Number uint64 `xml:"number,attr"`
				}
			} `xml:"MessageId"`
			Pattern string `xml:"ReplyPattern>Value"`
			ReplyTo string `xml:"ReplyPattern>ReplyTo>BareURI"`
		}
		Polled struct {
			Group string `xml:"groupId,attr"`
		} `xml:"PollRequest>RefToMessageIds"`
		Replies []struct {
			From  uint64 `xml:"from,attr"`
			To    uint64 `xml:"to,attr"`
			Fault string `xml:"fault,attr"`
		} `xml:"Response>SequenceReplies>ReplyRange"`
		Single []struct{} `xml:"Response>NonSequenceReply"`
	}
	Body struct {
		AcksTo     string   `xml:"CreateSequence>AcksTo>Address"`
		Created    string   `xml:"CreateSequenceResponse>Identifier"`
		Closed     string   `xml:"CloseSequence>Identifier"`
		Terminated string   `xml:"TerminateSequence>Identifier"`
		Texts      []string `xml:"Notify>NotificationMessage>Message>m"`
	}
}

func saidIn(doc []byte) (w said) {
	_ = xml.Unmarshal(doc, &w) // or it says nothing
	return w
}

// acks returns them as in "1-1 3-4 final".
func (w said) acks() string {
	var words []string
	a := w.Header.SequenceAcknowledgement
	for _, r := range a.Ranges {
		words = append(words, fmt.Sprint(r.Lower, "-", r.Upper))
	}
	for _, n := range a.Nack {
		words = append(words, fmt.Sprint("nack:", n))
	}
	if a.Final != nil {
		words = append(words, "final")
	}
	for _, r := range w.Header.Replies {
		words = append(words, fmt.Sprint(r.From, "-", r.To, strings.TrimPrefix(r.Fault, "wsrm")))
	}
	return strings.Join(append(words, slices.Repeat([]string{"single"}, len(w.Header.Single))...), " ")
}

func (w said) acknowledges(number uint64) bool {
	for _, r := range strings.Fields(w.acks()) {
		var from, to uint64
		if n, _ := fmt.Sscanf(r+".", "%d-%d.", &from, &to); n == 2 && !strings.Contains(r, ":") && from <= number && number <= to {
			return true
		}
	}
	return false
}

var groupHeader = regexp.MustCompile(`<wsrm:(Request|Response|PollRequest) .*</wsrm:(Request|Response|PollRequest)>`)

// validateReliable makes up for the validator, which knows no empty Body, no detail of these faults, and nothing of WS-Reliability.
func validateReliable(t *testing.T, docs map[string][]byte) {
	t.Helper()
	filled, schemas := map[string][]byte{}, schematest.Shared(t, "schemas")
	for name, doc := range docs {
		doc = regexp.MustCompile(`<s:Detail><wsrm:Identifier.*</s:Detail>`).ReplaceAll(doc, nil)
		filled[name] = bytes.Replace(doc, []byte("<s:Body></s:Body>"), []byte("<s:Body><wsnt:Unsubscribe/></s:Body>"), 1)
		if header := groupHeader.Find(doc); header != nil {
			lint := exec.CommandContext(t.Context(), schematest.Program(t, "xmllint"), "--nonet", "--noout", "--schema", "ws-reliability-1.1.xsd", "-")
			lint.Dir, lint.Env = schemas, append(lint.Environ(), "XML_CATALOG_FILES=catalog.xml")
			lint.Stdin = bytes.NewReader(bytes.Replace(header, []byte(" "), []byte(` xmlns:s="urn:s" `), 1))
			if out, err := lint.CombinedOutput(); err != nil {
				t.Errorf("%s: %s\n%s", name, out, header)
			}
		}
	}
	schematest.Validate(t, filled)
}

// destination is a consumer of either protocol. It knows repeats by their numbers alone.
type destination struct {
	*httptest.Server
	t *testing.T

	mu    sync.Mutex
	texts []string
	// next has the number that each sequence or group is waiting for.
	next       map[string]uint64
	docs       map[string][]byte // the latest of each kind
	terminated []string
	// before may answer in its place.
	before func(http.ResponseWriter, said) (answered bool)
}

func newDestination(t *testing.T) *destination {
	d := &destination{t: t, next: map[string]uint64{}, docs: map[string][]byte{}}
	d.Server = httptest.NewServer(d)
	t.Cleanup(d.Close)
	return d
}

func (d *destination) locked(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f()
}

func (d *destination) expect(texts ...string) {
	d.t.Helper()
	var got []string
	waittest.For(d.t, "the messages", func() bool {
		d.locked(func() { got = slices.Clone(d.texts) })
		return len(got) >= len(texts)
	})
	Equal(d.t, "delivered", got, texts...)
}

func (d *destination) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	doc, err := io.ReadAll(r.Body)
	d.mu.Lock()
	defer d.mu.Unlock()
	m := saidIn(doc)
	if err != nil || d.before != nil && d.before(w, m) {
		return
	}
	d.docs[r.Header.Get("Soapaction")+m.Header.Request.Pattern] = doc
	switch h := m.Header; {
	case m.Body.AcksTo != "":
		id := fmt.Sprint("urn:sequence:", rand.Uint64())
		d.next[id] = 1
		answerWith(w, "", rm("CreateSequenceResponse", identifier(id)))
	case m.Body.Terminated != "":
		d.terminated = append(d.terminated, m.Body.Terminated)
		answerWith(w, "", rm("TerminateSequenceResponse", identifier(m.Body.Terminated)))
	case h.AckRequested.Identifier != "":
		d.answerSequence(w, h.AckRequested.Identifier, h.Sequence.MessageNumber, m.Body.Texts)
	case h.Polled.Group != "":
		answerWith(w, d.replies(h.Polled.Group), "")
	default:
		id := h.Request.MessageID.Group
		switch d.take(id, h.Request.MessageID.SequenceNum.Number, m.Body.Texts); h.Request.Pattern {
		case "Response":
			answerWith(w, d.replies(id), "")
		case "Callback":
			_, _ = Client{T: d.t}.Try(h.Request.ReplyTo, Client{Header: d.replies(id)}.Envelope("")) // or the message comes again
		}
	}
}

func (d *destination) take(id string, number uint64, texts []string) {
	if number > d.next[id] {
		d.t.Errorf("the message %d of %s has come before %d", number, id, d.next[id])
	} else if number == d.next[id] {
		d.next[id], d.texts = number+1, append(d.texts, texts...)
	}
}

func (d *destination) answerSequence(w http.ResponseWriter, id string, number uint64, texts []string) {
	if d.next[id] == 0 {
		refuseWith(w, "rm:UnknownSequence")
		return
	}
	ranges := "<rm:None/>"
	if d.take(id, number, texts); d.next[id] > 1 {
		ranges = fmt.Sprintf(`<rm:AcknowledgementRange Lower="1" Upper="%d"/>`, d.next[id]-1)
	}
	answerWith(w, rm("SequenceAcknowledgement", identifier(id), ranges), "")
}

func (d *destination) replies(id string) string {
	if d.next[id] == 0 {
		return ""
	}
	return Element("rm:Response "+groupSpace, Element(`rm:SequenceReplies groupId="`+id+`"`, fmt.Sprintf(`<rm:ReplyRange from="0" to="%d"/>`, d.next[id]-1)))
}

func answerWith(w http.ResponseWriter, header, body string) {
	_, _ = io.WriteString(w, Client{Header: header}.Envelope(body))
}

func refuseWith(w http.ResponseWriter, code string) {
	w.WriteHeader(http.StatusInternalServerError)
	answerWith(w, "", `<e:Fault xmlns:e="http://schemas.xmlsoap.org/soap/envelope/" `+rmSpace+`><faultcode>`+code+`</faultcode><faultstring>no</faultstring></e:Fault>`)
}

// lossy is a proxy that loses requests and replies, repeats requests, and has some overtaken by the next few.
type lossy struct {
	*httptest.Server
	t  *testing.T
	to func() string

	mu     sync.Mutex
	random *rand.Rand
	late   []func()
	// mishaps counts those of each kind.
	mishaps [4]int
}

func newLossy(t *testing.T, seed uint64, to func() string) *lossy {
	l := &lossy{t: t, to: to, random: rand.New(rand.NewPCG(seed, 0))}
	l.Server = httptest.NewServer(l)
	t.Cleanup(l.Close)
	return l
}

func (l *lossy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const loseRequest, loseReply, repeat, delay = 0, 1, 2, 3
	doc, _ := io.ReadAll(r.Body) // or it is garbled, too
	pass := func() (Reply, error) { return Client{T: l.t}.Try(l.to()+r.URL.Path, string(doc)) }
	l.mu.Lock()
	var due []func()
	fate := l.random.IntN(24)
	if fate <= delay {
		l.mishaps[fate]++
	}
	if fate == delay {
		l.late = append(l.late, func() { _, _ = pass() })
	} else if l.random.IntN(3) == 0 {
		due, l.late = l.late, nil
	}
	l.mu.Unlock()
	if fate == loseRequest || fate == delay {
		panic(http.ErrAbortHandler)
	}
	reply, err := pass()
	if fate == repeat {
		reply, err = pass()
	}
	for _, f := range due {
		f()
	}
	if err != nil || fate == loseReply {
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(reply.Status)
	_, _ = w.Write(reply.Doc)
}
