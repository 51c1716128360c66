package pde

// Explanation says why a message gets its class.
type Explanation struct {
	// Class is the one that Label gives.
	Class string `json:"class"`
	// ExactClass is the one that the rules give. It is another after a false positive.
	ExactClass    string `json:"exact_class"`
	FalsePositive bool   `json:"false_positive"`
	// Rule is the first of ExactClass that matches, or nil if no rule does.
	Rule *Rule `json:"rule"`
	// Fields has those that were read.
	Fields []Reading `json:"fields"`
}

// Reading is what a message has in a field.
type Reading struct {
	Path string `json:"path"`
	// Value is nil if the field is absent.
	Value *string `json:"value"`
}

// Explain labels a message, and also tries the rules one by one. It is too slow for the message path.
func (e *Engine) Explain(m Message) Explanation {
	r, p, x := e.rules, payload{tree: m.Tree}, Explanation{Fields: []Reading{}}
	var s signature
	r.sign(&s, m.Topic, m.Publisher, func(field int) (string, bool) {
		reading := Reading{Path: r.fields[field].path}
		value, ok := p.read(r.fields[field])
		if ok {
			reading.Value = &value
		}
		x.Fields = append(x.Fields, reading)
		return value, ok
	})
	class := r.Classes.Default
	for i := range s.groups.all {
		g := r.groups[i]
		for _, c := range g.clauses {
			if (x.Rule == nil || g.class == class && c.rule.Line < x.Rule.Line) && g.matches(&c, &s) {
				class, x.Rule = g.class, new(c.rule)
			}
		}
	}
	x.Class, x.ExactClass = r.Classes.Of(e.probe(&s)).Name, r.Classes.List[class].Name
	x.FalsePositive = x.Class != x.ExactClass
	return x
}
