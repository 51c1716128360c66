package main

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/belfry-mq/belfry/wsn/soaptest"
)

// The conformance suite has the plain cases: see "belfry-lab bpel".
func TestTheCornersOfTheLanguageAreTheSameCentralisedAndSplit(t *testing.T) {
	t.Parallel()
	n := serve(t)
	from := func(link, condition string) string {
		return `<sources><source linkName="` + link + `"><transitionCondition>` + condition + `</transitionCondition></source></sources>`
	}
	to := func(links ...string) string {
		return `<targets><target linkName="` + strings.Join(links, `"/><target linkName="`) + `"/></targets>`
	}
	flow := func(links string, branches ...string) string {
		return `<flow suppressJoinFailure="yes"><links><link name="` + strings.ReplaceAll(links, " ", `"/><link name="`) + `"/></links>` + strings.Join(branches, "") + "</flow>"
	}
	in := func(parts ...string) string { return "<sequence>" + strings.Join(parts, "") + "</sequence>" }
	const badScope = `<scope><variables><variable name="z" element="t:ask"><from>/absent</from></variable></variables>`
	for name, c := range map[string]struct {
		activities, outcome string
		calls               []string
		agents              int
	}{
		"betweenMessages": {flow("r x y", strings.Replace(asked, "<fromParts>", from("r", "$in = 1")+"<fromParts>", 1),
			in(to("r"), from("x", "$a = 'a(1)'"), calls("a", "$in")), in(to("x"), from("y", "true()"), calls("b", "$a"), sets("out", "concat($b, $in)")),
			`<reply partnerLink="client" operation="ask" variable="out">`+to("y")+"</reply>"), "b(a(1))1", []string{"a(1)", "b(a(1))"}, 3},
		"exitInAFlow": {asked + "<flow><exit/>" + in(calls("a", "1"), calls("b", "1")) + "</flow>", "processTerminated", nil, 1},
		"spinning": {asked + "<flow><while><condition>$in = 1</condition><empty/></while>" + in(calls("a", "1"), sets("in", "2")) + "</flow>" + replies("ask", "$in"),
			"2", []string{"a(1)"}, 1},
		"longLoop": {asked + calls("a", "1") + "<while><condition>3000 > $in</condition>" + sets("in", "$in + 1") + "</while>" + replies("ask", "$in"), "3000", []string{"a(1)"}, 2},
		"linkIntoIsolation": {asked + flow("l", `<scope isolated="yes">`+in(to("l"), replies("ask", "'through'"))+"</scope>", `<scope isolated="yes"><empty>`+from("l", "1")+"</empty></scope>"),
			"through", nil, 1},
		"badStart":  {badScope + asked + "</scope>", "scopeInitializationFailure", nil, 1},
		"badScope":  {asked + badScope + in(calls("a", "1")) + "</scope>", "scopeInitializationFailure", nil, 2},
		"noAddress": {asked + `<invoke partnerLink="log" operation="note" inputVariable="note"/><assign><copy><from variable="in"/><to partnerLink="log"/></copy></assign>`, "uninitializedPartnerRole", nil, 1},
		"doubling":  {asked + "<while><condition>1</condition>" + sets("in", "concat($in, $in)") + "</while>", "limitExceeded", nil, 1},
		"tooMuch": {asked + "<while><condition>1000000 > string-length($in)</condition>" + sets("in", "concat($in, $in)") + "</while>" +
			`<forEach counterName="i" parallel="yes"><startCounterValue>1</startCounterValue><finalCounterValue>1000</finalCounterValue><scope><variables>` +
			`<variable name="z" element="t:ask"><from variable="in"/></variable></variables><wait><for>'PT1H'</for></wait></scope></forEach>`, "limit of 64MiB", nil, 1},
	} {
		for _, protocol := range []string{"centralised", "auto"} {
			p := openPartners(t)
			address := n.deploy(processOf(name, c.activities, "protocol: "+protocol+"\n"+p.settings("a", "b")))
			contains(t, name+", "+protocol, n.outcome(address, "<t:ask>1</t:ask>"), c.outcome)
			made, _ := p.await(0)
			Equal(t, "the calls of "+name, made, c.calls...)
		}
		contains(t, name, n.run("", "process", "show", name).succeeds(), fmt.Sprint("runs as ", c.agents, " agent"))
	}
}

func TestAnEndlessLoopHoldsUpNothing(t *testing.T) {
	t.Parallel()
	n := serve(t)
	address := n.deploy(processOf("p", asked+"<while><condition>$in/*[count(../*) > 0]</condition><empty/></while>"+replies("ask", "'short'"), "callers-may-abort: no"))
	n.later(address, "<t:ask>"+strings.Repeat("<a/>", 1000)+"</t:ask>")
	n.awaitInstance("p", "while")
	Equal(t, "another instance's answer", []string{n.outcome(address, "<t:ask/>")}, "short")
	contains(t, "a condition", string(n.With("<belfry:AbortIf>$in</belfry:AbortIf>").Post(address, "<t:ask/>").Doc), "takes no AbortIf")
	n.run("", "process", "delete", "p", "--force").succeeds()
}
