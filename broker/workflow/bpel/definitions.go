package bpel

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
)

const (
	nsWSDL   = "http://schemas.xmlsoap.org/wsdl/"
	nsSchema = "http://www.w3.org/2001/XMLSchema"
)

// MessageType is a message of a WSDL.
type MessageType struct {
	Name  wsn.Name
	Parts []Part
}

// Part has an Element, or else a Type.
type Part struct {
	Name          string
	Element, Type wsn.Name
}

// PortType is one, with what its SOAP binding and its port add, if it has them.
type PortType struct {
	Name       wsn.Name
	Operations []*Operation
	Address    string
	SOAP12     bool
	// File declares it, and PortFile its port.
	File, PortFile string
	// Bindings has the local names of all that it has.
	Bindings []string
	// unusable says why its binding is not supported.
	unusable string
}

// Operation has no Output if it is one-way.
type Operation struct {
	Name, Action  string
	Input, Output *MessageType
	Faults        []Fault
}

// Fault is one that an operation declares.
type Fault struct {
	Name    wsn.Name
	Message *MessageType
}

// definitions has the top-level elements of all imports, by their local names and then their own.
type definitions struct {
	read     func(path string) ([]byte, error)
	files    map[string]bool
	declared map[string]map[wsn.Name]*element
	// schemas says of a namespace whether all its elements are known.
	schemas map[string]bool
	aliases []*element
	ports   []*element

	messages  map[wsn.Name]*MessageType
	portTypes map[wsn.Name]*PortType
}

// load reads what an element imports, and all that that does. Nothing is fetched: a URL is left to the service's clients.
func (d *definitions) load(by *element, location string) {
	if location == "" || strings.Contains(location, "://") && by.Space == nsSchema {
		return
	} else if strings.Contains(location, "://") {
		by.failf("the import %.200q is a URL: save it beside the process, and import that file", location)
	}
	name := path.Join(path.Dir(by.file), strings.ReplaceAll(location, `\`, "/"))
	if d.files[name] {
		return
	}
	d.files[name] = true
	doc, err := d.read(name)
	if err != nil {
		by.failf("cannot read the import %.200q: %v", location, err)
	}
	root, err := readFile(name, doc)
	switch {
	case err != nil && by.Space == nsSchema && bytes.Contains(doc, []byte("<!DOCTYPE")): // as some of the W3C's have
	case err != nil:
		by.failf("%v", err)
	case root.Name == wsn.Name{Space: nsWSDL, Local: "definitions"}, root.Name == wsn.Name{Space: nsSchema, Local: "schema"}:
		d.add(root)
	default:
		by.failf("the import %.200q is neither WSDL 1.1 nor XML Schema", location)
	}
}

func (d *definitions) add(root *element) {
	if space := root.attrs["targetNamespace"]; root.Local == "schema" {
		whole, met := d.schemas[space]
		d.schemas[space] = (whole || !met) && len(root.named("include"))+len(root.named("redefine")) == 0
	}
	for _, e := range root.children {
		switch name := (wsn.Name{Space: root.attrs["targetNamespace"], Local: e.attrs["name"]}); e.Local {
		case "import", "include", "redefine":
			d.load(e, e.attrs["location"]+e.attrs["schemaLocation"])
		case "types":
			for _, schema := range e.named("schema") {
				d.add(schema)
			}
		case "propertyAlias":
			d.aliases = append(d.aliases, e)
		case "service":
			d.ports = append(d.ports, e.named("port")...)
		default:
			if d.declared[e.Local] == nil {
				d.declared[e.Local] = map[wsn.Name]*element{}
			}
			d.declared[e.Local][name] = e
		}
	}
}

func (d *definitions) find(by *element, kind string, name wsn.Name) *element {
	e := d.declared[kind][name]
	if e == nil {
		by.failf("no import declares the %s %.200s", kind, name)
	}
	return e
}

// nameIn is qname, but leaves the attribute.
func (e *element) nameIn(attr string) wsn.Name { return e.resolve(e.attrs[attr]) }

func (d *definitions) message(by *element, name wsn.Name) *MessageType {
	if d.messages[name] == nil {
		m := &MessageType{Name: name}
		for _, part := range d.find(by, "message", name).named("part") {
			d.checkElement(part, part.nameIn("element"))
			m.Parts = append(m.Parts, Part{part.attrs["name"], part.nameIn("element"), part.nameIn("type")})
		}
		d.messages[name] = m
	}
	return d.messages[name]
}

func (m *MessageType) part(by *element, name string) int {
	i := slices.IndexFunc(m.Parts, func(p Part) bool { return p.Name == name })
	if i < 0 {
		by.failf("the message %s has no part %.80q", m.Name.Local, name)
	}
	return i
}

func (d *definitions) portType(by *element, name wsn.Name) *PortType {
	if d.portTypes[name] != nil {
		return d.portTypes[name]
	}
	e := d.find(by, "portType", name)
	t := &PortType{Name: name, File: e.file}
	for _, declared := range e.named("operation") {
		o := &Operation{Name: declared.attrs["name"]}
		for _, m := range declared.children {
			switch m.Local {
			case "input":
				o.Input = d.message(m, m.nameIn("message"))
			case "output":
				o.Output = d.message(m, m.nameIn("message"))
			case "fault":
				o.Faults = append(o.Faults, Fault{wsn.Name{Space: name.Space, Local: m.attrs["name"]}, d.message(m, m.nameIn("message"))})
			}
		}
		if o.Input != nil {
			t.Operations = append(t.Operations, o)
		}
	}
	d.portTypes[name] = t
	d.bind(t)
	return t
}

// bind takes the first SOAP binding that is supported, and rather one that has a port.
func (d *definitions) bind(t *PortType) {
	bindings := d.declared["binding"]
	ports := slices.Clone(d.ports)
	for _, name := range slices.SortedFunc(maps.Keys(bindings), func(a, b wsn.Name) int { return strings.Compare(a.String(), b.String()) }) {
		if bindings[name].nameIn("type") == t.Name {
			t.Bindings = append(t.Bindings, name.Local)
		}
		ports = append(ports, &element{attrs: map[string]string{"binding": name.Local}, scope: &scope{declared: map[string]string{"": name.Space}}})
	}
	for _, port := range ports {
		binding := bindings[port.nameIn("binding")]
		if binding == nil || binding.nameIn("type") != t.Name {
			continue
		}
		soap := append(binding.named("binding"), new(element))[0]
		if !strings.HasPrefix(soap.Space, nsWSDL+"soap") {
			continue
		} else if t.unusable = unsupportedIn(binding); t.unusable != "" {
			continue
		}
		t.SOAP12, t.PortFile = soap.Space == nsWSDL+"soap12/", port.file
		for _, address := range port.named("address") {
			t.Address = address.attrs["location"]
		}
		for _, bound := range binding.named("operation") {
			for _, action := range bound.named("operation") {
				if o := t.operation(bound.attrs["name"]); o != nil {
					o.Action = action.attrs["soapAction"]
				}
			}
		}
		return
	}
}

func unsupportedIn(e *element) string {
	switch {
	case e.attrs["style"] == "rpc":
		return "the style rpc"
	case e.attrs["use"] == "encoded":
		return "the use encoded"
	}
	for _, child := range e.children {
		if what := unsupportedIn(child); what != "" {
			return what
		}
	}
	return ""
}

func (t *PortType) operation(name string) *Operation {
	if i := slices.IndexFunc(t.Operations, func(o *Operation) bool { return o.Name == name }); i >= 0 {
		return t.Operations[i]
	}
	return nil
}

var numbers = strings.Fields("float double decimal integer long int short byte nonNegativeInteger positiveInteger " +
	"nonPositiveInteger negativeInteger unsignedLong unsignedInt unsignedShort unsignedByte")

// simple follows a type's restrictions down to one of XML Schema's own. Of the numbers, XPath sees only those as such
// that a float can hold, unless all are asked for. The others are text, and keep their digits.
func (d *definitions) simple(name wsn.Name, all bool) Simple {
	for range 64 { // or it goes round
		declared := d.declared["simpleType"][name]
		switch {
		case name.Space == nsSchema && name.Local == "anyType", name.Space != nsSchema && declared == nil:
			return 0
		case name.Space == nsSchema && name.Local == "boolean":
			return Boolean
		case name.Space == nsSchema && slices.Contains(numbers, name.Local) && (all || fitsFloat(name.Local)):
			return Number
		case name.Space == nsSchema || len(declared.named("restriction")) == 0:
			return String
		}
		name = cmp.Or(declared.named("restriction")[0].nameIn("base"), wsn.Name{Space: nsSchema, Local: "string"})
	}
	return String
}

func fitsFloat(local string) bool {
	return !strings.Contains(strings.ToLower(local), "integer") && !strings.HasSuffix(strings.ToLower(local), "long") && local != "decimal"
}

// checkType refuses one that no import declares.
func (d *definitions) checkType(by *element, name wsn.Name) {
	if name.Space != nsSchema && d.declared["simpleType"][name] == nil {
		d.find(by, "complexType", name)
	}
}

// checkElement is checkType for an element, which may be missing.
func (d *definitions) checkElement(by *element, name wsn.Name) {
	if name.Local != "" && d.schemas[name.Space] {
		d.find(by, "element", name)
	}
}

// alias returns how a property is found in a variable.
func (d *definitions) alias(by *element, property wsn.Name, v *Variable) (a Alias) {
	a.Simple = d.simple(d.find(by, "property", property).nameIn("type"), true)
	for _, e := range d.aliases {
		switch {
		case e.nameIn("propertyName") != property:
			continue
		case v.Message != nil && e.nameIn("messageType") == v.Message.Name:
			a.Part = v.Message.part(e, e.attrs["part"])
		case v.Message != nil, cmp.Or(e.nameIn("element"), e.nameIn("type")) != cmp.Or(v.Type, v.Slots[0].Element):
			continue
		}
		for _, query := range e.named("query") {
			a.Query = compile(query, query.text, nil)
		}
		return a
	}
	by.failf("no propertyAlias says where %s has the property %s", v.Name, property.Local)
	return a
}
