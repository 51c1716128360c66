package workflow_test

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/plan"
	"github.com/belfry-mq/belfry/docs/examples"
)

// loan returns that example, with some text replaced in all its files.
func loan(t testing.TB, replacements ...string) *workflow.Upload {
	u := &workflow.Upload{Main: "loan.bpel", Files: map[string]string{}}
	for _, name := range []string{"loan.bpel", "loan.wsdl", "loan.yaml"} {
		text, err := fs.ReadFile(examples.Files, "loan/"+name)
		if u.Files[name] = strings.NewReplacer(replacements...).Replace(string(text)); err != nil {
			t.Fatal(err)
		}
	}
	u.Settings = u.Files["loan.yaml"]
	return u
}

func compile(s *workflow.Source) *plan.Outline {
	_, outline := s.Compile(func(string) []string { return nil })
	return outline
}

func TestWhatIsWrongIsRefusedByNameAndLine(t *testing.T) {
	t.Parallel()
	const reply = `<reply `
	for _, c := range [][3]string{
		{reply, `<validate variables="case"/>` + reply, "loan.bpel, line 58: <validate> is not supported"},
		{reply, `<extensionActivity/>` + reply, "<extensionActivity> is not supported"},
		{reply, reply + `colour="red" `, "the attribute colour of <reply> is not supported"},
		{reply, `<rethrow/>` + reply, "must be in a fault handler"},
		{reply, `<wait><for>PT5S</for></wait>` + reply, "needs quotes"},
		{reply, `<flow><links><link name="l"/></links><empty/></flow>` + reply, "the link l needs a source and a target"},
		{reply, `<flow><links><link name="l"/></links><sequence><empty><targets><target linkName="l"/></targets></empty><empty><sources><source linkName="l"/></sources></empty></sequence></flow>` + reply, "part of a cycle"},
		{reply, `<scope><partnerLinks><partnerLink name="officer" partnerLinkType="t:Records" partnerRole="service"/></partnerLinks><empty/></scope>` + reply, "a second partner link officer"},
		{`<receive `, `<empty/><receive `, "before there is an instance"},
		{"$rating &lt; 600", "$ratnig", `line 28: no variable "ratnig"`},
		{"$rating &lt; 600", "$rating &lt;", "line 28: the expression"},
		{`name="case" element="t:case"`, `name="case" element="t:cas"`, "line 18: no import declares the element"},
		{`name="case" element="t:case"`, `name="case" element="t:1 x"`, "is no name"},
		{`operation="review"`, `operation="revue"`, `has no operation "revue"`},
		{`name="body" element="t:case"`, `name="body" type="t:case"`, "the part body of the message case has a type"},
		{`location="loan.wsdl"`, `location="lone.wsdl"`, "cannot read the import"},
		{"docs.oasis-open.org/wsbpel/2.0/process/executable", "schemas.xmlsoap.org/ws/2003/03/business-process/", "BPEL4WS"},
		{"timeout: 5m", "timeout: soon", "the settings: line 1: the timeout"},
		{"timeout: 5m", "abort-if: $rating > $decision", "exactly one variable"},
		{"officer: {", "offizer: {", `no partner "offizer"`},
		{"service: officer,", "service: officer, address: 'http://a/',", "only one of"},
		{"service: officer,", "topic: a,", "one-way messages"},
		{"service: officer,", "service: officer, node: n1,", "node goes only with an address"},
		{"topic: loans/decided", "topic: '{urn:belfry:1}agents/x'", "no topic to publish on"},
		{"read-only: rate", "read-only: rat", `no operation "rat"`},
	} {
		if _, err := workflow.Read(loan(t, c[0], c[1])); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %q", c[1], err, c[2])
		}
	}
}

func TestLinesCountHoweverTheyEnd(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"\r\n", "\r"} {
		if _, err := workflow.Read(loan(t, "\n", end, "$rating &lt; 600", "$z")); err == nil || !strings.Contains(err.Error(), "line 28") {
			t.Errorf("%q: got %v", end, err)
		}
	}
}

func TestCallersAreOfferedNoPartnersPort(t *testing.T) {
	t.Parallel()
	var ports string
	for _, name := range []string{"Officer", "Loans"} {
		ports += fmt.Sprintf(`<binding name=%q type="t:%[1]s" xmlns:s="http://schemas.xmlsoap.org/wsdl/soap/"><s:binding/></binding><service name="%[1]sService"><port name="p" binding="t:%[1]s"/></service>`, name)
	}
	source, err := workflow.Read(loan(t, "</definitions>", ports+"</definitions>"))
	if err != nil {
		t.Fatal(err)
	}
	if bundle, err := source.WSDL(); err != nil || len(bundle) != 1 || strings.Contains(string(bundle[0]), "OfficerService") || !strings.Contains(string(bundle[0]), "LoansService") {
		t.Errorf("got %s, %v", bundle, err)
	}
}

func FuzzRead(f *testing.F) {
	u := loan(f)
	f.Add(u.Files["loan.bpel"], u.Files["loan.wsdl"], u.Settings)
	f.Fuzz(func(t *testing.T, process, definitions, settings string) {
		source, err := workflow.Read(&workflow.Upload{Main: "p", Files: map[string]string{"p": process, "loan.wsdl": definitions}, Settings: settings})
		if err != nil {
			return
		}
		_, _ = source.WSDL()
		outline := compile(source)
		if known := slices.Collect(maps.Keys(source.Partners)); slices.ContainsFunc(outline.Agents[1:], func(a string) bool { return !slices.Contains(known, a) }) || len(outline.Picture()) == 0 {
			t.Errorf("the agents are %v", outline.Agents)
		}
	})
}
