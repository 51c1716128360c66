package pde

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/xpath"
	"github.com/belfry-mq/belfry/wsn/yamlfile"
)

// Rule says which rule of a file is meant.
type Rule struct {
	// Name is optional.
	Name string `json:"name,omitempty"`
	Line int    `json:"line"`
}

// String names the rule without its line.
func (r Rule) String() string {
	if r.Name == "" {
		return "the rule"
	}
	return fmt.Sprintf("the rule %.80q", r.Name)
}

// rule is one as it was read. It matches a message that meets all that it has.
type rule struct {
	Rule
	class      int
	branches   []topics.Expression // of one path each
	publishers []string
	conditions []condition // in the order of Rules.fields
}

// condition asks that a field has one of some values.
type condition struct {
	field  *field
	values []value
}

func (r *reader) rule(n *yaml.Node) *rule {
	keys := r.Keys(n, "a rule", "name", "class", "topic", "publisher", "fields")
	rule := &rule{Rule: Rule{Line: n.Line}}
	if keys["class"] == nil {
		r.Failf(n, `a rule needs a class, as in "class: %s"`, r.rules.Classes.List[0].Name)
		return rule
	}
	rule.class = r.classIndex(keys["class"], "class")
	if keys["name"] != nil {
		rule.Name = r.Text(keys["name"], "name")
	}
	for _, item := range r.OneOrMore(keys["topic"], "topic") {
		expression, err := topics.ParseText(r.Text(item, "topic"))
		if err != nil {
			r.Failf(item, "%v", err)
		}
		rule.branches = slices.AppendSeq(rule.branches, expression.Branches)
	}
	for _, item := range r.OneOrMore(keys["publisher"], "publisher") {
		address := r.Text(item, "publisher")
		if rule.publishers = append(rule.publishers, address); address == "" {
			r.Failf(item, "publisher must be an address, and is empty")
		}
	}
	rule.conditions = r.conditions(keys["fields"])
	if len(rule.branches)+len(rule.publishers)+len(rule.conditions) == 0 {
		r.Failf(n, `%v needs a topic, a publisher or fields; "default" gives the class of all other messages`, rule.Rule)
	}
	return rule
}

func (r *reader) conditions(n *yaml.Node) (conditions []condition) {
	for _, p := range r.Pairs(n, "fields") {
		c, what := condition{field: r.field(p)}, fmt.Sprintf("the field %.80q", p.Name)
		for _, item := range r.OneOrMore(p.Value, what) {
			c.values = append(c.values, r.value(item, what))
		}
		conditions = append(conditions, c)
	}
	if n != nil && conditions == nil { // or a slip of indentation would widen the rule
		r.Failf(n, "fields is empty: indent the fields below it, or leave it out")
	}
	slices.SortFunc(conditions, func(a, b condition) int { return a.field.number - b.field.number })
	return conditions
}

// field returns the one that a key names. Rules that spell an XPath alike share it.
func (r *reader) field(p yamlfile.Pair) *field {
	f := r.fieldByPath[p.Name]
	if f == nil {
		expr, err := xpath.Compile(p.Name, xpath.Scope{Namespace: func(prefix string) string { return r.namespaces[prefix] }})
		if err != nil {
			r.Failf(p.Key, "the field %.80q is not valid XPath: %v", p.Name, err)
		}
		f = &field{path: p.Name, line: p.Key.Line, number: len(r.rules.fields), expr: expr}
		r.fieldByPath[p.Name], r.rules.fields = f, append(r.rules.fields, f)
	}
	return f
}
