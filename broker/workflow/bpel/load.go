package bpel

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
)

const maxActivities = 10_000

// parser reads one process.
type parser struct {
	*Process
	// current is the activity that is being read, and levels what it and those around it declare.
	current *Activity
	levels  []*level
	// at has the element of each activity, for errors that show only at the end.
	at []*element
	// These are inherited.
	suppress, exitOnFault bool
	// defaults has the handlers that all scopes share.
	defaults Handlers
	later    []func()
}

// level is what one activity declares, by kind and name.
type level struct {
	activity *Activity
	declared map[string]any
}

// Load reads the process in a file, and what it imports. Paths have slashes, and are relative to where the first is.
func Load(file string, read func(path string) ([]byte, error)) (_ *Process, err error) {
	doc, err := read(file)
	if err != nil {
		return nil, err
	}
	root, err := readFile(file, doc)
	if err != nil {
		return nil, err
	}
	defer func() {
		if refused := refusal(recover()); refused != nil {
			err = refused
		}
	}()
	p := &parser{Process: &Process{namespaces: root.scope, defs: &definitions{
		read: read, schemas: map[string]bool{}, files: map[string]bool{}, declared: map[string]map[wsn.Name]*element{},
		messages: map[wsn.Name]*MessageType{}, portTypes: map[wsn.Name]*PortType{},
	}}}
	p.process(root)
	return p.Process, nil
}

func (p *parser) process(e *element) {
	if strings.HasSuffix(e.Space, "/business-process/") {
		e.failf("BPEL4WS 1.x is not supported: only WS-BPEL 2.0 is")
	} else if e.Name != (wsn.Name{Space: Namespace, Local: "process"}) {
		e.failf("the root element is %.200s, and not the process of an executable WS-BPEL 2.0, in %s", e.Name, Namespace)
	}
	checkLanguages(e)
	p.Name, p.suppress = e.need("name"), e.flag("suppressJoinFailure", false)
	e.need("targetNamespace")
	var optional []string
	for _, extension := range list(e, "extensions", "extension") {
		if space := extension.need("namespace"); extension.flag("mustUnderstand", false) {
			extension.failf("the extension %.200q is not supported", space)
		} else {
			optional = append(optional, space)
		}
	}
	prune(e, optional)
	for _, imported := range e.all("import") {
		if kind := imported.need("importType"); kind != nsWSDL && kind != nsSchema {
			imported.failf("the importType %.200q is not supported", kind)
		}
		p.defs.load(imported, imported.attr("location"))
	}
	p.addDefaults(e)
	for _, handler := range []string{"compensationHandler", "terminationHandler"} {
		if wrong := e.one(handler); wrong != nil {
			wrong.failf("a process cannot have a <%s>: give it to a scope", handler)
		}
	}
	p.Root = p.begin(Scope, e, func(a *Activity) { a.Name = p.Name; p.scope(a, e, nil) })
	e.finish()
	for _, check := range p.later {
		check()
	}
	p.checkStart()
	p.checkCycles()
}

// prune drops documentation, and the extensions that the process says can be ignored.
func prune(e *element, optional []string) {
	if e.Local == "literal" {
		return
	}
	e.children = slices.DeleteFunc(e.children, func(child *element) bool {
		return child.Name == wsn.Name{Space: Namespace, Local: "documentation"} || slices.Contains(optional, child.Space)
	})
	for _, child := range e.children {
		prune(child, optional)
	}
}

// list takes the items of a child such as <variables>, which may be missing.
func list(e *element, container, item string) []*element {
	c := e.one(container)
	if c == nil {
		return nil
	}
	defer c.finish()
	return c.all(item)
}

// begin numbers an activity, and has read fill it in.
func (p *parser) begin(kind Kind, e *element, read func(*Activity)) *Activity {
	a := &Activity{ID: len(p.Activities), Kind: kind, Line: e.line, Parent: p.current}
	if p.Activities, p.at = append(p.Activities, a), append(p.at, e); a.ID == maxActivities {
		e.failf("the process has more than the limit of %d activities", maxActivities)
	}
	p.current, p.levels = a, append(p.levels, &level{a, map[string]any{}})
	read(a)
	a.End, p.current, p.levels = len(p.Activities), a.Parent, p.levels[:len(p.levels)-1]
	return a
}

func (p *parser) addDefaults(e *element) {
	made := func(kind Kind, children ...func() *Activity) func() *Activity {
		return func() *Activity {
			return p.begin(kind, e, func(a *Activity) {
				for _, child := range children {
					a.Children = append(a.Children, child())
				}
			})
		}
	}
	p.defaults = Handlers{
		Catches:      []*Activity{made(Catch, made(Sequence, made(Compensate), made(Rethrow)))()},
		Compensation: made(Compensation, made(Compensate))(), Termination: made(Termination, made(Compensate))(),
	}
}

// declare gives a name its meaning in the current activity.
func (p *parser) declare(e *element, kind, name string, meaning any) {
	declared := p.levels[len(p.levels)-1].declared
	if !xml.IsNCName(name) || kind == "variable" && strings.Contains(name, ".") {
		e.failf("%.80q cannot be the name of a %s", name, kind)
	} else if declared[kind+" "+name] != nil {
		e.failf("the %s %s is declared twice", kind, name)
	}
	declared[kind+" "+name] = meaning
}

func lookup[T any](p *parser, by *element, kind, name string) T {
	for _, l := range slices.Backward(p.levels) {
		if meaning, ok := l.declared[kind+" "+name].(T); ok {
			return meaning
		}
	}
	by.failf("no %s %.80q is declared here", kind, name)
	panic("unreachable")
}

// enclosing returns the nearest activity around the current one that is wanted, or nil.
func (p *parser) enclosing(wanted func(*Activity) bool) *Activity {
	for a := p.current.Parent; a != nil; a = a.Parent {
		if wanted(a) {
			return a
		}
	}
	return nil
}

// newSlot adds one to the current activity.
func (p *parser) newSlot(name string, element wsn.Name, simple Simple) *Slot {
	s := &Slot{ID: len(p.Slots), Name: name, Owner: p.current, Element: cmp.Or(element, wsn.Name{Local: "value"}), Declared: element.Local != "", Simple: simple}
	p.Slots, p.current.Slots = append(p.Slots, s), append(p.current.Slots, s)
	return s
}

// newVariable declares one, which has one of a message type, an element and a type.
func (p *parser) newVariable(e *element, name string, message, element, typ wsn.Name) *Variable {
	v := &Variable{Name: name, Type: typ}
	switch given := slices.DeleteFunc([]wsn.Name{message, element, typ}, func(n wsn.Name) bool { return n.Local == "" }); {
	case len(given) != 1:
		e.failf("the variable %.80s needs exactly one of a message type, an element and a type", name)
	case message.Local != "":
		v.Message = p.defs.message(e, message)
		for _, part := range v.Message.Parts {
			v.Slots = append(v.Slots, p.newSlot(name+"."+part.Name, part.Element, p.defs.simple(part.Type, false)))
		}
	case typ.Local != "":
		p.defs.checkType(e, typ)
		fallthrough
	default:
		p.defs.checkElement(e, element)
		v.Slots = []*Slot{p.newSlot(name, element, p.defs.simple(typ, false))}
	}
	p.declare(e, "variable", name, v)
	return v
}

func (p *parser) variable(by *element, name string) *Variable {
	return lookup[*Variable](p, by, "variable", name)
}

func (p *parser) slot(by *element, name string) *Slot {
	variable, part, _ := strings.Cut(name, ".")
	return p.variable(by, variable).slot(by, part)
}

func (v *Variable) slot(by *element, part string) *Slot {
	switch {
	case v.Message != nil && part == "":
		by.failf("the variable %s is a message: name one of its parts", v.Name)
	case v.Message != nil:
		return v.Slots[v.Message.part(by, part)]
	case part != "":
		by.failf("the variable %s is no message, and has no part %.80q", v.Name, part)
	}
	return v.Slots[0]
}

func (p *parser) property(by *element, variable string, property wsn.Name) Spec {
	v := p.variable(by, variable)
	alias := p.defs.alias(by, property, v)
	return Spec{Slot: v.Slots[alias.Part], Query: alias.Query}
}
