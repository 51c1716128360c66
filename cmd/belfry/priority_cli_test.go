package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/belfry-mq/belfry/pde"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

const boilerRules = `namespaces: {p: "urn:plant"}
rules:
  - name: hot
    class: critical
    topic: "{urn:plant}boiler//."
    fields:
      p:temperature: {min: 80}
      "@zone": [a, b]
  - class: low
    publisher: http://chatty/
`

func notifyOf(messages ...wsn.Message) string {
	notify := new(soap.Notify)
	for _, m := range messages {
		notify.Messages = append(notify.Messages, soap.Notification{Message: m})
	}
	return string((&soap.Envelope{Version: soap.V12, Body: notify}).Bytes())
}

func TestPriorityCheckNeedsNoBroker(t *testing.T) {
	t.Parallel()
	contains(t, "the report", launch(t, "", "priority", "check", rulesFile(t, boilerRules)).succeeds(),
		"Rules: 2, groups: 2, fields: 2, signatures: 3", "critical  8       1s        as set    rules", `warning: line 3: the rule "hot" splits a topic`)
	contains(t, "the report", launch(t, "classes: [{name: a, weight: 1, lifetime: 30d}, {name: normal, weight: 1, lifetime: unlimited}]", "priority", "check", "-").succeeds(),
		"30d        nothing", "unlimited  default")
	launch(t, "", "priority", "check", rulesFile(t, strings.Replace(boilerRules, "low", "lowest", 1))).fails(`priorities.yaml: line 9: there is no class "lowest"`)
	launch(t, "", "priority", "check", "absent.yaml").fails("absent.yaml")
	launch(t, "", "priority", "check").fails("name a file of rules")
}

func TestPriorityExplainWithAFileOfRules(t *testing.T) {
	t.Parallel()
	rules := rulesFile(t, boilerRules)
	explain := func(message string, flags ...string) *process {
		return launch(t, message, append([]string{"priority", "explain", "-", "--rules", rules}, flags...)...)
	}
	const hot, cool = `<r xmlns="urn:plant" zone="a"><temperature> 91.5 </temperature></r>`, `<r zone="a"/>`
	notify := notifyOf(
		wsn.Message{Topic: "{urn:plant}boiler/one", Payload: wsn.Element{XML: []byte(hot)}},
		wsn.Message{Topic: "{urn:plant}boiler", Payload: wsn.Element{XML: []byte(cool)}},
		wsn.Message{Payload: wsn.Element{XML: []byte(hot)}, Producer: &wsn.Endpoint{Address: "http://chatty/"}},
	)
	const want = `Message 1, on {urn:plant}boiler/one: critical, by the rule "hot" on line 3
  p:temperature = "91.5"
  @zone = "a"
Message 2, on {urn:plant}boiler: normal, by default, since no rule matches
  p:temperature is absent
  @zone = "a"
Message 3, on no topic, from http://chatty/: low, by the rule on line 9
`
	for _, saved := range []string{notify, must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(notify))} {
		if got := explain(saved).succeeds(); got != want {
			t.Errorf("got:\n%s", got)
		}
	}
	contains(t, "the JSON", squeezed(explain(`<?xml version="1.0"?>`+hot, "--topic", "{urn:plant}boiler", "--json").succeeds()),
		`"class": "critical"`, `"rule": { "name": "hot", "line": 3 }`, `{ "path": "p:temperature", "value": "91.5" }`)
	contains(t, "the answer", explain(cool, "--topic", "a", "--publisher", "http://chatty/").succeeds(), ": low, by the rule on line 9")

	explain(hot).fails("give a bare payload its --topic")
	explain(hot, "--topic", "a/*").fails("a/*")
	explain("<r>\n<a></r>", "--topic", "a").fails("line 2")
	explain(notify, "--topic", "a").fails("leave out --topic")
	explain(strings.ReplaceAll(notify, "wsnt:Message>", "wsnt:Massage>"), "--topic", "a").fails("Massage")
}

func TestPriorityExplainOwnsUpToAFalsePositive(t *testing.T) {
	t.Parallel()
	const side = 60 // the rules accept the pairs whose sum is even
	rules, values := "false_positive_rate: 0.1\nrules:\n", [2]string{}
	var messages []wsn.Message
	for a := range side {
		values[a%2] += fmt.Sprintf("v%d, ", a)
		for b := 1 - a%2; b < side; b += 2 {
			messages = append(messages, wsn.Message{Topic: "t", Payload: wsn.Element{XML: fmt.Appendf(nil, `<r a="v%d" b="v%d"/>`, a, b)}})
		}
	}
	for _, list := range values {
		rules += fmt.Sprintf("- {class: high, fields: {'@a': [%s], '@b': [%[1]s]}}\n", list)
	}
	args := []string{"priority", "explain", "-", "--rules", rulesFile(t, rules)}
	text := launch(t, notifyOf(messages...), args...).succeeds()
	var result struct{ Messages []pde.Explanation }
	if err := json.Unmarshal([]byte(launch(t, notifyOf(messages...), append(args, "--json")...).succeeds()), &result); err != nil {
		t.Fatal(err)
	}
	promoted := 0
	for _, x := range result.Messages {
		if x.FalsePositive != (x.Class == "high") || x.ExactClass != "normal" || x.Rule != nil {
			t.Fatalf("got %+v", x)
		}
		if x.FalsePositive {
			promoted++
		}
	}
	if said := strings.Count(text, `high, by a false positive of a Bloom filter; with "exact: true" it would be normal`); promoted == 0 || said != promoted {
		t.Errorf("%d were promoted, and the text says so of %d", promoted, said)
	}
}
