package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	documents "github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/plan"
	"github.com/belfry-mq/belfry/broker/workflow/workflowtest"
	"github.com/belfry-mq/belfry/cmd/internal/rig/partner"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestGeneratedProcessesDoOverSeveralNodesWhatASequentialRunDoes(t *testing.T) {
	t.Parallel()
	w := startWAN(t, "east east west", steady...)
	var current atomic.Pointer[workflowtest.Services]
	server := httptest.NewServer(partner.Service(func(m partner.Message) (string, bool) {
		if answer, ok := current.Load().Answer(m.Path[1:2], m.Action, must(strconv.Atoi(m.Text("")))); ok {
			return Element(`value xmlns="urn:t"`, fmt.Sprint(answer)), true
		}
		return `<refusal xmlns="urn:t"/>`, false
	}))
	defer server.Close()
	for i, service := range []string{"a", "a", "a", "b", "b"} {
		w.nodes[i%3].advertise(service, fmt.Sprint(server.URL, "/", service, i), `"terms": {"read_only": ["peek", "get"]}`)
	}
	const processes = 24
	seen := map[string]uint64{}
	for seed := range uint64(processes) {
		c := workflowtest.Generate(seed)
		for i, protocol := range plan.Protocols {
			w.nodes[0].deploy(&workflow.Upload{Main: "process.bpel", Files: c.Files, Settings: fmt.Sprintf(`{protocol: %s, binding: %s, partners: {a: {service: a}, b: {service: b},
c: {address: "%s/c", node: n2, read-only: [peek, get]}, d: {address: "%[3]s/d", node: n3, read-only: [peek, get]}}}`, protocol, []plan.Scheme{plan.Early, plan.FirstProposal}[(int(seed)+i)%2], server.URL)})
			workflowtest.Tally(seen, api[workflow.ProcessDetails](w.nodes[1].node, "/processes/generated").Graph)
			current.Store(new(workflowtest.Services))
			caller := w.nodes[i%3]
			outcome, _, _ := strings.Cut(XPath(t, caller.Post(caller.processURL("generated"), Element("t:value", fmt.Sprint(i))).Doc, "string(//t:value | //faultstring)")[0], ":")
			if err := c.Check(i, outcome, current.Load()); err != nil {
				t.Fatalf("seed %d, %s: %v\n%s", seed, protocol, err, c.Files["process.bpel"])
			}
		}
	}
	if err := workflowtest.CheckTally(seen, processes); err != nil {
		t.Error(err)
	}
	w.nodes[2].awaitForgotten("generated")
}

func TestAProcessIsExplainedDeployedAndCalled(t *testing.T) {
	t.Parallel()
	n, p, dir := serve(t), openPartners(t), t.TempDir()
	u := processOf("trip", asked+calls("a", "concat('hold', $in)")+calls("b", "$in")+calls("c", "concat($a, $b)")+replies("ask", "$c"), "")
	write(t, dir+"/t.wsdl", u.Files["t.wsdl"])
	file := write(t, dir+"/p.bpel", "\uFEFF<?xml version='1.0'?>\r\n"+strings.ReplaceAll(u.Files["p.bpel"], "\n", "\r\n"))
	n.run("", "process", "deploy", file).fails("line 4: the partner link a has no address")
	write(t, dir+"/p.yaml", p.settings("a, read-only: call", "b, read-only: yes", "c"))

	contains(t, "the explanation", n.run("", "process", "explain", file, "--svg", dir+"/p.svg").succeeds(), "trip runs as 4 agents: trip, a, b, c", "direct", "alpha")
	Equal(t, "the picture's agents", XPath(t, must(os.ReadFile(dir+"/p.svg")), "//*[@class='agent']"), "trip", "a", "b", "c", "trip")
	Equal(t, "the joins", printed[plan.Outline](n, "process", "explain", file).Joins, plan.Join{Station: 3, First: 1, Second: 2, Class: plan.Alpha}, plan.Join{Station: 3, First: 2, Second: 1, Class: plan.Alpha})
	Equal(t, "the address", strings.Fields(n.run("", "process", "deploy", file).succeeds()), n.processURL("trip"))
	_, description := n.request(http.MethodGet, "/processes/trip?wsdl", "")
	Equal(t, "the WSDL", XPath(t, []byte(description), "//@location"), n.processURL("trip")+"?wsdl=1", n.processURL("trip"))

	// The second call does not wait for the first, since neither has side effects. The third waits for both.
	outcome := n.later(n.processURL("trip"), "<t:ask>&lt;1</t:ask>")
	made, _ := p.await(2)
	contains(t, "the calls", fmt.Sprint(len(made), made), "2 [", "a(hold<1)", "b(<1)")
	id := n.awaitInstance("trip", `"agent": "a"`)
	contains(t, "the list", n.run("", "process", "list", "trip").succeeds(), id)
	contains(t, "the instance", n.run("", "process", "show", "trip", id).succeeds(), "invoke call", "$in", "&lt;1")
	n.awaitMetric(`workflow_instances{process="trip"}`, 1)
	p.release()
	contains(t, "the reply", waittest.Receive(t, "the reply", outcome), ">c(a(hold&lt;1)b(&lt;1))<")
	n.awaitMetric(`workflow_instances_ended_total{outcome="completed",process="trip"}`, 1)

	modern := n.With(Element("wsa:MessageID", "urn:1"))
	modern.Version = soap.V12
	Equal(t, "a reply in SOAP 1.2", XPath(t, modern.Post(n.processURL("trip"), "<t:ask>2</t:ask>").Doc, "//wsa:RelatesTo | //t:answer"), "urn:1", "c(a(hold2)b(2))")
	contains(t, "a fault in it", string(modern.Post(n.processURL("trip"), "<t:ask>no</t:ask>").Doc), "Subcode", "refused", "sold out")
	contains(t, "another element", n.outcome(n.processURL("trip"), "<t:other/>"), "takes no message", "{urn:t}ask")
	contains(t, "a mandatory header", string(n.With(`<t:h s:mustUnderstand="1"/>`).Post(n.processURL("trip"), "<t:ask/>").Doc), "MustUnderstand")
	n.awaitForgotten("trip")
	contains(t, "the process", n.run("", "process", "show", "trip").succeeds(), "0 on version 1", "alpha")
	n.run("", "process", "delete", "trip").succeeds()
	contains(t, "a call", n.outcome(n.processURL("trip"), "<t:ask/>"), "no process is deployed")
}

func TestAWrongDeploymentIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	n := serve(t, "--outbound-deny", "127.0.0.2")
	for settings, words := range map[string]string{
		"partners: {a: 'http://127.0.0.2/'}":                        "the address of the partner a cannot be used",
		"partners: {a: {address: 'http://127.0.0.1:1/', node: n9}}": `no node \"n9\"`,
		"node: n9":           `no node \"n9\"`,
		"\nprotocol: direkt": "line 2: the protocol",
	} {
		n.plainly(http.StatusBadRequest, words, http.MethodPost, "/processes", string(must(json.Marshal(processOf("p", asked+calls("a", "1"), settings)))))
	}
	n.plainly(http.StatusBadRequest, "line 7: <validate> is not supported", http.MethodPost, "/processes", string(must(json.Marshal(processOf("p", asked+"\n<validate/>", "")))))
	contains(t, "the list", n.run("", "process", "list").saidAll(), "No process is deployed")
}

func TestInstancesFinishOnTheVersionThatTheyBeganWith(t *testing.T) {
	t.Parallel()
	n := serve(t)
	version := func(word string) *workflow.Upload {
		return processOf("p", waitsForEver+replies("more", "concat('"+word+"', $in)"), "")
	}
	versions := func() []workflow.Version { return api[workflow.ProcessDetails](n, "/processes/p").Versions }
	address := n.deploy(version("old"))
	for range 2 {
		n.sending("Idempotency-Key", "k").Accepted(address, "<t:tell>1</t:tell>")
	}
	n.awaitInstance("p", "receive more")
	n.deploy(version("new"))
	n.deploy(version("new"))
	n.Accepted(address, "<t:tell>2</t:tell>")
	waittest.For(t, "the second", func() bool { return len(n.instances("p")) == 2 })
	n.crash()
	Equal(t, "the versions", versions(), workflow.Version{Number: 2, Instances: 1}, workflow.Version{Number: 1, Instances: 1})
	n.run("", "process", "delete", "p").fails("has instances")
	Equal(t, "the answers", []string{n.outcome(address, "<t:more>2</t:more>"), n.outcome(address, "<t:more> 1 </t:more>")}, "new2", "old1")
	Equal(t, "the versions", versions(), workflow.Version{Number: 2})

	// A message may overtake the one that begins its instance.
	early, stray := n.later(address, "<t:more>3</t:more>"), n.later(address, "<t:more>4</t:more>")
	waittest.For(t, "both to wait", func() bool { return api[workflow.ProcessDetails](n, "/processes/p").Mailboxes[0].Backlog == 2 })
	n.Accepted(address, "<t:tell>3</t:tell>")
	contains(t, "the answers", waittest.Receive(t, "a reply", early)+waittest.Receive(t, "a fault", stray), "new3", "noInstance")
	n.Accepted(address, "<t:tell>5</t:tell>")
	n.awaitInstance("p", "receive more")
	n.run("", "process", "delete", "p", "--force").succeeds()
}

func TestAStepHappensOnceAcrossACrashAndAFailover(t *testing.T) {
	t.Parallel()
	c, p := startCluster(t, 3), openPartners(t)
	first, second, third := c.nodes[0], c.nodes[1], c.nodes[2]
	results := third.createPullPoint("")
	third.Subscribe(results, "t:done")
	first.deploy(processOf("p", told+calls("a", "$in")+calls("b", "concat('hold', $a)")+notes("$b")+"<wait><for>'PT2S'</for></wait>"+notes("'later'"),
		"topics: '{urn:t}start'\n"+p.settings("a, node: n3", "b, node: n2")+"  log: {topic: '{urn:t}done'}"))
	third.Accepted(third.Broker(), Element("wsnt:Notify", Element("wsnt:NotificationMessage", Topic("wsnt:Topic", "Concrete", "t:start"), Element("wsnt:Message", "<t:tell>1</t:tell>"))))
	p.await(2)
	second.kill()
	made, ids := p.await(3)
	Equal(t, "the calls", made, "a(1)", "b(holda(1))", "b(holda(1))")
	if ids[1] != ids[2] || ids[0] == ids[1] {
		t.Errorf("the MessageIDs are %v", ids)
	}
	second.begin()
	c.settle()
	p.release()
	waittest.For(t, "the first result, whose commit sets the timer", func() bool {
		return api[documents.PullPoint](third.node, apiPath(results)).Backlog > 0
	})
	for _, n := range c.nodes {
		n.kill()
	}
	for _, n := range c.nodes {
		n.begin()
	}
	c.settle()
	contains(t, "what is published", strings.Join(third.collect(results, 2), ","), "b(holda(1))", "later")
	third.awaitForgotten("p")
	_, ids = p.await(3) // a handover may have repeated the second once more
	Equal(t, "the MessageIDs, and what else is published", []int{len(slices.Compact(ids)), len(third.Pull(results, ""))}, 2, 0)
}

func TestAnInstanceGoesOnFromABackup(t *testing.T) {
	t.Parallel()
	n, file := serve(t), filepath.Join(t.TempDir(), "backup")
	n.Accepted(n.deploy(processOf("p", waitsForEver+replies("more", "$in"), "")), "<t:tell>1</t:tell>")
	n.awaitInstance("p", "receive more")
	n.run("", "backup", file).succeeds()
	n.kill()
	n.data = t.TempDir()
	launch(t, "", "restore", file, "--data", n.data).succeeds()
	n.start()
	Equal(t, "the answer", []string{n.outcome(n.processURL("p"), "<t:more>1</t:more>")}, "1")
}

func TestLargeVariablesCrossACluster(t *testing.T) {
	t.Parallel()
	c, p, large := startCluster(t, 3, steady...), openPartners(t), strings.Repeat("x", 1<<20)
	address := c.nodes[0].deploy(processOf("p", asked+calls("a", "$in")+calls("b", "$a")+replies("ask", "string-length(concat($in, $b))"), p.settings("a, node: n2", "b, node: n3")))
	Equal(t, "the answer", []string{c.nodes[0].outcome(address, Element("t:ask", large))}, fmt.Sprint(2*len(large)+len("b(a())")))
}

func TestHoweverAnInstanceFailsItsCallerIsAnsweredAndItsAgentsForget(t *testing.T) {
	t.Parallel()
	w, p := startWAN(t, "east west", steady...), openPartners(t)
	n, faulted := w.nodes[0], w.nodes[1].createPullPoint("")
	w.nodes[1].run("", "subscription", "create", faulted, "{urn:belfry:1}processes/p/faults").succeeds()
	deploy := func(more string) string {
		return n.deploy(processOf("p", asked+calls("a", "'first'")+calls("b", "$in")+calls("c", "concat($a, $b)")+replies("ask", "$c"),
			"protocol: request-response\n"+p.settings("a, node: n2, read-only: call", "b, read-only: call", "c, node: n2")+more))
	}
	address := deploy("abort-if: contains($b, 'dear')")
	contains(t, "a fault", n.outcome(address, "<t:ask>no</t:ask>"), "refused", "sold out")
	contains(t, "what is published", w.nodes[1].collect(faulted, 1)[0], "partner b")
	contains(t, "the process's condition", n.outcome(address, "<t:ask>dear</t:ask>"), "processAborted", "contains($b, 'dear')")
	picky := n.With(`<belfry:AbortIf xmlns:x="urn:t">$a/self::x:answer = 'a(first)'</belfry:AbortIf>`)
	contains(t, "the caller's", string(picky.Post(address, "<t:ask>1</t:ask>").Doc), "processAborted")
	contains(t, "a wrong one", string(n.With("<belfry:AbortIf>$z</belfry:AbortIf>").Post(address, "<t:ask>1</t:ask>").Doc), "$z is no variable")
	n.awaitForgotten("p")

	outcome := n.later(address, "<t:ask>hold</t:ask>")
	id := n.awaitInstance("p", `"agent": "b"`)
	w.nodes[1].run("", "process", "cancel", "p", id).succeeds()
	contains(t, "a cancellation", waittest.Receive(t, "the fault", outcome), "processCancelled")
	n.run("", "process", "cancel", "p", id).fails("has ended")
	n.awaitForgotten("p")

	// The agents beyond the cut get their messages only when the instance is over.
	address = deploy("timeout: 300ms")
	w.cut(true, "east", "west")
	contains(t, "a time-out", n.outcome(address, "<t:ask>2</t:ask>"), "processTimeout")
	w.cut(false, "east", "west")
	n.awaitForgotten("p")
	if made, _ := p.await(1); strings.Contains(fmt.Sprint(made), "c(") {
		t.Errorf("the calls are %v", made)
	}
}

func TestAPartnerThatIsDownIsTriedUntilItsTimeIsUp(t *testing.T) {
	t.Parallel()
	n, p := serve(t), openPartners(t)
	activities := asked + `<scope><faultHandlers><catch faultName="b:partnerTimeout" xmlns:b="urn:belfry:1">` + sets("a", "'given up'") + `</catch></faultHandlers><sequence>` +
		calls("a", "$in") + "</sequence></scope>" + replies("ask", "$a")
	Equal(t, "the answer", []string{n.outcome(n.deploy(processOf("p", activities, "partners: {a: {service: a, timeout: 100ms}}")), "<t:ask/>")}, "given up")
	outcome := n.later(n.deploy(processOf("p", activities, "partners: {a: {service: a}}")), "<t:ask>1</t:ask>")
	n.awaitInstance("p", "no service is advertised")
	n.awaitProblem("partner-failing", "the partner a of the process p fails")
	n.advertise("a", p.URL+"/a")
	contains(t, "the answer", waittest.Receive(t, "the reply", outcome), "a(1)")
}

func TestRightsApplyToProcesses(t *testing.T) {
	t.Parallel()
	n := serve(t, adminFlags(t)...)
	address := n.asAdmin().deploy(processOf("p", asked+replies("ask", "$in"), "# secret"))
	caller, stranger, viewer := n.addAccount("caller", `"call": ["p"]`), n.addAccount("stranger", `"call": ["q"]`), n.addAccount("viewer", `"role": "read-only"`)
	Equal(t, "the answer", []string{caller.outcome(address, "<t:ask>1</t:ask>")}, "1")
	for who, want := range map[*node]int{n: http.StatusUnauthorized, stranger: http.StatusForbidden} {
		answers(who.Client, address, "<t:ask/>", want)
		status, _ := who.request(http.MethodGet, "/processes/p?wsdl", "")
		Equal(t, "the status of the WSDL", []int{status}, want)
	}
	Equal(t, "the lists", []int{len(api[page[workflow.Process]](caller, "/processes").Items), len(api[page[workflow.Process]](stranger, "/processes").Items)}, 1, 0)
	Equal(t, "the settings", []string{api[workflow.ProcessDetails](viewer, "/processes/p").Settings, api[workflow.ProcessDetails](n.asAdmin(), "/processes/p").Settings}, "", "# secret")
}

func TestTheConsoleDrawsAnInstancesProgress(t *testing.T) {
	t.Parallel()
	n, p := serve(t), openPartners(t)
	b := openTab(t, n.URL+"/")
	b.visit(n.URL + "/#/processes")
	b.shows(".empty", "No processes yet")
	n.Accepted(n.deploy(processOf("trip", told+calls("a", "$in")+calls("b", "'hold'"), p.settings("a", "b"))), "<t:tell>1</t:tell>")
	b.shows("table", "trip")
	b.activate("trip")
	b.shows(".outline .running", "invoke call", "running")
	b.shows(".outline", "receive tell", "done", "direct")
	b.shows("table", "key=1")
	b.activate("End")
	b.activate("End")
	b.shows("main", "None is running")
	b.isQuiet()
}

// It is not parallel, since the demo takes the ports that follow its first.
func TestTheExamplesRunWithOneCommand(t *testing.T) {
	for example, want := range map[string]string{"route": "From the bakery in Mill Lane, cross the bridge to the library in Bell Street.", "loan": "approved by an officer"} {
		_, port, _ := net.SplitHostPort(freeAddress(t))
		demo := launch(t, "", "demo", example, "--port", port)
		waittest.For(t, want, func() bool { return strings.Contains(demo.stdout.String(), want) })
		contains(t, "its output", demo.stdout.String(), "runs as 4 agents")
		Equal(t, "the exit status", []int{demo.signal(os.Interrupt)}, 0)
	}
}
