package main

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/cmd/internal/rig/partner"
	"github.com/belfry-mq/belfry/wsn/retry"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// Each operation has an element of its own name, whose text is its key for correlation. Tell is one-way, and so is note.
var processWSDL = func() string {
	var declared string
	for _, name := range []string{"ask", "tell", "more", "call", "note", "answer", "refusal"} {
		declared += fmt.Sprintf(`<message name=%q><part name="p" element="t:%[1]s"/></message><v:propertyAlias propertyName="t:key" messageType="t:%[1]s" part="p"/>`+"\n", name)
	}
	return `<definitions targetNamespace="urn:t" xmlns:t="urn:t" xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:xsd="http://www.w3.org/2001/XMLSchema"
xmlns:l="http://docs.oasis-open.org/wsbpel/2.0/plnktype" xmlns:v="http://docs.oasis-open.org/wsbpel/2.0/varprop"><v:property name="key" type="xsd:string"/>` + declared + `
<portType name="Process"><operation name="ask"><input message="t:ask"/><output message="t:answer"/></operation>
<operation name="tell"><input message="t:tell"/></operation><operation name="more"><input message="t:more"/><output message="t:answer"/></operation></portType>
<portType name="Partner"><operation name="call"><input message="t:call"/><output message="t:answer"/><fault name="refused" message="t:refusal"/></operation>
<operation name="note"><input message="t:note"/></operation></portType>
<l:partnerLinkType name="Link"><l:role name="process" portType="t:Process"/><l:role name="partner" portType="t:Partner"/></l:partnerLinkType></definitions>`
}()

// These are activities. The variables are $in, $out, $note, and $a, $b and $c for what the partners of those names answer.
const (
	asked        = `<receive partnerLink="client" operation="ask" createInstance="yes"><fromParts><fromPart part="p" toVariable="in"/></fromParts></receive>`
	told         = `<receive partnerLink="client" operation="tell" createInstance="yes"><correlations><correlation set="key" initiate="yes"/></correlations><fromParts><fromPart part="p" toVariable="in"/></fromParts></receive>`
	askedMore    = `<receive partnerLink="client" operation="more"><correlations><correlation set="key"/></correlations></receive>`
	waitsForEver = told + askedMore
)

func sets(variable, expression string) string {
	return `<assign><copy><from>` + expression + `</from><to variable="` + variable + `"/></copy></assign>`
}

func calls(link, expression string) string {
	return sets("to"+link, expression) + fmt.Sprintf(`<invoke partnerLink=%q operation="call" inputVariable="to%[1]s" outputVariable=%[1]q/>`, link)
}

func replies(operation, expression string) string {
	return sets("out", expression) + `<reply partnerLink="client" operation="` + operation + `" variable="out"/>`
}

func notes(expression string) string {
	return sets("note", expression) + `<invoke partnerLink="log" operation="note" inputVariable="note"/>`
}

func processOf(name, activities, settings string) *workflow.Upload {
	var links, variables string
	for _, link := range []string{"a", "b", "c", "log"} {
		links += fmt.Sprintf(`<partnerLink name=%q partnerLinkType="t:Link" partnerRole="partner"/>`, link)
		variables += fmt.Sprintf(`<variable name=%q element="t:answer"/><variable name="to%[1]s" element="t:call"/>`, link)
	}
	return &workflow.Upload{Main: "p.bpel", Settings: settings, Files: map[string]string{"t.wsdl": processWSDL, "p.bpel": `<process name="` + name + `" targetNamespace="urn:t"
xmlns:t="urn:t" xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable"><import importType="http://schemas.xmlsoap.org/wsdl/" location="t.wsdl"/>
<partnerLinks><partnerLink name="client" partnerLinkType="t:Link" myRole="process"/>` + links + `</partnerLinks>
<variables><variable name="in" element="t:ask"/><variable name="out" element="t:answer"/><variable name="note" element="t:note"/>` + variables + `</variables>
<correlationSets><correlationSet name="key" properties="t:key"/></correlationSets>
<sequence>` + activities + `</sequence></process>`}}
}

// deploy returns the process's address.
func (n *node) deploy(u *workflow.Upload) string {
	n.T.Helper()
	status, reply := n.request(http.MethodPost, "/api/v1/processes", string(must(json.Marshal(u))))
	var p workflow.Process
	if json.Unmarshal([]byte(reply), &p) != nil || status != http.StatusOK {
		n.T.Fatal(status, reply)
	}
	return p.Address
}

func (n *node) processURL(name string) string { return n.URL + workflow.Path + name }

func (n *node) instances(process string) []workflow.ProcessInstance {
	n.T.Helper()
	return api[rest.Page[workflow.ProcessInstance]](n, workflow.Path+process+"/instances").Items
}

// awaitInstance returns the id of the first, once one of its agents is at an activity.
func (n *node) awaitInstance(process, at string) (id string) {
	n.T.Helper()
	waittest.For(n.T, "an instance at "+at, func() bool {
		all := n.instances(process)
		if len(all) == 0 {
			return false
		}
		id = all[0].ID
		_, progress := n.request(http.MethodGet, "/api/v1/processes/"+process+"/instances/"+id, "")
		active, _, _ := strings.Cut(progress, `"done"`)
		return strings.Contains(active, at)
	})
	return id
}

func (n *node) startWaiting(process string) (id string) {
	n.T.Helper()
	n.Accepted(n.deploy(processOf(process, waitsForEver, "")), "<t:tell>1</t:tell>")
	return n.awaitInstance(process, "receive more")
}

// awaitForgotten waits until no agent has anything of an instance.
func (n *node) awaitForgotten(process string) {
	n.T.Helper()
	waittest.For(n.T, "the agents to forget", func() bool {
		d := api[workflow.ProcessDetails](n, workflow.Path+process)
		return d.Unreached == nil && !slices.ContainsFunc(d.Mailboxes, func(m workflow.AgentMailbox) bool { return m.Kept+m.Backlog+m.DeadLetters > 0 })
	})
}

// partners is the services at /a, /b and /c. Each answers "NAME(TEXT)", refuses "no", and holds a call that begins with "hold".
type partners struct {
	*httptest.Server
	t       testing.TB
	release func()

	mu         sync.Mutex
	calls, ids []string
}

func openPartners(t testing.TB) *partners {
	released := make(chan struct{})
	p := &partners{t: t, release: sync.OnceFunc(func() { close(released) })}
	p.Server = httptest.NewServer(partner.Service(func(m partner.Message) (string, bool) {
		call := m.Path[1:] + "(" + m.Text("") + ")"
		p.mu.Lock()
		p.calls, p.ids = append(p.calls, call), append(p.ids, m.Header.MessageID)
		p.mu.Unlock()
		if strings.HasPrefix(m.Text(""), "hold") {
			<-released
		} else if m.Text("") == "no" {
			return `<refusal xmlns="urn:t">sold out</refusal>`, false
		}
		return Element(`answer xmlns="urn:t"`, html.EscapeString(call)), true
	}))
	t.Cleanup(func() { p.release(); p.Close() })
	return p
}

// settings gives each partner link, as "NAME" or "NAME, KEY: VALUE…", its address.
func (p *partners) settings(links ...string) string {
	text := "partners:\n"
	for _, link := range links {
		text += fmt.Sprintf("  %s: {address: '%s/%[1]s'%[3]s}\n", link[:1], p.URL, link[1:])
	}
	return text
}

// await returns the calls and their MessageIDs, once there are so many.
func (p *partners) await(count int) (calls, ids []string) {
	p.t.Helper()
	waittest.For(p.t, fmt.Sprint(count, " calls to partners"), func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		calls, ids = slices.Clone(p.calls), slices.Clone(p.ids)
		return len(calls) >= count
	})
	return calls, ids
}

// outcome returns the text of a reply, or of its fault.
func (n *node) outcome(address, body string) string {
	n.T.Helper()
	return XPath(n.T, n.Post(address, body).Doc, "normalize-space(/*/*[local-name()='Body'])")[0]
}

// later is outcome, for a call that the test does not wait for.
func (n *node) later(address, body string) <-chan string {
	outcome := make(chan string, 1)
	go func() {
		reply, _ := n.Try(address, n.Envelope(body))
		outcome <- string(reply.Doc)
	}()
	return outcome
}

func (n *node) slaOf(process string) workflow.SLAReport {
	n.T.Helper()
	return api[workflow.SLAReport](n, workflow.Path+process+"/sla")
}

// places says where the agents of a process are, as in "a@n1 p@n2".
func (n *node) places(process string) string {
	n.T.Helper()
	var all []string
	for _, a := range n.slaOf(process).Agents {
		all = append(all, a.Agent+"@"+a.Node)
	}
	return strings.Join(all, " ")
}

func (n *node) awaitPlaces(process, want string) {
	n.T.Helper()
	waittest.For(n.T, "the agents to be "+want, func() bool { return n.places(process) == want })
}

func (n *node) move(process, agent, to string) *process {
	return n.run("", "process", "move", process, agent, to)
}

func withSLA(u *workflow.Upload, sla string) *workflow.Upload {
	u.SLA = sla
	return u
}

// processEvents has a consumer for those of a process below a topic.
type processEvents struct{ *Consumer }

func (n *node) followProcess(topic string) processEvents {
	c := NewConsumer(n.T, nil)
	n.run("", "subscription", "create", c.URL, "{urn:belfry:1}processes/"+topic+"//.").succeeds()
	return processEvents{c}
}

// await returns what an XPath says of each, once there are so many.
func (e processEvents) await(t testing.TB, count int, expression string) (values []string) {
	t.Helper()
	for _, event := range e.Await(count) {
		values = append(values, XPath(t, event.Payload.Standalone(), expression)...)
	}
	return values
}

// keepAsking calls a process, one call after another, until stop is called.
func (n *node) keepAsking(process string, pause time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(n.T.Context())
	var asking sync.WaitGroup
	asking.Go(func() {
		for retry.Wait(ctx, pause) == nil {
			if reply, err := n.Try(n.processURL(process), n.Envelope("<t:ask>1</t:ask>")); err != nil || reply.Status != http.StatusOK {
				n.T.Errorf("a call of %s has failed: %v, %s", process, err, reply.Doc)
				return
			}
		}
	})
	stop = func() { cancel(); asking.Wait() }
	n.T.Cleanup(stop)
	return stop
}
