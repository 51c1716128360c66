package bpel

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// Error says why a process is refused, and where.
type Error struct {
	File  string
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("%s, line %d: %s", e.File, e.Line, e.Cause) }

// element is one of a file. Attributes and children leave it as they are read, so that nothing is passed over in silence.
type element struct {
	wsn.Name
	file     string
	line     int
	attrs    map[string]string
	children []*element
	text     string
	source   wsn.Element
	scope    *scope
}

// scope has the namespaces that an element declares, and then those around it.
type scope struct {
	declared map[string]string
	outer    *scope
}

func (s *scope) lookup(prefix string) string {
	for ; s != nil; s = s.outer {
		if space, ok := s.declared[prefix]; ok {
			return space
		}
	}
	return ""
}

// failf unwinds to Load.
func (e *element) failf(format string, args ...any) {
	panic(&Error{e.file, e.line, fmt.Sprintf(format, args...)})
}

func readFile(name string, doc []byte) (*element, error) {
	doc, err := xml.Mend(doc, "")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	s, top := xml.NewScanner(nil), new(element)
	s.Reset(doc, xml.Limits{})
	open, starts, line, counted := []*element{top}, []int{0}, 1, 0
	for kind := s.Next(); kind != xml.Done; kind = s.Next() {
		start, end := s.Range()
		switch e := open[len(open)-1]; kind {
		case xml.Start:
			line, counted = line+Lines(doc[counted:start]), start
			e.children = append(e.children, newElement(s, name, line, e.scope))
			open, starts = append(open, e.children[len(e.children)-1]), append(starts, start)
		case xml.Text:
			e.text += string(s.AppendValue(nil))
		case xml.End:
			if open[len(open)-2].Local == "literal" {
				e.source = wsn.Element{XML: doc[starts[len(starts)-1]:end], Namespaces: s.Inherited()}
			}
			open, starts = open[:len(open)-1], starts[:len(starts)-1]
		}
	}
	if err := s.Err(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return top.children[0], nil
}

// newElement passes over the attributes of other namespaces, in which editors keep their layouts.
func newElement(s *xml.Scanner, file string, line int, outer *scope) *element {
	e := &element{Name: wsn.Name{Space: string(s.Space()), Local: string(s.Local())}, file: file, line: line, attrs: map[string]string{}, scope: outer}
	for _, a := range s.Attrs() {
		if len(a.Space) == 0 {
			e.attrs[string(a.Local)] = strings.TrimSpace(string(a.Value()))
		}
	}
	for prefix, space := range s.Declared {
		if e.scope == outer {
			e.scope = &scope{map[string]string{}, outer}
		}
		e.scope.declared[string(prefix)] = string(space)
	}
	return e
}

// attr takes an attribute, which is "" if it is missing.
func (e *element) attr(name string) string {
	defer delete(e.attrs, name)
	return e.attrs[name]
}

func (e *element) need(name string) string {
	value := e.attr(name)
	if value == "" {
		e.failf("<%s> needs the attribute %s", e.Local, name)
	}
	return value
}

// flag takes an attribute that is yes or no.
func (e *element) flag(name string, usual bool) bool {
	value := e.attr(name)
	if value != "" && value != "yes" && value != "no" {
		e.failf("%s is %.40q, and not yes or no", name, value)
	}
	return value == "yes" || value == "" && usual
}

// qname takes an attribute that is one, which is zero if it is missing.
func (e *element) qname(name string) wsn.Name { return e.resolve(e.attr(name)) }

func (e *element) resolve(qname string) wsn.Name {
	prefix, local, prefixed := strings.Cut(qname, ":")
	if !prefixed {
		prefix, local = "", qname
	}
	space := e.scope.lookup(prefix)
	switch {
	case prefixed && space == "":
		e.failf("the prefix of %.80q is not declared", qname)
	case qname == "":
		return wsn.Name{}
	case !xml.IsNCName(local):
		e.failf("%.80q is no name", qname)
	}
	return wsn.Name{Space: space, Local: local}
}

// all takes the children that have a local name, and the element's own namespace.
func (e *element) all(local string) (taken []*element) {
	e.children = slices.DeleteFunc(e.children, func(child *element) bool {
		wanted := child.Name == wsn.Name{Space: e.Space, Local: local}
		if wanted {
			taken = append(taken, child)
		}
		return wanted
	})
	return taken
}

// one is all for a child of which there is one at most.
func (e *element) one(local string) *element {
	all := e.all(local)
	if len(all) > 1 {
		all[1].failf("<%s> has a second <%s>", e.Local, local)
	}
	return append(all, nil)[0]
}

func (e *element) needOne(local string) *element {
	child := e.one(local)
	if child == nil {
		e.failf("<%s> needs a <%s>", e.Local, local)
	}
	return child
}

// named returns the children with a local name in any namespace, and leaves them. It is for WSDL, of which most is passed over.
func (e *element) named(local string) []*element {
	return slices.DeleteFunc(slices.Clone(e.children), func(child *element) bool { return child.Local != local })
}

// finish refuses whatever has not been taken.
func (e *element) finish() {
	for _, name := range slices.Sorted(maps.Keys(e.attrs)) {
		e.failf("the attribute %s of <%s> is not supported here", name, e.Local)
	}
	for _, child := range e.children {
		child.failf("<%s> is not supported in <%s>", child.Local, e.Local)
	}
	if text := strings.TrimSpace(e.text); text != "" {
		e.failf("<%s> holds the text %.40q, which means nothing there", e.Local, text)
	}
}

// Lines counts the line ends in some text, of whatever kind.
func Lines(text []byte) int {
	return bytes.Count(text, []byte("\n")) + bytes.Count(text, []byte("\r")) - bytes.Count(text, []byte("\r\n"))
}
