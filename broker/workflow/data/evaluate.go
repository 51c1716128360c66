// Package data does what activities do to variables, wherever those are kept. A slot's value is one
// element, as XML. It is Belfry's own, and no part of the offered API.
package data

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
	"github.com/belfry-mq/belfry/wsn/xpath"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

// Writes are new values, of which none counts before all do. Nil takes a value away.
type Writes map[*bpel.Slot][]byte

// Evaluator changes nothing itself.
type Evaluator struct {
	// Get returns nil for a slot that has no value.
	Get func(*bpel.Slot) []byte
	// Address returns what the deployment says of one role of a partner link.
	Address func(link *bpel.PartnerLink, myRole bool) string
	// Steps bounds an expression, unless it is 0.
	Steps int
	trees map[*byte]*xpath.Document
}

// parse takes a value, all of which are well-formed.
func parse(value []byte) *xpath.Document {
	tree, err := xpath.Parse(value)
	store.Must(err)
	return tree
}

func (e *Evaluator) tree(value []byte) *xpath.Document {
	const mostKept = 32
	if e.trees[&value[0]] == nil {
		if e.trees == nil || len(e.trees) == mostKept {
			e.trees = map[*byte]*xpath.Document{}
		}
		e.trees[&value[0]] = parse(value)
	}
	return e.trees[&value[0]]
}

func empty(name wsn.Name) []byte {
	tag := []byte("<" + name.Local)
	if name.Space != "" {
		tag = xml.AppendDeclaration(tag, "", name.Space)
	}
	return append(tag, "/>"...)
}

// Simple returns the value of a slot that has a simple type, such as a link or a counter.
func Simple(text string) []byte {
	return append(xml.AppendText([]byte("<value>"), text), "</value>"...)
}

var nowhere = parse([]byte("<nothing/>")).Root()

// maxSteps is a fraction of a second, and enough to look at the largest message several times.
const maxSteps = 20_000_000

// evaluate binds the slot of a target to its node, whatever its type. That is the target's document too.
func (e *Evaluator) evaluate(x *bpel.Expression, at xpath.Node, target *bpel.Slot) (xpath.Value, *Fault) {
	if x.XPath == nil {
		return nil, Standard("subLanguageExecutionFault", x.Line, "the expression is empty")
	}
	value, err := x.XPath.Evaluate(at, xpath.Env{Steps: cmp.Or(e.Steps, maxSteps), Variable: func(name wsn.Name) (xpath.Value, error) {
		spec := x.Variables[name]
		if spec.Slot == target && spec.Query == nil {
			return xpath.NodeSet{at}, nil
		}
		value, f := e.read(spec.Slot, spec.Query, x.Line)
		if f != nil {
			return nil, f
		}
		return value, nil
	}})
	if f, ok := errors.AsType[*Fault](err); ok {
		return nil, f
	} else if err != nil {
		return nil, Standard("subLanguageExecutionFault", x.Line, "%.80q: %v", x.Text, err)
	}
	return value, nil
}

// read applies a query, which may be nil, to a slot.
func (e *Evaluator) read(s *bpel.Slot, query *bpel.Expression, line int) (xpath.Value, *Fault) {
	value := e.Get(s)
	if value == nil {
		return nil, uninitialised(s, line)
	}
	switch element := e.tree(value).Element(); {
	case query != nil:
		return e.evaluate(query, element, nil)
	case s.Simple == bpel.Boolean:
		text := strings.TrimSpace(element.Text())
		return text == "true" || text == "1", nil
	case s.Simple == bpel.Number:
		return xpath.Number(element.Text()), nil
	case s.Simple == bpel.String:
		return element.Text(), nil
	default:
		return xpath.NodeSet{element}, nil
	}
}

// Holds evaluates a condition.
func (e *Evaluator) Holds(x *bpel.Expression) (bool, *Fault) {
	value, f := e.evaluate(x, nowhere, nil)
	return f == nil && xpath.Boolean(value), f
}

// Joins evaluates the join condition of an activity whose links all have their status.
func (e *Evaluator) Joins(a *bpel.Activity) (bool, *Fault) {
	if a.Join != nil {
		return e.Holds(a.Join)
	}
	for _, link := range a.Targets {
		if status, _ := e.read(link.Slot, nil, a.Line); status == true {
			return true, nil
		}
	}
	return false, nil
}

// Status returns the value of a link.
func Status(positive bool) []byte { return Simple(strconv.FormatBool(positive)) }

// Transitions gives the links of which an activity is the source their status.
func (e *Evaluator) Transitions(a *bpel.Activity) (Writes, *Fault) {
	writes := Writes{}
	for _, link := range a.Sources {
		positive, f := true, (*Fault)(nil)
		if link.Condition != nil {
			positive, f = e.Holds(link.Condition)
		}
		if writes[link.Slot] = Status(positive); f != nil {
			return nil, f
		}
	}
	return writes, nil
}

// Count evaluates an expression for an unsignedInt.
func (e *Evaluator) Count(x *bpel.Expression) (int64, *Fault) {
	value, f := e.evaluate(x, nowhere, nil)
	if f != nil {
		return 0, f
	} else if n := xpath.Number(value); n >= 0 && n <= math.MaxUint32 && n == math.Trunc(n) {
		return int64(n), nil
	}
	return 0, invalid(x, value, "whole number from 0 to 4294967295")
}

// After evaluates one for a duration, and adds that to a time.
func (e *Evaluator) After(x *bpel.Expression, from time.Time) (time.Time, *Fault) {
	value, f := e.evaluate(x, nowhere, nil)
	if f != nil {
		return from, f
	} else if d, err := xsd.ParseDuration(strings.TrimSpace(xpath.String(value))); err == nil {
		return d.AddTo(from), nil
	}
	return from, invalid(x, value, "duration, such as PT5S")
}

// Deadline evaluates one for a date, with or without a time.
func (e *Evaluator) Deadline(x *bpel.Expression) (time.Time, *Fault) {
	value, f := e.evaluate(x, nowhere, nil)
	if f != nil {
		return time.Time{}, f
	}
	text := strings.TrimSpace(xpath.String(value))
	if date := len(time.DateOnly); len(text) >= date && !strings.Contains(text, "T") {
		text = text[:date] + "T00:00:00" + text[date:]
	}
	if t, err := xsd.ParseDateTime(text); err == nil {
		return t, nil
	}
	return time.Time{}, invalid(x, value, "date or dateTime")
}

func invalid(x *bpel.Expression, value xpath.Value, wanted string) *Fault {
	return Standard("invalidExpressionValue", x.Line, "%.80q gives %.80q, which is no %s", x.Text, xpath.String(value), wanted)
}

// Aborts returns the fault of the first abort condition that some writes make true.
func Aborts(conditions []*bpel.Expression, writes Writes) *Fault {
	e := Evaluator{Get: func(s *bpel.Slot) []byte { return writes[s] }}
	for _, x := range conditions {
		e.Steps = 10_000 + 4*len(writes[x.Reads()[0]]) // since a caller may have written it
		if holds, _ := e.Holds(x); holds {             // it fails if its slot is not among them
			return Fatal("processAborted", "the abort condition %.200q holds", x.Text)
		}
	}
	return nil
}
