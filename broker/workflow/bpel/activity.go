package bpel

import (
	"slices"

	"github.com/belfry-mq/belfry/wsn"
)

// readers has how each activity is read, by the name of its element.
var readers map[string]func(*parser, *Activity, *element)

func init() { // since they refer to each other
	nothing := func(*parser, *Activity, *element) {}
	readers = map[string]func(*parser, *Activity, *element){
		"empty": nothing, "exit": nothing, "assign": (*parser).assign, "throw": (*parser).throw, "rethrow": (*parser).rethrow,
		"compensate": (*parser).compensate, "compensateScope": (*parser).compensate, "wait": (*parser).wait,
		"invoke": (*parser).invoke, "receive": (*parser).receive, "reply": (*parser).reply,
		"sequence": (*parser).sequence, "flow": (*parser).flow, "if": (*parser).branches, "while": (*parser).loop,
		"repeatUntil": (*parser).loop, "forEach": (*parser).forEach, "pick": (*parser).pick,
		"scope": func(p *parser, a *Activity, e *element) { p.scope(a, e, nil) },
	}
}

// activities takes what is left of an element's children as activities.
func (p *parser) activities(e *element) (all []*Activity) {
	children := e.children
	e.children = nil
	for _, child := range children {
		read := readers[child.Local]
		if read == nil || child.Space != Namespace {
			child.failf("<%s> is not supported in <%s>", child.Local, e.Local)
		}
		all = append(all, p.activity(child, func(a *Activity) { read(p, a, child) }))
	}
	if all == nil {
		e.failf("<%s> needs an activity", e.Local)
	}
	return all
}

// body is activities for an element that has one, and is then done with.
func (p *parser) body(e *element) []*Activity {
	body := p.activities(e)
	if len(body) > 1 {
		p.at[body[1].ID].failf("<%s> has a second activity: put them in a sequence", e.Local)
	}
	e.finish()
	return body
}

// activity reads what all have in common, and has read do the rest.
func (p *parser) activity(e *element, read func(*Activity)) *Activity {
	outer := p.suppress
	defer func() { p.suppress = outer }()
	name, targets, sources := e.attr("name"), e.one("targets"), list(e, "sources", "source")
	p.suppress = e.flag("suppressJoinFailure", outer)
	a := p.begin(Kind(e.Local), e, func(a *Activity) {
		a.Name, a.SuppressJoinFailure = name, p.suppress
		p.targets(a, targets)
		p.sources(a, sources)
		read(a)
	})
	e.finish()
	return a
}

func (p *parser) sequence(a *Activity, e *element) { a.Children = p.activities(e) }

func (p *parser) branches(a *Activity, e *element) {
	others, last := e.all("elseif"), e.one("else")
	for _, branch := range append([]*element{e}, others...) {
		a.Conditions = append(a.Conditions, expression(branch.needOne("condition"), p))
		a.Children = append(a.Children, p.body(branch)...)
	}
	if last != nil {
		a.Children = append(a.Children, p.body(last)...)
	}
}

func (p *parser) loop(a *Activity, e *element) {
	a.Conditions = []*Expression{expression(e.needOne("condition"), p)}
	a.Children = p.body(e)
}

func (p *parser) forEach(a *Activity, e *element) {
	name := e.need("counterName")
	a.Counter = &Counter{
		Parallel: e.flag("parallel", false), Start: expression(e.needOne("startCounterValue"), p), Final: expression(e.needOne("finalCounterValue"), p),
	}
	for _, branches := range list(e, "completionCondition", "branches") {
		a.Counter.SuccessfulOnly = branches.flag("successfulBranchesOnly", false)
		a.Counter.Branches = expression(branches, p)
	}
	p.scopeIn(a, e, func() {
		a.Counter.Slot = p.newVariable(e, name, wsn.Name{}, wsn.Name{}, wsn.Name{Space: nsSchema, Local: "unsignedInt"}).Slots[0]
	})
}

// scopeIn takes the scope that is the body of an element. Declare runs within that, once its own declarations are known.
func (p *parser) scopeIn(a *Activity, e *element, declare func()) {
	body := e.needOne("scope")
	a.Children = []*Activity{p.activity(body, func(scope *Activity) { p.scope(scope, body, declare) })}
	e.finish()
}

func (p *parser) wait(a *Activity, e *element) { a.Alarm = p.alarm(e, false) }

func (p *parser) alarm(e *element, mayRepeat bool) *Alarm {
	alarm := &Alarm{For: expression(e.one("for"), p), Until: expression(e.one("until"), p)}
	if mayRepeat {
		alarm.Every = expression(e.one("repeatEvery"), p)
	}
	if alarm.For != nil && alarm.Until != nil || *alarm == (Alarm{}) {
		e.failf("<%s> needs either a <for> or an <until>", e.Local)
	}
	return alarm
}

func (p *parser) pick(a *Activity, e *element) {
	starts := e.flag("createInstance", false)
	for _, branch := range e.all("onMessage") {
		a.Children = append(a.Children, p.begin(OnMessage, branch, func(b *Activity) {
			p.inbound(b, branch, starts, p.variableIn(branch, "variable"))
			b.Children = p.body(branch)
		}))
	}
	if a.Children == nil {
		e.failf("<pick> needs an <onMessage>")
	}
	for _, branch := range e.all("onAlarm") {
		if starts {
			branch.failf("a <pick> that creates an instance cannot have an <onAlarm>")
		}
		a.Children = append(a.Children, p.begin(OnAlarm, branch, func(b *Activity) {
			b.Alarm = p.alarm(branch, false)
			b.Children = p.body(branch)
		}))
	}
}

func (p *parser) throw(a *Activity, e *element) {
	a.Fault, a.Variable = e.resolve(e.need("faultName")), p.variableIn(e, "faultVariable")
}

// variableIn takes an attribute that may name one.
func (p *parser) variableIn(e *element, attr string) *Variable {
	if name := e.attr(attr); name != "" {
		return p.variable(e, name)
	}
	return nil
}

func (p *parser) rethrow(_ *Activity, e *element) {
	if handler := p.enclosing((*Activity).IsHandler); handler == nil || handler.Kind != Catch {
		e.failf("<rethrow> must be in a fault handler")
	}
}

func (p *parser) compensate(a *Activity, e *element) {
	handler := p.enclosing((*Activity).IsHandler)
	if handler == nil {
		e.failf("<%s> must be in a fault, compensation or termination handler", e.Local)
	}
	if a.Kind = Compensate; e.Local == "compensate" {
		return
	}
	name := e.need("target")
	p.later = append(p.later, func() {
		inside := p.Within(handler.Parent)
		i := slices.IndexFunc(inside, func(s *Activity) bool {
			return s.Name == name && s.EnclosingScope() == handler.Parent && (s.Kind == Scope || s.Kind == Invoke)
		})
		if i < 0 {
			e.failf("no scope %.80q lies right within the scope of this handler", name)
		}
		a.Target = inside[i]
	})
}

// EnclosingScope returns nil for the process, and for what is in a handler of the nearest scope.
func (a *Activity) EnclosingScope() *Activity {
	for a = a.Parent; a != nil && !a.IsHandler(); a = a.Parent {
		if a.Kind == Scope {
			return a
		}
	}
	return nil
}
