// Package workflowtest makes up structured processes, and says what a plain sequential run of each does.
// That run shares no code with the engine. It is Belfry's own, and no part of the offered API.
package workflowtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// modulus keeps the numbers small, so that conditions go both ways.
const modulus = 17

// statement is an activity, as BPEL and as what it does. It reports whether it has ended without a fault.
type statement struct {
	xml string
	run func(*state) bool
}

// room is what a statement may use. The branches of a flow keep to their own variables, and cannot fault, so that their order does not matter.
type room struct {
	reads, writes []string
	depth         int
	inFlow        bool
}

type generator struct {
	*rand.Rand
	names int
}

func (g *generator) pick(from []string) string { return from[g.IntN(len(from))] }

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func sequence(all ...statement) statement {
	var xml strings.Builder
	for _, s := range all {
		xml.WriteString(s.xml + "\n")
	}
	return statement{"<sequence>\n" + xml.String() + "</sequence>", func(s *state) bool {
		return !slices.ContainsFunc(all, func(one statement) bool { return !one.run(s) })
	}}
}

func assign(to, expression string, value func(*state) int) statement {
	return statement{fmt.Sprintf(`<assign><copy><from>%s</from><to variable=%q/></copy></assign>`, expression, to), func(s *state) bool {
		s.values[to] = value(s)
		return true
	}}
}

func (g *generator) condition(r room) (string, func(*state) bool) {
	v, limit := g.pick(r.reads), 3+g.IntN(modulus-6)
	return fmt.Sprintf("$%s > %d", v, limit), func(s *state) bool { return s.values[v] > limit }
}

func (g *generator) block(r room, most int) statement {
	all := make([]statement, 1+g.IntN(most))
	for i := range all {
		all[i] = g.statement(r)
	}
	return sequence(all...)
}

func (g *generator) statement(r room) statement {
	inner := r
	inner.depth++
	switch lot := g.IntN(100); {
	case lot < 42 || r.depth > 2 && lot < 70:
		return g.invoke(r)
	case lot < 62 || r.depth > 2:
		a, b, c := g.pick(r.reads), g.pick(r.reads), g.IntN(modulus)
		return assign(g.pick(r.writes), fmt.Sprintf("($%s + $%s + %d) mod %d", a, b, c, modulus), func(s *state) int { return (s.values[a] + s.values[b] + c) % modulus })
	case lot < 76 || r.inFlow:
		return g.branch(inner)
	case lot < 85:
		return g.loop(inner)
	case lot < 93:
		return g.flow(inner)
	case lot < 97:
		body, handler := g.block(inner, 4), g.block(inner, 2)
		return statement{"<scope><faultHandlers><catchAll>" + handler.xml + "</catchAll></faultHandlers>" + body.xml + "</scope>", func(s *state) bool {
			return body.run(s) || handler.run(s)
		}}
	case lot < 99:
		v, name := g.pick(r.reads), g.name("thrown")
		return statement{fmt.Sprintf(`<if><condition>$%s > 12</condition><throw faultName="t:%s"/></if>`, v, name), func(s *state) bool {
			return s.values[v] <= 12 || s.fail(name)
		}}
	}
	return statement{"<wait><for>'PT0S'</for></wait>", func(*state) bool { return true }}
}

func (g *generator) invoke(r room) statement {
	partner, operation, from, to := g.pick(Partners), g.pick([]string{peek, peek, peek, poke}), g.pick(r.reads), g.pick(r.writes)
	if r.inFlow {
		operation = g.pick([]string{get, put})
	}
	return statement{fmt.Sprintf(`<invoke partnerLink=%q operation=%q inputVariable=%q outputVariable=%q/>`, partner, operation, from, to), func(s *state) bool {
		answer, ok := s.Answer(partner, operation, s.values[from])
		if ok {
			s.values[to] = answer
		}
		return ok || s.fail("refusal")
	}}
}

func (g *generator) branch(r room) statement {
	text, holds := g.condition(r)
	then := g.block(r, 2)
	xml, otherwise := "<if><condition>"+text+"</condition>"+then.xml, func(*state) bool { return true }
	if g.IntN(2) == 0 {
		last := g.block(r, 2)
		rest := "<else>" + last.xml + "</else>"
		if otherwise = last.run; g.IntN(4) == 0 {
			text, holds := g.condition(r)
			second := g.block(r, 2)
			rest = "<elseif><condition>" + text + "</condition>" + second.xml + "</elseif>" + rest
			otherwise = either(holds, second.run, last.run)
		}
		xml += rest
	}
	return statement{xml + "</if>", either(holds, then.run, otherwise)}
}

func either(holds, then, otherwise func(*state) bool) func(*state) bool {
	return func(s *state) bool {
		if holds(s) {
			return then(s)
		}
		return otherwise(s)
	}
}

// loop runs up to three rounds, as a variable says.
func (g *generator) loop(r room) statement {
	counter, v, kind := g.name("i"), g.pick(r.reads), g.IntN(5)
	body := sequence(g.block(r, 3), assign(counter, "$"+counter+" - 1", func(s *state) int { return s.values[counter] - 1 }))
	xml := fmt.Sprintf("<while><condition>$%s > 0</condition>%s</while>", counter, body.xml)
	switch kind {
	case 0:
		xml = fmt.Sprintf("<repeatUntil>%s<condition>1 > $%s</condition></repeatUntil>", body.xml, counter)
	case 1:
		xml = fmt.Sprintf(`<forEach counterName=%q parallel="no"><startCounterValue>1</startCounterValue><finalCounterValue>$%s</finalCounterValue><scope>%s</scope></forEach>`,
			g.name("n"), counter, body.xml)
	}
	all := sequence(assign(counter, "$"+v+" mod 4", func(s *state) int { return s.values[v] % 4 }), statement{xml, func(s *state) bool {
		for first := kind == 0; first || s.values[counter] > 0; first = false {
			if !body.run(s) {
				return false
			}
		}
		return true
	}})
	return statement{fmt.Sprintf(`<scope><variables><variable name=%q type="xsd:int"/></variables>%s</scope>`, counter, all.xml), all.run}
}

// flow has three branches. A link may lead from the first to the second, which may then read what that has written.
func (g *generator) flow(r room) statement {
	own := slices.Clone(r.writes)
	g.Shuffle(len(own), func(i, j int) { own[i], own[j] = own[j], own[i] })
	rooms := make([]room, 3)
	for i := range rooms {
		rooms[i] = room{append([]string{own[i]}, own[3:]...), own[i : i+1], r.depth, true}
	}
	linked, links := g.IntN(2) == 0, ""
	if linked {
		rooms[1].reads = append(rooms[1].reads, own[0])
	}
	branches := []statement{g.block(rooms[0], 2), g.block(rooms[1], 2), g.block(rooms[2], 2)}
	if linked {
		name := g.name("link")
		text, holds := g.condition(rooms[0])
		links = fmt.Sprintf("<links><link name=%q/></links>", name)
		branches[0].xml = fmt.Sprintf("<sequence><sources><source linkName=%q><transitionCondition>%s</transitionCondition></source></sources>%s</sequence>", name, text, branches[0].xml)
		branches[1] = statement{
			fmt.Sprintf(`<sequence suppressJoinFailure="yes"><targets><target linkName=%q/></targets>%s</sequence>`, name, branches[1].xml),
			either(holds, branches[1].run, func(*state) bool { return true }),
		}
	}
	xml := "<flow>" + links
	for _, i := range g.Perm(len(branches)) {
		xml += branches[i].xml
	}
	return statement{xml + "</flow>", sequence(branches...).run}
}
