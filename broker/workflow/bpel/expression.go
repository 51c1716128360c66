package bpel

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

const xpathLanguage = "urn:oasis:names:tc:wsbpel:2.0:sublang:xpath1.0"

// Expression is XPath 1.0.
type Expression struct {
	Text string
	Line int
	// XPath is nil if the text is empty, which is a fault only when it is evaluated.
	XPath *xpath.Expr
	// Variables has what each stands for. A property is one too, in the namespace of BPEL.
	Variables map[wsn.Name]Spec
	reads     []*Slot
}

// Reads returns the slots that an expression, which may be nil, looks at.
func (e *Expression) Reads() []*Slot {
	if e == nil {
		return nil
	}
	return e.reads
}

// names says what the names in an expression mean.
type names interface {
	slot(by *element, name string) *Slot
	property(by *element, variable string, property wsn.Name) Spec
}

var (
	propertyCall = regexp.MustCompile(`:getVariableProperty\s*\(\s*["']([^"']*)["']\s*,\s*["']([^"']*)["']\s*\)`)
	xsltCall     = regexp.MustCompile(`:doXslTransform\s*\(`)
)

func propertyName(variable, property string) wsn.Name {
	return wsn.Name{Space: Namespace, Local: variable + " " + property}
}

var functions = map[wsn.Name]xpath.Function{{Space: Namespace, Local: "getVariableProperty"}: {
	MinArgs: 2, MaxArgs: 2,
	Call: func(env xpath.Env, _ xpath.Node, args []xpath.Value) (xpath.Value, error) {
		return env.Variable(propertyName(xpath.String(args[0]), xpath.String(args[1])))
	},
}}

// compile takes the text of an element. Without names it can have no variables.
func compile(at *element, text string, n names) *Expression {
	e := &Expression{Text: strings.TrimSpace(text), Line: at.line, Variables: map[wsn.Name]Spec{}}
	add := func(name wsn.Name, s Spec) {
		if e.Variables[name] = s; !slices.Contains(e.reads, s.Slot) {
			e.reads = append(e.reads, s.Slot)
		}
	}
	calls := propertyCall.FindAllStringSubmatch(text, -1)
	switch {
	case e.Text == "":
		return e
	case xsltCall.MatchString(text):
		at.failf("doXslTransform is not supported")
	case strings.Count(text, ":getVariableProperty") > len(calls) || n == nil && calls != nil:
		at.failf("getVariableProperty takes two literal strings, and cannot be used in a join condition or an alias")
	}
	var err error
	e.XPath, err = xpath.Compile(e.Text, xpath.Scope{Namespace: at.scope.lookup, Functions: functions, Variable: func(name wsn.Name) bool {
		if n != nil && name.Space == "" {
			add(name, Spec{Slot: n.slot(at, name.Local)})
		}
		return n != nil && name.Space == ""
	}})
	if err != nil {
		at.failf("the expression %.80q: %v", e.Text, err)
	}
	for _, call := range calls {
		add(propertyName(call[1], call[2]), n.property(at, call[1], at.resolve(call[2])))
	}
	return e
}

// expression takes an element that holds one, or returns nil for nil.
func expression(e *element, n names) *Expression {
	if e == nil {
		return nil
	}
	checkLanguages(e)
	compiled := compile(e, e.text, n)
	e.text = ""
	e.finish()
	return compiled
}

func checkLanguages(e *element) {
	for _, attr := range []string{"expressionLanguage", "queryLanguage"} {
		if language := e.attr(attr); language != "" && language != xpathLanguage {
			e.failf("the %s %.200q is not supported: only XPath 1.0 is", attr, language)
		}
	}
}

// linkNames are those of a join condition.
type linkNames []*Link

func (links linkNames) slot(by *element, name string) *Slot {
	i := slices.IndexFunc(links, func(l *Link) bool { return l.Slot.Name == name })
	if i < 0 {
		by.failf("$%.80s is none of the activity's incoming links", name)
	}
	return links[i].Slot
}

func (linkNames) property(by *element, _ string, _ wsn.Name) Spec {
	by.failf("getVariableProperty cannot be used in a join condition")
	return Spec{}
}

// globalNames are those of all variables of a process, of which the outermost counts.
type globalNames struct{ *Process }

func (p globalNames) slot(by *element, name string) *Slot {
	i := slices.IndexFunc(p.Slots, func(s *Slot) bool { return s.Name == name && s.Owner.Kind != Flow })
	if i < 0 {
		by.failf("$%.80s is no variable of the process, or part of one", name)
	}
	return p.Slots[i]
}

func (globalNames) property(by *element, _ string, _ wsn.Name) Spec {
	by.failf("getVariableProperty cannot be used here")
	return Spec{}
}

// AbortCondition compiles one that comes from outside the process. Its prefixes are those given, and then the process's own.
// It reads one slot, so that whoever writes that can check it.
func (p *Process) AbortCondition(text string, namespaces map[string]string) (e *Expression, err error) {
	defer func() {
		if refused := refusal(recover()); refused != nil {
			err = errors.New(refused.Cause)
		}
	}()
	if e = compile(&element{scope: &scope{namespaces, p.namespaces}}, text, globalNames{p}); len(e.reads) != 1 {
		return nil, fmt.Errorf("%.80q must read exactly one variable, or one part of a message", text)
	}
	return e, nil
}

// refusal returns what failf has unwound with, or nil.
func refusal(recovered any) *Error {
	refused, ok := recovered.(*Error)
	if !ok && recovered != nil {
		panic(recovered)
	}
	return refused
}
