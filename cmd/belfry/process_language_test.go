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
			`<variable name="z" element="t:ask"><from variable="in"/></variable></variables><wait><for>'PT1H'</for></wait></scope></forEach>`, "limit of 32MiB", nil, 1},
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

func TestACopyChangesOnlyItsTarget(t *testing.T) {
	t.Parallel()
	n := serve(t)
	address := n.deploy(processOf("p", asked+`<assign>
<copy><from><literal><t:answer xmlns="urn:d" xmlns:i="http://www.w3.org/2001/XMLSchema-instance" id=""><a k="v" i:nil="true"/>text<b/><c/><d>kept</d></t:answer></literal></from><to variable="out"/></copy>
<copy><from>$in/@id</from><to>$out/@id</to></copy><copy><from>concat('&lt;', 0.5 * 3)</from><to variable="out"><query>*[1]</query></to></copy>
<copy><from>true()</from><to>$out/text()</to></copy><copy><from>$in/*</from><to>$out/*[2]</to></copy>
<copy keepSrcElementName="yes"><from>$in/*</from><to>$out/*[3]</to></copy><copy ignoreMissingFromData="yes"><from>$in/absent</from><to>$out/*[4]</to></copy>
</assign><reply partnerLink="client" operation="ask" variable="out"/>`, ""))
	reply := n.Post(address, `<t:ask id="&quot;&amp;"><item n="1"><part/>é</item></t:ask>`).Doc
	for expression, want := range map[string]string{
		"//t:answer/@id": `"&`, "//t:answer/*[1]": "<1.5", "//t:answer/*[1]/@*": "v", "//t:answer/text()": "true", "//t:answer/*[4]": "kept",
		"concat(namespace-uri(//t:answer/*[2]), local-name(//t:answer/*[2]))": "urn:db", "//t:answer/*[2][@n=1][part]": "é", "//t:answer/item[@n=1][part]": "é",
	} {
		Equal(t, expression, XPath(t, reply, expression), want)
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
