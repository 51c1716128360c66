package pde

import (
	"fmt"
	"slices"

	"github.com/belfry-mq/belfry/wsn/topics"
)

const (
	maxWarnings = 10 // of each kind
	// maxComparisons bounds those of two patterns, each of which may take milliseconds.
	maxComparisons = 1000
)

// warn returns what is allowed, but is likely to surprise.
func (r *Rules) warn(list []*rule) []string {
	c := newCoverage(r, list)
	var futile, splitting warnings
	for _, rule := range list {
		switch by := c.cover(rule); {
		case by != nil && by.class < rule.class:
			futile.addf(rule, "can never win: its topics always get %s or better, as by %v on line %d", r.Classes.List[by.class].Name, by.Rule, by.Line)
		case len(rule.conditions) == 0, by != nil && by.class == rule.class:
		case rule.class != r.Classes.Default || c.overlapsLower(rule):
			splitting.addf(rule, `splits a topic between classes by its fields, so a new alarm can overtake an older "cleared" from the same sensor; `+
				`consumers should go by the "published" time of deliveries, as the SDK option WithNewestOnly does`)
		}
	}
	return append(futile.capped("can never win"), splitting.capped("split a topic between classes")...)
}

type warnings struct {
	list []string
	more int
}

func (w *warnings) addf(about *rule, format string, args ...any) {
	if len(w.list) == maxWarnings {
		w.more++
		return
	}
	w.list = append(w.list, fmt.Sprintf("line %d: %v %s", about.Line, about.Rule, fmt.Sprintf(format, args...)))
}

func (w *warnings) capped(what string) []string {
	if w.more == 0 {
		return w.list
	}
	return append(w.list, fmt.Sprintf("further rules that %s: %d", what, w.more))
}

// coverage knows the rules that go by the topic alone.
type coverage struct {
	index *topicIndex
	// places has the most urgent of them for a topic or a subtree.
	places   map[place]*rule
	patterns []ruleBranch
	// lower has the rules below the default class that have no fields.
	lower       []*rule
	comparisons int
}

type place struct {
	dimension
	code
}

type ruleBranch struct {
	rule   *rule
	branch topics.Expression
}

func newCoverage(r *Rules, list []*rule) *coverage {
	c := &coverage{index: &r.topics, places: map[place]*rule{}}
	for _, rule := range list {
		if len(rule.conditions) > 0 {
			continue
		}
		if rule.class > r.Classes.Default {
			c.lower = append(c.lower, rule)
		}
		if len(rule.publishers) > 0 {
			continue
		}
		for _, branch := range rule.branches {
			if d, at := r.topics.place(branch); d != anyTopic {
				c.places[place{d, at}] = moreUrgent(c.places[place{d, at}], rule)
			} else if !slices.ContainsFunc(c.patterns, func(p ruleBranch) bool { return p.rule.class == rule.class && p.branch.Equal(branch) }) {
				c.patterns = append(c.patterns, ruleBranch{rule, branch})
			}
		}
	}
	return c
}

// moreUrgent prefers a, and any rule to none.
func moreUrgent(a, b *rule) *rule {
	if a == nil || b != nil && b.class < a.class {
		return b
	}
	return a
}

// cover returns the least urgent of the rules that between them cover another's topics, or nil.
func (c *coverage) cover(of *rule) (least *rule) {
	for _, branch := range of.branches {
		by := c.coverBranch(branch, of.class)
		if by == nil {
			return nil
		}
		if least == nil || by.class > least.class {
			least = by
		}
	}
	return least
}

// coverBranch returns the most urgent rule that covers a branch. It may miss one that is below a class.
func (c *coverage) coverBranch(branch topics.Expression, class int) (best *rule) {
	path := branch.Paths()[0]
	stem, exact, at := path.Stem(), path.Exact(), rootTopic
	for i, step := range stem {
		at = c.index.children[edge{at, step}]
		best = moreUrgent(best, c.places[place{anyTopic + dimension(i+1), at}])
	}
	if exact {
		best = moreUrgent(best, c.places[place{wholeTopic, at}])
	}
	for _, p := range c.patterns {
		if p.rule.class > class || moreUrgent(best, p.rule) == best {
			continue
		}
		if exact && p.branch.Matches(stem) || !exact && (p.branch.Equal(branch) || c.mayCompare() && p.branch.Covers(branch)) {
			best = p.rule
		}
	}
	return best
}

// overlapsLower reports whether a rule of the default class may keep messages from a lower one.
func (c *coverage) overlapsLower(upper *rule) bool {
	return slices.ContainsFunc(c.lower, func(lower *rule) bool {
		return len(upper.branches) == 0 || len(lower.branches) == 0 || slices.ContainsFunc(upper.branches, func(a topics.Expression) bool {
			return slices.ContainsFunc(lower.branches, func(b topics.Expression) bool { return !c.mayCompare() || a.Overlaps(b) })
		})
	})
}

func (c *coverage) mayCompare() bool {
	c.comparisons++
	return c.comparisons <= maxComparisons
}
