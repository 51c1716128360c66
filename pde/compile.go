package pde

import (
	"math/big"
	"slices"

	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/yamlfile"
)

// compile gives out the codes, and sorts the rules into groups. Brokers do so each
// for themselves and must agree, so nothing here may follow the order of a map.
func (r *Rules) compile(list []*rule) error {
	if len(r.fields) > maxFields {
		return yamlfile.ErrorAt(r.fields[maxFields].line, "the rules read %d different fields, and the limit is %d", len(r.fields), maxFields)
	}
	r.codeValues(list)
	groups, total, overAt := map[shape]*group{}, int64(0), 0
	for _, rule := range list {
		signatures, err := r.add(rule, groups)
		if err != nil {
			return err
		}
		if total += signatures; total > maxSignatures && overAt == 0 {
			overAt = rule.Line
		}
		r.Classes.Used = r.Classes.Used.With(r.Classes.Lane(rule.class))
	}
	if overAt != 0 {
		return yamlfile.ErrorAt(overAt, "the rules instantiate to %d signatures in all, and pass the limit of %d here", total, maxSignatures)
	}
	if len(r.groups) > maxGroups {
		return yamlfile.ErrorAt(r.groups[maxGroups].line, "the rules fall into %d groups, and pass the limit of %d here; "+
			`rules share a group if they have the same class and fields, and name topics, or subtrees with "//." at one depth`, len(r.groups), maxGroups)
	}
	slices.SortStableFunc(r.groups, func(a, b *group) int { return a.class - b.class })
	for index, g := range r.groups {
		if r.topics.register(g, index); g.publisher {
			r.byPublisher.add(index)
		}
	}
	r.Count, r.Signatures, r.Warnings = len(list), int(total), r.warn(list)
	return nil
}

func (r *Rules) codeValues(list []*rule) {
	for _, f := range r.fields {
		f.texts = map[string]code{}
	}
	for _, rule := range list {
		for _, c := range rule.conditions {
			for _, v := range c.values {
				c.field.mention(v)
			}
		}
	}
	for _, f := range r.fields {
		f.assignCodes()
	}
}

// add puts a rule's clauses in their groups, and returns the number of its signatures.
func (r *Rules) add(rule *rule, groups map[shape]*group) (int64, error) {
	base := shape{class: rule.class, publisher: len(rule.publishers) > 0}
	var dimensions []dimension
	var others []codeSet
	if base.publisher {
		dimensions, others = append(dimensions, publisher), append(others, r.codePublishers(rule.publishers))
	}
	for _, c := range rule.conditions {
		base.fields |= 1 << c.field.number
		dimensions, others = append(dimensions, firstField+dimension(c.field.number)), append(others, c.field.accepted(c.values))
	}
	perTopic, topicCount := big.NewInt(1), 0
	for _, set := range others {
		perTopic.Mul(perTopic, big.NewInt(int64(set.size())))
	}
	for _, part := range r.split(rule, base) {
		g := groups[part.shape]
		if g == nil {
			g = &group{shape: part.shape, line: rule.Line, branch: part.branch}
			if len(r.groups) < maxGroups { // the rest are only counted
				g.dimensions = append([]dimension{part.topic}, dimensions...)
			}
			groups[part.shape], r.groups = g, append(r.groups, g)
		}
		set := newCodeSet(part.spans)
		g.clauses = append(g.clauses, clause{rule.Rule, set, others})
		g.signatures += set.size() * int(perTopic.Int64()) // nonsense only if the file is refused
		topicCount += set.size()
	}
	count := perTopic.Mul(perTopic, big.NewInt(int64(topicCount)))
	if count.Cmp(big.NewInt(maxRuleSignatures)) > 0 {
		return 0, yamlfile.ErrorAt(rule.Line, "%v instantiates to %v signatures (the product of its topics, publishers and values), and the limit for one rule is %d",
			rule.Rule, count, maxRuleSignatures)
	}
	return count.Int64(), nil
}

func (r *Rules) codePublishers(addresses []string) codeSet {
	var spans []span
	for _, address := range addresses {
		if r.publishers[address] == unknown {
			r.publishers[address] = code(len(r.publishers) + 1)
		}
		spans = append(spans, only(r.publishers[address]))
	}
	return newCodeSet(spans)
}

// part is those topics of a rule that have one shape.
type part struct {
	shape
	branch topics.Expression
	spans  []span
}

func (r *Rules) split(rule *rule, base shape) (parts []*part) {
	if len(rule.branches) == 0 {
		return []*part{{shape: base, spans: []span{only(rootTopic)}}}
	}
	byShape := map[shape]*part{}
	for _, branch := range rule.branches {
		s := base
		var at code
		if s.topic, at = r.topics.place(branch); s.topic == anyTopic {
			s.pattern = branch.String()
		}
		if byShape[s] == nil {
			byShape[s] = &part{shape: s, branch: branch}
			parts = append(parts, byShape[s])
		}
		byShape[s].spans = append(byShape[s].spans, only(at))
	}
	return parts
}
