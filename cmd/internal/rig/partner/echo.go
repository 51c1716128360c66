package partner

import (
	"fmt"
	"strings"

	"github.com/belfry-mq/belfry/broker/workflow"
)

const echoWSDL = `<definitions targetNamespace="urn:echo" xmlns:t="urn:echo" xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:l="http://docs.oasis-open.org/wsbpel/2.0/plnktype">
<message name="text"><part name="text" element="t:text"/></message>
<portType name="Echo"><operation name="ask"><input message="t:text"/><output message="t:text"/></operation><operation name="tell"><input message="t:text"/></operation></portType>
<l:partnerLinkType name="Link"><l:role name="echo" portType="t:Echo"/></l:partnerLinkType></definitions>`

// Text returns the one element of the processes that Echoing makes. The text has no markup.
func Text(text string) string { return `<text xmlns="urn:echo">` + text + `</text>` }

// Echoing returns a process that takes a Text as $in by the operation "ask" or "tell", and then performs some activities.
// Each partner link has a variable of its own name. $out is the reply.
func Echoing(operation string, links []string, activities, settings string) *workflow.Upload {
	var partners, variables strings.Builder
	for _, link := range links {
		fmt.Fprintf(&partners, `<partnerLink name=%q partnerLinkType="t:Link" partnerRole="echo"/>`, link)
		fmt.Fprintf(&variables, `<variable name=%q element="t:text"/>`, link)
	}
	if operation == "ask" {
		activities += `<reply partnerLink="client" operation="ask" variable="out"/>`
	}
	return &workflow.Upload{Main: "echo.bpel", Settings: settings, Files: map[string]string{"echo.wsdl": echoWSDL, "echo.bpel": `<process name="echo" targetNamespace="urn:echo"
xmlns:t="urn:echo" xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable"><import importType="http://schemas.xmlsoap.org/wsdl/" location="echo.wsdl"/>
<partnerLinks><partnerLink name="client" partnerLinkType="t:Link" myRole="echo"/>` + partners.String() + `</partnerLinks>
<variables><variable name="in" element="t:text"/><variable name="out" element="t:text"/>` + variables.String() + `</variables>
<sequence><receive partnerLink="client" operation="` + operation + `" variable="in" createInstance="yes"/>` + activities + `</sequence></process>`}}
}

// Ask returns the activities that send a partner the value of an expression, and keep its answer in a variable.
func Ask(link, expression, answer string) string {
	return invoke(link, expression, `operation="ask" outputVariable="`+answer+`"`)
}

// Tell is Ask for a one-way call.
func Tell(link, expression string) string { return invoke(link, expression, `operation="tell"`) }

func invoke(link, expression, attributes string) string {
	return `<scope><variables><variable name="request" element="t:text"><from>` + expression + `</from></variable></variables>` +
		`<invoke partnerLink="` + link + `" inputVariable="request" ` + attributes + `/></scope>`
}
