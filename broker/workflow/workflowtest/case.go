package workflowtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
)

// Partners has the names of the partner links, whose operations take and give a {urn:t}value.
var Partners = []string{"a", "b", "c", "d"}

// A peek sees the pokes before it, and either may fault. A get and a put do neither.
const peek, poke, get, put = "peek", "poke", "get", "put"

// ReadOnly has the operations that are free of side effects.
var ReadOnly = []string{peek, get}

// Services stands for all partners, for one run. Its zero value is ready.
type Services struct {
	mu    sync.Mutex
	pokes []string
	calls []string
}

// Answer returns false for the fault "refusal", whose data is a {urn:t}refusal.
func (s *Services) Answer(partner, operation string, value int) (answer int, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	call := fmt.Sprintf("%s.%s(%d)", partner, operation, value)
	if s.calls = append(s.calls, call); operation == poke {
		s.pokes = append(s.pokes, call)
	}
	if answer = value*3 + int(partner[0]); operation == get || operation == put {
		return answer % modulus, true
	}
	return (answer + len(s.pokes)) % modulus, (value+len(s.pokes))%modulus != 13 || partner > "b"
}

type state struct {
	*Services
	values map[string]int
	// fault is the latest, even if it has been caught.
	fault string
}

func (s *state) fail(name string) bool {
	s.fault = name
	return false
}

// Case is a process, whose one operation takes and gives a {urn:t}value.
type Case struct {
	// Files has "process.bpel" and its import.
	Files map[string]string
	body  statement
}

// Generate makes the same of the same seed.
func Generate(seed uint64) *Case {
	g, variables := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}, []string{"u", "v", "w", "x", "y"}
	var all []statement
	var declared strings.Builder
	for i, v := range variables {
		all = append(all, assign(v, fmt.Sprintf("($in * %d + %d) mod %d", i+1, i, modulus), func(s *state) int { return (s.values["in"]*(i+1) + i) % modulus }))
		fmt.Fprintf(&declared, `<variable name=%q element="t:value"/>`, v)
	}
	r := room{reads: variables, writes: variables}
	body := sequence(append(all, g.block(r, 3), g.block(r, 3), assign("in", "$u + 17 * ($v + 17 * ($w + 17 * ($x + 17 * $y)))", func(s *state) (sum int) {
		for _, v := range slices.Backward(variables) {
			sum = sum*modulus + s.values[v]
		}
		return sum
	}))...)
	var links strings.Builder
	for _, name := range Partners {
		fmt.Fprintf(&links, `<partnerLink name=%q partnerLinkType="t:Link" partnerRole="partner"/>`, name)
	}
	return &Case{map[string]string{"t.wsdl": definitions(), "process.bpel": `<process name="generated" targetNamespace="urn:t" xmlns:t="urn:t"
xmlns:xsd="http://www.w3.org/2001/XMLSchema" xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable">
<import importType="http://schemas.xmlsoap.org/wsdl/" location="t.wsdl" namespace="urn:t"/>
<partnerLinks><partnerLink name="client" partnerLinkType="t:Link" myRole="process"/>` + links.String() + `</partnerLinks>
<variables><variable name="in" element="t:value"/>` + declared.String() + `</variables>
<sequence><receive partnerLink="client" operation="run" variable="in" createInstance="yes"/>
` + body.xml + `<reply partnerLink="client" operation="run" variable="in"/></sequence></process>`}, body}
}

func definitions() string {
	const inAndOut = `<input message="t:value"/><output message="t:value"/>`
	var operations, bound string
	for _, name := range []string{peek, poke, get, put} {
		operations += fmt.Sprintf(`<operation name=%q>%s<fault name="refusal" message="t:refusal"/></operation>`, name, inAndOut)
		bound += fmt.Sprintf(`<operation name=%q><soap:operation soapAction=%[1]q/></operation>`, name)
	}
	return `<definitions targetNamespace="urn:t" xmlns:t="urn:t" xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:soap="http://schemas.xmlsoap.org/wsdl/soap/"
xmlns:plnk="http://docs.oasis-open.org/wsbpel/2.0/plnktype">
<types><schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace="urn:t"><element name="value" type="int"/><element name="refusal" type="string"/></schema></types>
<message name="value"><part name="value" element="t:value"/></message><message name="refusal"><part name="refusal" element="t:refusal"/></message>
<portType name="Process"><operation name="run">` + inAndOut + `</operation></portType><portType name="Partner">` + operations + `</portType>
<binding name="Partner" type="t:Partner"><soap:binding transport="http://schemas.xmlsoap.org/soap/http"/>` + bound + `</binding>
<plnk:partnerLinkType name="Link"><plnk:role name="process" portType="t:Process"/><plnk:role name="partner" portType="t:Partner"/></plnk:partnerLinkType>
</definitions>`
}

// Check says how a run with some input differs from a sequential one, if it does. Its outcome is the number in its reply,
// or the local name of its fault. Only a run that has a fault may make more calls, and none with side effects.
func (c *Case) Check(input int, outcome string, got *Services) error {
	want := &state{Services: new(Services), values: map[string]int{"in": input}}
	expected := ""
	if c.body.run(want) {
		expected = fmt.Sprint(want.values["in"])
	} else {
		expected = want.fault
	}
	got.mu.Lock()
	defer got.mu.Unlock()
	more := slices.Clone(got.calls)
	for _, call := range want.calls {
		i := slices.Index(more, call)
		if i < 0 {
			return fmt.Errorf("the call %s is missing from %v", call, got.calls)
		}
		more = slices.Delete(more, i, i+1)
	}
	switch {
	case outcome != expected:
		return fmt.Errorf("the outcome is %s, and not %s", outcome, expected)
	case !slices.Equal(got.pokes, want.pokes):
		return fmt.Errorf("the calls with side effects are %v, and not %v", got.pokes, want.pokes)
	case len(more) > 0 && want.fault == "", slices.ContainsFunc(more, func(call string) bool { return strings.Contains(call, put) }):
		return fmt.Errorf("the calls %v are too many", more)
	}
	return nil
}
