package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/services"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// shopWSDL has the operations get and order, whose elements are named otherwise, and log, which is one-way.
const shopWSDL = `<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:soap="http://schemas.xmlsoap.org/wsdl/soap/" xmlns:t="urn:t" targetNamespace="urn:t">
<types><schema xmlns="http://www.w3.org/2001/XMLSchema"><import namespace="urn:t" schemaLocation="types/shop.xsd"/></schema></types>
<message name="g"><part name="p" element="t:Get"/></message><message name="o"><part name="p" element="t:Order"/></message>
<message name="l"><part name="p" element="t:Log"/></message>
<portType name="Shop">
<operation name="get"><input message="t:g"/><output message="t:g"/></operation>
<operation name="order"><input message="t:o"/><output message="t:o"/></operation>
<operation name="log"><input message="t:l"/></operation>
</portType>
<service name="Shop"><port name="Shop" binding="t:Shop"><soap:address location='http://intranet.invalid/shop'/></port></service>
</definitions>`

const shopSchema = `<schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace="urn:t"><element name="Get" type="string"/></schema>`

// visit is a call as a service has got it.
type visit struct {
	header    http.Header
	doc, text string
}

// vendor is a web service that knows nothing of Belfry. It answers "NAME:TEXT", unless it is told otherwise.
type vendor struct {
	t             testing.TB
	name, address string
	server        *httptest.Server

	mu      sync.Mutex
	visits  []visit
	special func(http.ResponseWriter, visit) (answered bool)
}

func openVendor(t testing.TB, name string) *vendor {
	s := &vendor{t: t, name: name, address: freeAddress(t)}
	s.open()
	t.Cleanup(s.close)
	return s
}

func (s *vendor) open() {
	s.server = &httptest.Server{Listener: must(new(net.ListenConfig).Listen(s.t.Context(), "tcp", s.address)), Config: &http.Server{Handler: s}}
	s.server.Start()
}

func (s *vendor) close() {
	s.server.Listener.Close()
	s.server.CloseClientConnections()
	s.server.Close()
}

func (s *vendor) url() string { return "http://" + s.address + "/shop" }

func (s *vendor) behave(special func(http.ResponseWriter, visit) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.special = special
}

var operationText = regexp.MustCompile(`<t:(?:Get|Order|Log)>([^<]*)`)

func (s *vendor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.RawQuery == "wsdl":
		fmt.Fprint(w, shopWSDL)
		return
	case r.URL.Path == "/types/shop.xsd":
		fmt.Fprint(w, shopSchema)
		return
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	doc, _ := io.ReadAll(r.Body)
	v := visit{r.Header, string(doc), append(operationText.FindStringSubmatch(string(doc)), "", "")[1]}
	s.mu.Lock()
	s.visits = append(s.visits, v)
	special := s.special
	s.mu.Unlock()
	if special != nil && special(w, v) {
		return
	} else if strings.Contains(v.doc, "<t:Log>") {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	respond(w, http.StatusOK, "", Element("t:Answer", s.name+":"+v.text))
}

func respond(w http.ResponseWriter, status int, header, body string) {
	w.Header().Set("Content-Type", "text/xml; charset=utf-8")
	w.WriteHeader(status)
	fmt.Fprint(w, Client{Header: header}.Envelope(body))
}

const soldOut = `<s:Fault><faultcode>s:Client</faultcode><faultstring>sold out</faultstring></s:Fault>`

// hangUp closes the connection of a call that has been taken.
func hangUp(http.ResponseWriter, visit) bool { panic(http.ErrAbortHandler) }

// holding keeps each call until release is called, or the test ends.
func holding(t testing.TB) (special func(http.ResponseWriter, visit) bool, release func()) {
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return func(http.ResponseWriter, visit) bool { <-released; return false }, release
}

func (s *vendor) seen() []visit {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.visits)
}

// await returns the calls, once there are so many.
func (s *vendor) await(count int) []visit {
	s.t.Helper()
	waittest.For(s.t, fmt.Sprint(count, " calls at ", s.name), func() bool { return len(s.seen()) >= count })
	return s.seen()
}

func (s *vendor) expect(texts ...string) {
	s.t.Helper()
	var got []string
	for _, v := range s.await(len(texts)) {
		got = append(got, v.text)
	}
	Equal(s.t, "the calls at "+s.name, got, texts...)
}

// advertise returns the instance's id. More has further members of a JSON object.
func (n *node) advertise(service, address string, more ...string) string {
	n.T.Helper()
	status, reply := n.request(http.MethodPost, "/api/v1/instances", "{"+strings.Join(append(more, `"service": "`+service+`", "address": "`+address+`"`), ", ")+"}")
	var i services.Instance
	if json.Unmarshal([]byte(reply), &i) != nil || status != http.StatusOK {
		n.T.Fatal(status, reply)
	}
	return i.ID
}

func (n *node) service(name string) string { return n.URL + services.Path + name }

func answerIn(t testing.TB, reply Reply) string {
	t.Helper()
	if reply.Status != http.StatusOK {
		t.Fatalf("got %d %.2000s", reply.Status, reply.Doc)
	}
	return XPath(t, reply.Doc, "string(//t:Answer)")[0]
}

// ask calls an operation, and returns the text of the answer.
func (n *node) ask(service, operation, text string) string {
	n.T.Helper()
	return answerIn(n.T, n.Post(n.service(service), Element("t:"+operation, text)))
}

// whoAnswers counts the answers to so many calls, by the name of the shop.
func (n *node) whoAnswers(service string, calls int) map[string]int {
	n.T.Helper()
	counts := map[string]int{}
	for range calls {
		counts[strings.TrimSuffix(n.ask(service, "Get", ""), ":")]++
	}
	return counts
}

func (n *node) onlyAnswers(service, name string) {
	n.T.Helper()
	if counts := n.whoAnswers(service, 10); counts[name] != 10 {
		n.T.Errorf("%s was answered by %v, want only %s", service, counts, name)
	}
}

// faults checks the kind of a call's fault, its words, and whether it says that the call may have been executed.
func faults(c Client, url, body string, kind wsn.FaultKind, maybe bool, words string) {
	c.T.Helper()
	reply := c.Post(url, body)
	if f := reply.Fault(); f == nil || f.Kind != kind || f.OutcomeUnknown != maybe || !strings.Contains(f.Reason, words) {
		c.T.Errorf("got %d %.2000s, want %s with %q", reply.Status, reply.Doc, kind, words)
	}
}

func (n *node) discover(query string) (names []string) {
	n.T.Helper()
	for _, i := range api[page[services.Instance]](n, "/instances?"+query).Items {
		names = append(names, i.Service)
	}
	slices.Sort(names)
	return names
}

func (n *node) awaitState(service, id, state string) {
	n.T.Helper()
	waittest.For(n.T, "the instance to be "+state, func() bool {
		return slices.ContainsFunc(api[page[services.Instance]](n, "/instances?all&service="+service).Items, func(i services.Instance) bool { return i.ID == id && i.State == state })
	})
}

// awaitQueue returns the path of the PullPoint of a service's calls, once that has so many waiting and dead.
func (n *node) awaitQueue(service string, backlog, dead int64) (path string) {
	n.T.Helper()
	waittest.For(n.T, fmt.Sprint(backlog, " waiting and ", dead, " dead calls"), func() bool {
		return slices.ContainsFunc(api[services.Details](n, "/services/"+service).Mailboxes, func(m services.Mailbox) bool {
			path = "/pullpoints/" + m.ID
			return m.Name == "calls:"+service && m.Backlog == backlog && m.DeadLetters == dead
		})
	})
	return path
}

func replyTo(id, address string) string {
	return Element("wsa:Action", "urn:t/OrderRequest") + Element("wsa:MessageID", id) +
		Element("wsa:ReplyTo", Element("wsa:Address", address), Element("wsa:ReferenceParameters", Element("t:Ticket", id)))
}
