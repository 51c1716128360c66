package data

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/wsn/units"
	"github.com/belfry-mq/belfry/wsn/xml"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

// MaxValueBytes bounds a slot.
const MaxValueBytes = 16 << 20

// Assign makes the copies of an assign or a scope, each of which sees those before it.
func (e *Evaluator) Assign(a *bpel.Activity) (Writes, *Fault) {
	writes, stored := Writes{}, e.Get
	defer func() { e.Get = stored }()
	e.Get = func(s *bpel.Slot) []byte {
		if value, ok := writes[s]; ok {
			return value
		}
		return stored(s)
	}
	for _, c := range a.Copies {
		if f := e.copy(c, writes); f != nil && a.Kind == bpel.Scope && !f.Fatal {
			return nil, Standard("scopeInitializationFailure", a.Line, "%v", f)
		} else if f != nil {
			return nil, f
		}
	}
	return writes, nil
}

func mismatch(c *bpel.Copy, why string) *Fault {
	return Standard("mismatchedAssignmentFailure", c.Line, "%s", why)
}

func (e *Evaluator) copy(c *bpel.Copy, writes Writes) *Fault {
	if c.From.Message != nil || c.To.Message != nil {
		return e.copyMessage(c, writes)
	}
	source, f := e.source(c)
	nodes, isNodes := source.(xpath.NodeSet)
	switch {
	case f != nil:
		return f
	case isNodes && len(nodes) == 0 && c.IgnoreMissing:
		return nil
	case isNodes && len(nodes) != 1:
		return Standard("selectionFailure", c.Line, "%.80q selects %d nodes, and not one", cmp.Or(c.From.Expression, c.From.Query).Text, len(nodes))
	case c.To.Partner != nil:
		writes[c.To.Partner.Slot], f = addressIn(nodes, c.Line)
		return f
	}
	target, f := e.target(c)
	if f != nil {
		return f
	}
	switch elements := isNodes && nodes[0].Kind() == xpath.ElementNode && target.Kind() == xpath.ElementNode; {
	case c.KeepName && !elements:
		return mismatch(c, "keepSrcElementName needs an element on both sides")
	case c.KeepName && c.To.Slot.Declared && isOutermost(target) && nodes[0].Name() != c.To.Slot.Element:
		return mismatch(c, "$"+c.To.Slot.Name+" cannot hold an element "+nodes[0].Name().Local)
	case elements:
		writes[c.To.Slot] = target.WithContentOf(nodes[0], c.KeepName || nodes[0].Name() == target.Name()) // and so its prefix
	default:
		writes[c.To.Slot] = target.WithText(xpath.String(source))
	}
	if len(writes[c.To.Slot]) > MaxValueBytes {
		return Fatal("limitExceeded", "line %d: $%s would be larger than the limit of %s", c.Line, c.To.Slot.Name, units.Bytes(MaxValueBytes))
	}
	return nil
}

func isOutermost(element xpath.Node) bool {
	parent, _ := element.Parent()
	return parent.Kind() == xpath.RootNode
}

func (e *Evaluator) copyMessage(c *bpel.Copy, writes Writes) *Fault {
	from, to := c.From.Message, c.To.Message
	if from == nil || to == nil || from.Message != to.Message {
		return mismatch(c, "a whole message goes only from and to variables of one message type")
	} else if len(from.Slots) > 0 && !slices.ContainsFunc(from.Slots, func(s *bpel.Slot) bool { return e.Get(s) != nil }) {
		return uninitialised(from.Slots[0], c.Line)
	}
	for i, s := range from.Slots {
		writes[to.Slots[i]] = e.Get(s)
	}
	return nil
}

func (e *Evaluator) source(c *bpel.Copy) (xpath.Value, *Fault) {
	switch from := &c.From; {
	case from.Slot != nil && from.Query == nil && e.Get(from.Slot) != nil && from.Slot.Simple != 0: // which keeps its digits
		return e.tree(e.Get(from.Slot)).Element().Text(), nil
	case from.Slot != nil:
		return e.read(from.Slot, from.Query, c.Line)
	case from.Expression != nil:
		return e.evaluate(from.Expression, nowhere, nil)
	case from.Partner != nil:
		return e.reference(from.Partner, from.MyRole, c.Line)
	case from.Element != nil:
		return xpath.NodeSet{e.tree(from.Element).Element()}, nil
	default:
		return from.Text, nil
	}
}

// target returns the node that a copy replaces. A slot that has no value begins as an empty element.
func (e *Evaluator) target(c *bpel.Copy) (xpath.Node, *Fault) {
	value := e.Get(c.To.Slot)
	if value == nil {
		value = empty(c.To.Slot.Element)
	}
	tree, x := e.tree(value), cmp.Or(c.To.Query, c.To.Expression)
	if x == nil {
		return tree.Element(), nil
	}
	selected, f := e.evaluate(x, tree.Element(), c.To.Slot)
	nodes, _ := selected.(xpath.NodeSet)
	if f == nil && (len(nodes) != 1 || !nodes[0].In(tree) || !slices.Contains([]xpath.Kind{xpath.ElementNode, xpath.AttributeNode, xpath.TextNode}, nodes[0].Kind())) {
		f = Standard("selectionFailure", c.Line, "%.80q must select one element, attribute or text of $%s, and selects %d nodes", x.Text, c.To.Slot.Name, len(nodes))
	}
	return append(nodes[:len(nodes):len(nodes)], nowhere)[0], f
}

func (e *Evaluator) reference(link *bpel.PartnerLink, myRole bool, line int) (xpath.Value, *Fault) {
	address := e.Address(link, myRole)
	if assigned := e.Get(link.Slot); assigned != nil && !myRole {
		address = string(assigned)
	} else if address == "" {
		return nil, NoAddress(link, line)
	}
	const start = `<service-ref xmlns="http://docs.oasis-open.org/wsbpel/2.0/serviceref"><EndpointReference xmlns="http://www.w3.org/2005/08/addressing"><Address>`
	return xpath.NodeSet{parse(append(xml.AppendText([]byte(start), address), "</Address></EndpointReference></service-ref>"...)).Element()}, nil
}

// addressIn takes an endpoint reference of WS-Addressing, with or without a service-ref around it.
func addressIn(nodes xpath.NodeSet, line int) ([]byte, *Fault) {
	for _, n := range nodes {
		for child := range n.Elements {
			if name := child.Name(); name.Local == "Address" && strings.HasSuffix(name.Space, "/addressing") && strings.TrimSpace(child.Text()) != "" {
				return []byte(strings.TrimSpace(child.Text())), nil
			} else if name.Local == "EndpointReference" || name.Local == "service-ref" {
				return addressIn(xpath.NodeSet{child}, line)
			}
		}
	}
	return nil, Standard("unsupportedReference", line, "the <from> is no endpoint reference of WS-Addressing")
}
