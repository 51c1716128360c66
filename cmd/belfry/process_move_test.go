package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/broker/workflow"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

const moveFacts = "concat(/*/@agent, ' ', /*/@from, ' ', /*/@to, ' ', /*/@cause)"

func TestAnAgentMovesWithItsStateItsCallsAndItsTimers(t *testing.T) {
	t.Parallel()
	w, p := startWAN(t, "east west south", append([]string{"--placement", "isolated"}, steady...)...), openPartners(t)
	door, other := w.nodes[0], w.nodes[1]
	moves := other.followProcess("p/moves")
	version := func(reply string) *workflow.Upload {
		return processOf("p", told+calls("a", "concat('hold', $in)")+"<wait><for>'PT3S'</for></wait>"+calls("b", "$a")+askedMore+replies("more", reply), p.settings("a", "b"))
	}
	address := door.deploy(version("$b"))
	door.Accepted(address, "<t:tell>1</t:tell>")
	p.await(1)
	outcome := other.later(other.processURL("p"), "<t:more>1</t:more>")

	// The call that is under way is not made again, however far its agent goes.
	contains(t, "the order", other.move("p", "a", "n2").saidAll(), "Moved the agent a from n1 to n2")
	other.move("p", "a", "n3").succeeds()
	contains(t, "the order", other.move("p", "a", "n3").saidAll(), "at n3 already")
	contains(t, "the instance", door.run("", "process", "show", "p", door.awaitInstance("p", `"node": "n3"`)).succeeds(), "invoke call", "n3")
	p.release()
	door.awaitInstance("p", "wait in line")
	door.move("p", "coordinator", "n3").succeeds()
	contains(t, "the reply, after the timer", waittest.Receive(t, "the reply", outcome), ">b(a(hold1))<")
	made, _ := p.await(2)
	Equal(t, "the calls", made, "a(hold1)", "b(a(hold1))")
	Equal(t, "the places", []string{door.places("p")}, "a@n3 b@n1 p@n3")
	Equal(t, "the moves", moves.await(t, 3, moveFacts), "a n1 n2 operator", "a n2 n3 operator", "p n1 n3 operator")

	// All else works while the coordinator is away, and after a restart.
	door.Accepted(address, "<t:tell>2</t:tell>")
	id := other.awaitInstance("p", "wait in line")
	door.deploy(version("$in"))
	door.run("", "process", "delete", "p").fails("1 running")
	w.nodes[2].kill()
	w.nodes[2].begin()
	w.settle()
	w.nodes[2].awaitMetric(`workflow_instances{process="p"}`, 1)
	other.run("", "process", "cancel", "p", id).succeeds()
	waittest.For(t, "the first version to go", func() bool {
		return fmt.Sprint(api[workflow.ProcessDetails](door.node, "/processes/p").Versions) == "[{2 0}]"
	})
	contains(t, "a call for no instance", door.outcome(address, "<t:more>2</t:more>"), "noInstance")
	door.awaitForgotten("p")
	door.run("", "process", "delete", "p").succeeds()
	door.deploy(version("$b"))
	door.awaitPlaces("p", "a@n1 b@n1 p@n1")
}

func TestRequestsKeepTheirOrderAndNoCallIsRepeatedWhileTheCoordinatorMoves(t *testing.T) {
	t.Parallel()
	w := startWAN(t, "east west south", append([]string{"--placement", "isolated"}, steady...)...)
	door, p, correlated := w.nodes[0], openPartners(t), `<correlations><correlation set="key"/></correlations>`
	address := door.deploy(processOf("p", told+sets("a", "''")+"<flow><sequence>"+calls("b", "'hold'")+`</sequence><while><condition>true()</condition><pick>
<onMessage partnerLink="client" operation="tell">`+correlated+`<fromParts><fromPart part="p" toVariable="in"/></fromParts>`+sets("a", "concat($a, ' ', $in/@n)")+`</onMessage>
<onMessage partnerLink="client" operation="more">`+correlated+`<sequence>`+replies("more", "$a")+`</sequence></onMessage></pick></while></flow>`, p.settings("b")))
	door.Accepted(address, "<t:tell>1</t:tell>")
	p.await(1)
	// What goes by way of the second node is overtaken.
	for _, other := range []string{"east", "south"} {
		w.change("west", other, func(l *wanLink) { l.delay = 60 * time.Millisecond })
	}
	var sent []string
	for _, to := range []string{"n2", "n3", "n2", "n1"} {
		moving := door.move("p", "p", to)
		for done := false; !done || len(sent)%50 != 0; {
			sent = append(sent, fmt.Sprint(len(sent)))
			door.Accepted(address, `<t:tell n="`+sent[len(sent)-1]+`">1</t:tell>`)
			done = done || strings.Contains(moving.stdout.String()+moving.stderr.String(), "\n")
			if len(sent)%10 == 0 { // which paces them
				door.places("p")
			}
		}
		moving.succeeds()
	}
	Equal(t, "the order", strings.Fields(door.outcome(address, "<t:more>1</t:more>")), sent...)
	made, _ := p.await(1)
	Equal(t, "the calls, of which one has been under way all the time", made, "b(hold)")
}

func TestADrainMovesAgentsAwayAndATargetMayRefuse(t *testing.T) {
	t.Parallel()
	w, p := newWAN(t, append([]string{"--placement", "isolated"}, steady...)...), openPartners(t)
	door, drained := w.addTo("east"), w.addTo("west")
	w.addTo("south", "--outbound-deny", p.Listener.Addr().String())
	w.settle()
	door.deploy(withSLA(processOf("p", told+calls("b", "$in")+calls("a", "concat('hold', $b)")+askedMore+replies("more", "$a"), p.settings("a, node: n2", "b")), "pins: {b: west}"))
	door.awaitPlaces("p", "a@n2 b@n2 p@n1")
	door.Accepted(door.processURL("p"), "<t:tell>1</t:tell>")
	p.await(2)

	door.move("p", "a", "n3").fails("the node n3 refuses: it cannot reach " + p.URL)
	door.move("p", "b", "n1").fails("the SLA pins it to west")
	door.move("p", "c", "n1").fails(`no agent "c": it has coordinator, a, b`)
	door.move("p", "a", "n4").fails(`there is no node "n4"`)
	door.move("q", "a", "n1").fails("no process is deployed")

	draining := door.run("", "node", "drain", "n2", "--wait", "1m")
	door.awaitPlaces("p", "a@n1 b@n2 p@n1")
	if door.topology().Settled {
		t.Error("the drain has settled, with a call under way at the node")
	}
	p.release()
	draining.succeeds()
	contains(t, "the report", door.run("", "process", "sla", "p").succeeds(), "drain", "b would move, but it is pinned to west")
	door.move("p", "a", "n2").fails("the node n2 is drained")
	drained.kill()
	Equal(t, "the answer", []string{door.outcome(door.processURL("p"), "<t:more>1</t:more>")}, "a(holdb(1))")
	made, _ := p.await(2)
	Equal(t, "the calls", made, "b(1)", "a(holdb(1))")

	drained.begin()
	door.order(http.MethodPost, "n2/resume", http.StatusOK, "")
	door.awaitPlaces("p", "a@n2 b@n2 p@n1")
	door.run("pins: {a: south}", "process", "sla", "p", "-").succeeds()
	door.awaitProblem("sla-broken", "the agent a of the process p cannot go where it is pinned: the node n3 refuses")
}
