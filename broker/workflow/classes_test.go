package workflow_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/plan"
)

// Each partner writes the variable of its own name, unless the call says otherwise. The join is at c.
func TestThePapersFiguresGetTheirClassesAndProtocols(t *testing.T) {
	t.Parallel()
	call := func(link, from, to string) string {
		return fmt.Sprintf(`<invoke partnerLink=%q operation="o" inputVariable=%q outputVariable=%q/>`, link, from, to)
	}
	maybe := func(activities ...string) string {
		return "<if><condition>$b</condition>" + strings.Join(activities, "<else>") + strings.Repeat("</else>", len(activities)-1) + "</if>"
	}
	join := `<sequence><assign><copy><from>concat($a, $b)</from><to variable="c"/></copy></assign>` + call("c", "c", "c") + "</sequence>"
	apart, inARow := call("a", "in", "a")+call("b", "in", "b"), call("a", "in", "a")+call("b", "a", "b")
	for _, c := range []struct{ activities, asked, want string }{
		{apart + join, "pipeline", "alpha direct"},
		{apart + maybe(join), "auto", "alpha1 direct, modified"},
		{apart + maybe(call("d", "b", "a")) + join, "request-response", "alpha2 request-response"},
		{inARow + join, "auto", "beta pipeline"},
		{inARow + join, "combined", "beta combined"},
		{inARow + call("d", "b", "d") + call("b", "d", "b") + join, "auto", "beta direct"},
		{inARow + maybe(join), "direct", "beta1 direct, modified"},
		{inARow + maybe(call("d", "b", "a")) + join, "auto", "beta2 combined"},
		{"<if><condition>$in</condition>" + call("a", "in", "a") + "<else>" + call("b", "in", "a") + "</else></if>" + call("c", "a", "c"), "auto", "none direct"},
		{"<repeatUntil><sequence>" + call("b", "in", "b") + join + call("a", "c", "a") + "</sequence><condition>$a</condition></repeatUntil>", "combined", "beta1 combined"},
	} {
		source, err := workflow.Read(figure(c.activities, c.asked))
		if err != nil {
			t.Fatal(err)
		}
		o, got := compile(source), []string(nil)
		for _, j := range o.Joins {
			for _, a := range o.Arrows {
				if _, how := a.Label(); a.From == j.First && a.To == j.Station && o.Stations[j.First].Agent+o.Stations[j.Second].Agent+o.Stations[j.Station].Agent == "abc" {
					got = append(got, fmt.Sprint(j.Class, " ", how))
				}
			}
		}
		if !slices.Equal(got, []string{c.want}) {
			t.Errorf("got %q, want %q, of %s\n%+v", got, c.want, c.activities, o.Joins)
		}
	}
}

func TestALoopsTestStaysWithTheCallThatItReads(t *testing.T) {
	t.Parallel()
	call := func(link, from string) string {
		return fmt.Sprintf(`<scope><variables><variable name="r" element="t:e"><from>$%s</from></variable></variables>
<invoke partnerLink=%q operation="o" inputVariable="r" outputVariable=%[2]q/></scope>`, from, link)
	}
	source, err := workflow.Read(figure("<repeatUntil><sequence>"+call("b", "c")+"<while><condition>$b</condition><sequence>"+call("a", "b")+call("b", "a")+"</sequence></while>"+call("c", "b")+
		"</sequence><condition>$c</condition></repeatUntil>", "auto"))
	if err != nil {
		t.Fatal(err)
	}
	p, _ := source.Compile(func(string) []string { return nil })
	nodes := p.Regions[0].Nodes
	if test := nodes[slices.IndexFunc(nodes, func(n *plan.Node) bool { return n.Op == plan.Op_OP_UNLESS })]; p.Agents[test.Agent] != "c" {
		t.Errorf("it is with %q, which costs a message at the end", p.Agents[test.Agent])
	}
}

func figure(activities, protocol string) *workflow.Upload {
	var links, variables, partners string
	for _, name := range []string{"a", "b", "c", "d", "in"} {
		links += fmt.Sprintf(`<partnerLink name=%q partnerLinkType="t:L" partnerRole="r" myRole="r"/>`, name)
		variables += fmt.Sprintf(`<variable name=%q element="t:e"/>`, name)
		partners += name + ": {read-only: o}, "
	}
	return &workflow.Upload{Main: "p", Settings: "{protocol: " + protocol + ", partners: {" + partners + "}}", Files: map[string]string{
		"w": `<definitions targetNamespace="urn:t" xmlns:t="urn:t" xmlns="http://schemas.xmlsoap.org/wsdl/"><message name="m"><part name="p" element="t:e"/></message>
<portType name="P"><operation name="o"><input message="t:m"/><output message="t:m"/></operation></portType><partnerLinkType name="L"><role name="r" portType="t:P"/></partnerLinkType></definitions>`,
		"p": `<process name="p" targetNamespace="urn:t" xmlns:t="urn:t" xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable">
<import importType="http://schemas.xmlsoap.org/wsdl/" location="w"/><partnerLinks>` + links + `</partnerLinks><variables>` + variables + `</variables>
<sequence><receive partnerLink="in" operation="o" variable="in" createInstance="yes"/>` + activities + `<reply partnerLink="in" operation="o" variable="c"/></sequence></process>`,
	}}
}
