// Package xpath is XPath 1.0, whole: every axis and core function, variables and
// extension functions. It is Belfry's own, and no part of the offered API.
//
// It is written by hand because the one library has no variables, accepts
// invalid expressions, cannot be shared by goroutines, and has no limit on the
// work that a subscriber's expression may ask for.
package xpath

import (
	"errors"
	"fmt"

	"github.com/belfry-mq/belfry/wsn"
)

// Scope is what the names in an expression mean. Its zero value declares nothing.
type Scope struct {
	// Namespace returns that of a prefix, or "" if it is not declared.
	Namespace func(prefix string) string
	// ElementSpace is the namespace of element names without a prefix. In XPath
	// itself it is empty.
	ElementSpace string
	// Variable reports whether a variable is declared.
	Variable  func(wsn.Name) bool
	Functions map[wsn.Name]Function
}

// Function is an extension function. A negative MaxArgs means any number.
type Function struct {
	MinArgs, MaxArgs int
	Call             func(env Env, context Node, args []Value) (Value, error)
}

// Env is what one evaluation has beside its context node.
type Env struct {
	// Variable returns the value of a declared variable.
	Variable func(wsn.Name) (Value, error)
	// Steps bounds the work: about one for each operator, each node that is
	// looked at and each 16 bytes of text. 0 means the context's Document.Budget.
	Steps int
}

// ErrBudget is the error of an evaluation that has used up its steps.
var ErrBudget = errors.New("the expression needs more steps than it is allowed")

// Expr is a compiled expression. It never changes, so goroutines may share it.
type Expr struct {
	root       term
	equalities []Equality
}

// Compile checks an expression's syntax, names and types.
func Compile(text string, scope Scope) (_ *Expr, err error) {
	defer catch(&err)
	p := &parser{lexer: lexer{text: text}, scope: scope}
	p.advance()
	root := p.expression()
	if p.kind != end {
		p.unexpected()
	}
	return &Expr{root, equalitiesOf(text, scope)}, nil
}

// SelectsNodes reports whether the result is surely a NodeSet.
func (e *Expr) SelectsNodes() bool { return e.root.kind == nodeSetKind }

// Evaluate returns the expression's value at a node.
func (e *Expr) Evaluate(at Node, env Env) (_ Value, err error) {
	defer catch(&err)
	run := &run{Env: env, left: env.Steps}
	if run.left == 0 {
		run.left = at.doc.Budget()
	}
	return e.root.eval(context{run, at, 1, 1}), nil
}

// Holds reports whether the expression is true at a node. It is not, after an error.
func (e *Expr) Holds(at Node) (bool, error) {
	v, err := e.Evaluate(at, Env{})
	return err == nil && Boolean(v), err
}

// term is a compiled part of an expression, and the kind of value that it has.
type term struct {
	kind kind
	eval func(context) Value
}

type kind uint8

const (
	anyKind kind = iota // known only when it is evaluated
	nodeSetKind
	booleanKind
	numberKind
	stringKind
)

type context struct {
	*run
	node           Node
	position, size int
}

// run is one evaluation.
type run struct {
	Env
	left  int
	known map[knownKey]Value
}

func (r *run) spend(steps int) {
	if r.left -= steps; r.left < 0 {
		panic(failure{ErrBudget})
	}
}

const bytesPerStep = 16

// text is String, paid for.
func (r *run) text(v Value) string {
	s := String(v)
	r.spend(1 + len(s)/bytesPerStep)
	return s
}

func (r *run) number(v Value) float64 {
	switch v.(type) {
	case float64, bool:
		return Number(v)
	}
	return Number(r.text(v))
}

// failure unwinds the parser or an evaluation. It never leaves the package.
type failure struct{ error }

func failf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

func catch(err *error) {
	switch cause := recover().(type) {
	case nil:
	case failure:
		*err = cause.error
	default:
		panic(cause)
	}
}
