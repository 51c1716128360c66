package main

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/cmd/internal/rig/partner"
	"github.com/belfry-mq/belfry/wsn/retry"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// rally has a and b call in turn, three times each.
var rally = asked + sets("b", "''") + "<repeatUntil><sequence>" + calls("a", "$b") + calls("b", "$a") +
	"</sequence><condition>starts-with($b, 'b(a(b(a(b')</condition></repeatUntil>" + replies("ask", "$b")

func (c *cluster) sum(metric string) (sum float64) {
	for _, m := range c.nodes {
		sum += m.metric(metric)
	}
	return sum
}

func TestAnSLAIsDeployedCheckedAndChanged(t *testing.T) {
	t.Parallel()
	n, p, dir := serve(t, "--node", "n1"), openPartners(t), t.TempDir()
	u := processOf("p", asked+"<if><condition>$in = 1</condition><empty/><elseif><condition>$in = 2</condition><sequence>"+calls("a", "$in")+"</sequence></elseif></if>"+
		sets("b", "0")+"\n<while name='twice'><condition>$b != 2</condition><sequence>"+sets("b", "$b + 1")+"</sequence></while>"+
		"\n<pick name='next'><onMessage partnerLink='client' operation='more'><correlations><correlation set='key' initiate='yes'/></correlations><empty/></onMessage>"+
		"<onAlarm><for>'PT0S'</for><empty/></onAlarm></pick>"+replies("ask", "$in"), "")
	write(t, dir+"/t.wsdl", u.Files["t.wsdl"])
	write(t, dir+"/p.yaml", p.settings("a"))
	file := write(t, dir+"/p.bpel", u.Files["p.bpel"])
	for text, cause := range map[string]string{
		"# quick\ngoal: response time under 3": `p.sla.yaml: line 2: the threshold is "3"`,
		"goal: least load\npins:\n  b: n1":     `line 3: the process has no agent "b": it has coordinator, a`,
		"pins:\n  a: {cluster: n1}":            `line 2: there is no cluster "n1"`,
	} {
		write(t, dir+"/p.sla.yaml", text)
		n.run("", "process", "deploy", file).fails(cause)
	}
	write(t, dir+"/p.sla.yaml", "\uFEFFgoal: Response time under 1 minute\r\npins: {a: n1}\r\n")
	contains(t, "the deployment", n.run("", "process", "deploy", file).saidAll(), "p.sla.yaml is in force")
	for _, text := range []string{"1", "2", "2", "3", "3", "3"} {
		n.outcome(n.processURL("p"), "<t:ask>"+text+"</t:ask>")
	}
	waittest.For(t, "the verdict", func() bool { return n.slaOf("p").State == workflow.Met })
	var branches []string
	for _, b := range n.slaOf("p").Branches {
		branches = append(branches, fmt.Sprint(strings.Fields(b.Arm)[0], " ", b.Taken))
	}
	Equal(t, "the branches", branches, "then 1", "elseif 2", "else 3", "again 12", "done 6", "onAlarm 6")
	n.awaitMetric(`workflow_branches_total{activity="while twice",arm="again",line="7",process="p"}`, 12)
	n.awaitMetric(`workflow_sla_threshold{process="p"}`, 60)
	contains(t, "the report", n.run("", "process", "sla", "p").succeeds(), "Response time under 1 minute", "met", " ms", "while twice")

	n.run("goal: least fuss", "process", "sla", "p", "-").fails(`line 1: the goal is about "fuss"`)
	n.run("goal: fewest messages\npins: {a: n1}", "process", "sla", "p", "-").succeeds()
	n.crash("--node", "n1")
	u.Settings = p.settings("a")
	n.deploy(u)
	contains(t, "the process", n.run("", "process", "show", "p").succeeds(), "fewest messages", "on version 1")
	Equal(t, "the file", []string{n.run("", "process", "sla", "p", "--text").succeeds()}, "goal: fewest messages\npins: {a: n1}")
	write(t, dir+"/p.yaml", "protocol: centralised\n"+p.settings("a"))
	n.run("", "process", "deploy", file, "--sla", write(t, dir+"/other.yaml", "pins: {a: n1}")).fails(`no agent "a"`)
	n.run("", "process", "sla", "p", "--remove").succeeds()
	Equal(t, "the goal", []string{n.slaOf("p").Goal}, "")
}

func TestAgentsFindTheirPlacesByThemselves(t *testing.T) {
	t.Parallel()
	w, p := startWAN(t, "east west south", append([]string{"--placement", "isolated"}, steady...)...), openPartners(t)
	door := w.nodes[0]
	moves := func(process string) float64 {
		return w.sum(`workflow_moves_total{cause="goal",process="` + process + `"}`)
	}
	ended := func(process string, more float64) {
		metric := `workflow_instances_ended_total{outcome="completed",process="` + process + `"}`
		until := w.sum(metric) + more
		waittest.For(t, "more instances", func() bool { return w.sum(metric) >= until })
	}

	// Each of two neighbours sees at the same moment that it would do better beside the other.
	events := door.followProcess("rally0/moves")
	var stops []func()
	for i := range 4 {
		door.deploy(withSLA(processOf(fmt.Sprint("rally", i), rally, p.settings("a, node: n2", "b, node: n3")), "goal: least bandwidth\nrest: 1s\npins: {coordinator: n1}"))
		stops = append(stops, door.keepAsking(fmt.Sprint("rally", i), 100*time.Millisecond))
	}
	for i, stop := range stops {
		name := fmt.Sprint("rally", i)
		waittest.For(t, "a move", func() bool { return moves(name) > 0 })
		ended(name, 12)
		stop()
		if r := door.slaOf(name); moves(name) != 1 || r.Agents[0].Node != r.Agents[1].Node || r.State != workflow.Pursued {
			t.Errorf("after %v moves: %+v", moves(name), r)
		}
	}
	Equal(t, "the costs of the move", events.await(t, 1, "string(/*/@costAfter < /*/@costBefore div 2 and contains(/*, 'for least bandwidth'))"), "true")
	Equal(t, "the bytes of probes, which this goal does not need", []float64{w.sum(`workflow_placement_bytes_total{process="rally0",purpose="probing"}`)}, 0)

	// After an operator's order it rests, although it knows better.
	door.run("goal: least bandwidth\nrest: 1h\npins: {coordinator: n1, b: n3}", "process", "sla", "rally1", "-").succeeds()
	door.move("rally1", "a", "n1").succeeds()
	stop := door.keepAsking("rally1", 100*time.Millisecond)
	waittest.For(t, "it to say so", func() bool {
		a := door.slaOf("rally1").Agents[0]
		return a.Node == "n1" && strings.Contains(a.Hindrance, "rests")
	})
	// With the opposite goal it shuns its neighbours.
	door.run("goal: most messages\nrest: 1s\npins: {coordinator: n1, b: n1}", "process", "sla", "rally1", "-").succeeds()
	waittest.For(t, "it to leave them", func() bool {
		r := door.slaOf("rally1")
		return len(r.Agents) == 3 && r.Agents[0].Node != "n1" && r.Agents[1].Node == "n1"
	})
	stop()

	// The coordinator goes where its agents are, unless the goal is only watched.
	door.deploy(withSLA(processOf("far", asked+calls("a", "$in")+"<wait><for>'PT0S'</for></wait>"+calls("a", "$a")+replies("ask", "$a"), p.settings("a, node: n2")),
		"goal: fewest messages\nmove: false\npins: {a: n2}"))
	stop = door.keepAsking("far", 100*time.Millisecond)
	ended("far", 12)
	if r := door.slaOf("far"); moves("far") != 0 || r.Cost.Value != 4 {
		t.Errorf("after %v moves: %+v, %v", moves("far"), r, r.Cost)
	}
	door.run("goal: fewest messages\npins: {a: n2}", "process", "sla", "far", "-").succeeds()
	door.awaitPlaces("far", "a@n2 far@n2")
	waittest.For(t, "only the request and the reply to cross", func() bool { r := door.slaOf("far"); return r.Cost != nil && r.Cost.Value < 2.01 })
	stop()

	// No neighbour is at a node with less load, so only the random walk finds one.
	door.deploy(processOf("idle", waitsForEver, ""))
	for i := range 30 {
		door.Accepted(door.processURL("idle"), fmt.Sprint("<t:tell>", i, "</t:tell>"))
	}
	door.deploy(withSLA(processOf("light", asked+calls("a", "$in")+replies("ask", "$a"), p.settings("a")), "goal: least load\npins: {light: n1}"))
	stop = door.keepAsking("light", 100*time.Millisecond)
	waittest.For(t, "the agent to leave the load", func() bool { return moves("light") > 0 })
	stop()

	b := openTab(t, door.URL+"/")
	b.visit(door.URL + "/#/processes/rally0")
	b.shows("main", "least bandwidth", "pinned to n1", "its own cost is", "again")
	b.isQuiet()
}

func TestABrokenThresholdIsPushedBackOrElseReported(t *testing.T) {
	t.Parallel()
	w := startWAN(t, "east west", append([]string{"--placement", "isolated"}, steady...)...)
	door := w.nodes[0]
	slow := httptest.NewServer(partner.Service(func(m partner.Message) (string, bool) {
		if m.Path == "/b" {
			_ = retry.Wait(t.Context(), 500*time.Millisecond)
		}
		return `<answer xmlns="urn:t"/>`, true
	}))
	defer slow.Close()
	events, moves := w.nodes[1].followProcess("p/sla"), door.followProcess("p/moves")
	door.deploy(withSLA(processOf("p", asked+calls("a", "$in")+calls("b", "$a")+replies("ask", "$b"), (&partners{Server: slow}).settings("a, node: n2", "b")),
		"goal: response time under 900 ms\npins: {coordinator: n1, b: n1}"))
	stop := door.keepAsking("p", 0)
	defer stop()
	waittest.For(t, "the goal to be met", func() bool { return door.slaOf("p").State == workflow.Met })
	Equal(t, "the places, although there are better", []string{door.places("p")}, "a@n2 b@n1 p@n1")

	// By the time of a, an instance is still far below the threshold. The two after it cannot move.
	w.change("east", "west", func(l *wanLink) { l.delay = 250 * time.Millisecond })
	Equal(t, "the events", events.await(t, 2, "concat(local-name(/*), ' ', /*/@cost > /*/@threshold)"), "SLAViolated true", "SLARecovered false")
	Equal(t, "the moves", moves.await(t, 1, moveFacts), "a n2 n1 push-back")
	door.awaitMetric(`workflow_sla_violations_total{process="p"}`, 1)

	w.change("east", "west", func(l *wanLink) { l.delay = 0 })
	door.run("goal: response time under 100 ms\nrest: 1s", "process", "sla", "p", "-").succeeds()
	Equal(t, "the events", events.await(t, 4, "local-name(/*)")[2:], "SLAViolated", "SLAUnreachable")
	door.awaitProblem("sla-broken", "cannot reach its goal, response time under 100 ms")
	door.awaitMetric(`workflow_sla_violated{process="p"}`, 1)
	Equal(t, "the moves", moves.await(t, 1, moveFacts), "a n2 n1 push-back")
	door.run("", "process", "sla", "p", "--remove").succeeds()
	Equal(t, "the last event", events.await(t, 5, "local-name(/*)")[4:], "SLAWithdrawn")
}

func TestInstancesThatTimeOutBreakATimeGoal(t *testing.T) {
	t.Parallel()
	n, p := serve(t), openPartners(t)
	address := n.deploy(withSLA(processOf("p", told+calls("a", "'hold'"), "timeout: 1s\n"+p.settings("a")), "goal: response time under 500 ms"))
	for i := range 4 {
		n.Accepted(address, fmt.Sprint("<t:tell>", i, "</t:tell>"))
	}
	n.awaitProblem("sla-broken", "misses its goal")
	n.run("goal: cost under 3", "process", "sla", "p", "-").fails("the process calls none")
}

func TestAServiceIsChosenByTheGoal(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2)
	n := c.nodes[0]
	server := httptest.NewServer(partner.Service(func(m partner.Message) (string, bool) {
		_ = retry.Wait(t.Context(), map[string]time.Duration{"/cheap": 150 * time.Millisecond}[m.Path])
		return Element(`answer xmlns="urn:t"`, m.Path[1:]), true
	}))
	defer server.Close()
	c.nodes[1].advertise("check", server.URL+"/cheap", `"attributes": {"price": 1}`)
	c.nodes[1].advertise("check", server.URL+"/fast", `"attributes": {"price": 5}`)
	address := n.deploy(processOf("p", asked+calls("a", "$in")+replies("ask", "$a"), "partners: {a: {service: check}}"))
	for _, wanted := range [][2]string{
		{"goal: least cost", "cheap"},
		{"goal: response time under 3 s", "fast"},
		{"goal: least cost\ncost: {service-execution: 1, price: 1}", "cheap"},
		{"goal: least cost\ncost: {service-execution: 1000, price: 1}", "fast"},
		{"goal: price under 2", "cheap"},
	} {
		n.run(wanted[0]+"\nmove: false", "process", "sla", "p", "-").succeeds()
		var answers []string
		for range 6 {
			answers = append(answers, n.outcome(address, "<t:ask/>"))
		}
		Equal(t, wanted[0], slices.Compact(answers[3:]), wanted[1]) // once both have been timed
	}
	waittest.For(t, "the price to show", func() bool { return c.sum(`workflow_sla_cost{process="p"}`) == 1 })
}
