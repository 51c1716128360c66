package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/topics/clark"
	"github.com/belfry-mq/belfry/wsn/xml"
	"github.com/belfry-mq/belfry/wsn/xpath"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

const wstop = "http://docs.oasis-open.org/wsn/t-1"

// maxDocumentBytes bounds a topic namespace document.
const maxDocumentBytes = 4 << 20

// Namespace is a topic namespace document of WS-Topics.
type Namespace struct {
	URI, Name string
	// Final forbids roots that the document does not declare.
	Final bool
	// Document is its root element, in UTF-8.
	Document string

	roots []*definition
}

// definition is one Topic element.
type definition struct {
	name         string
	final        bool
	messageTypes []wsn.Name // none means any
	pattern      *xpath.Expr
	parent       []wsn.Name // of an extension topic
	children     []*definition
}

// ReadNamespace is ParseNamespace for a stream, which it reads only up to the limit.
func ReadNamespace(from io.Reader) (*Namespace, error) {
	doc, err := io.ReadAll(io.LimitReader(from, maxDocumentBytes+1))
	if err != nil {
		return nil, err
	}
	return ParseNamespace(doc)
}

// ParseNamespace reads a document in any encoding.
func ParseNamespace(doc []byte) (*Namespace, error) {
	if len(doc) > maxDocumentBytes {
		return nil, fmt.Errorf("the document is larger than the limit of %d MiB", maxDocumentBytes>>20)
	}
	doc, err := xml.Mend(doc, "")
	if err == nil {
		doc, err = xml.RootOfUTF8(doc)
	}
	if err != nil {
		return nil, fmt.Errorf("bad XML: %w", err)
	}
	tree, err := xpath.Parse(doc)
	if err != nil {
		return nil, err
	}
	root := tree.Element()
	if root.Name() != (wsn.Name{Space: wstop, Local: "TopicNamespace"}) {
		return nil, fmt.Errorf("the root element is %.200s, and not {%s}TopicNamespace", root.Name(), wstop)
	}
	attrs, err := attributes(root, "targetNamespace", "name", "final")
	ns := &Namespace{URI: attrs["targetNamespace"], Name: attrs["name"], Document: string(doc)}
	if ns.URI == "" {
		return nil, errors.Join(err, errors.New("the TopicNamespace has no targetNamespace"))
	}
	whole := new(definition)
	err = cmp.Or(err, clark.CheckSpace(ns.URI), whole.readFinal(attrs), whole.readChildren(root, nil))
	ns.Final, ns.roots = whole.final, whole.children
	return ns, err
}

// attributes returns those in no namespace, which must be among known.
func attributes(element xpath.Node, known ...string) (map[string]string, error) {
	values := map[string]string{}
	for a := range element.Attrs {
		if name := a.Name(); name.Space == "" {
			if values[name.Local] = strings.TrimSpace(a.Text()); !slices.Contains(known, name.Local) {
				return values, fmt.Errorf("the attribute %.40q is none of %s", name.Local, strings.Join(known, ", "))
			}
		}
	}
	return values, nil
}

func (d *definition) readFinal(attrs map[string]string) (err error) {
	if d.final, err = xsd.ParseBoolean(cmp.Or(attrs["final"], "false")); err != nil {
		return fmt.Errorf("final is %.40q, and %w", attrs["final"], err)
	}
	return nil
}

// readChildren reads the content of the element of the topic at path.
func (d *definition) readChildren(element xpath.Node, path []string) error {
	seen := map[string]bool{}
	for e := range element.Elements {
		switch name := e.Name(); {
		case name.Space != wstop && name.Space != "", name.Local == "documentation":
		case name.Space == wstop && name.Local == "MessagePattern" && path != nil:
			if err := d.readPattern(e); err != nil {
				return fmt.Errorf("topic %.200q: MessagePattern: %w", strings.Join(path, "/"), err)
			}
		case name.Space == wstop && name.Local == "Topic":
			child := new(definition)
			err := child.read(e, path)
			path := append(slices.Clip(path), child.name)
			if err == nil && seen[child.name] {
				err = errors.New("it is declared twice")
			}
			if err != nil {
				return fmt.Errorf("topic %.200q: %w", strings.Join(path, "/"), err)
			}
			if err := child.readChildren(e, path); err != nil {
				return err
			}
			seen[child.name], d.children = true, append(d.children, child)
		default:
			return fmt.Errorf("the element %.200s does not belong in %.200q, unlike {%s}Topic", name, cmp.Or(strings.Join(path, "/"), "TopicNamespace"), wstop)
		}
	}
	return nil
}

func (d *definition) read(element xpath.Node, above []string) error {
	attrs, err := attributes(element, "name", "final", "messageTypes", "parent")
	switch d.name = attrs["name"]; {
	case err != nil:
		return err
	case !xml.IsNCName(d.name):
		return errors.New(`its name must be an XML name: a letter or "_", then letters, digits, "_", "-" or "."`)
	case len(above) == clark.MaxSteps:
		return fmt.Errorf("a topic has at most %d steps", clark.MaxSteps)
	case attrs["parent"] != "" && above != nil:
		return errors.New("only a root may have a parent")
	}
	return cmp.Or(d.readFinal(attrs), d.readTypes(element, attrs["messageTypes"]), d.readParent(element, attrs["parent"]))
}

func (d *definition) readTypes(element xpath.Node, list string) error {
	for text := range strings.FieldsSeq(list) {
		prefix, local, prefixed := strings.Cut(text, ":")
		if !prefixed {
			prefix, local = "", text
		}
		name := wsn.Name{Space: element.Namespace(prefix), Local: local}
		if !xml.IsNCName(local) || prefixed && name.Space == "" {
			return fmt.Errorf("the message type %.80q is not a QName with a declared prefix", text)
		}
		d.messageTypes = append(d.messageTypes, name)
	}
	if slices.Contains(d.messageTypes, wsn.Name{Space: "http://www.w3.org/2001/XMLSchema", Local: "any"}) {
		d.messageTypes = nil
	}
	return nil
}

func (d *definition) readParent(element xpath.Node, text string) error {
	if text == "" {
		return nil
	}
	parent, _, err := topics.ParseTopic(topics.Concrete, text, func(prefix string) (string, bool) {
		space := element.Namespace(prefix)
		return space, space != "" && space != wstop
	})
	if err == nil {
		d.parent, err = parent.Steps()
	}
	return err
}

func (d *definition) readPattern(element xpath.Node) (err error) {
	if dialect, _ := element.Attr(wsn.Name{Local: "Dialect"}); strings.TrimSpace(dialect) != topics.XPath.URI() {
		return fmt.Errorf("the dialect %.200q is not supported: use %q", dialect, topics.XPath.URI())
	}
	d.pattern, err = xpath.Compile(element.Text(), xpath.Scope{Namespace: element.Namespace})
	return err
}
