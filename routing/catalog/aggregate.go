package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// maxMembers bounds the branches of an aggregate, with those of the aggregates in it.
const maxMembers = 1000

// ParseAggregate checks one aggregate, and returns its name as it is stored.
func ParseAggregate(name, members string) (wsn.Topic, topics.Expression, error) {
	steps, err := wsn.Topic(strings.TrimSpace(name)).Steps()
	if err != nil || steps == nil {
		return "", topics.Expression{}, fmt.Errorf("the name of an aggregate must be one topic: %w", cmp.Or(err, errors.New("it is empty")))
	}
	topic := wsn.TopicOf(steps...)
	expression, err := topics.ParseText(string(topic) + "|" + cmp.Or(members, string(topic)))
	if err != nil {
		_, err = topics.ParseText(members) // for the place
		return "", expression, fmt.Errorf("the aggregate %s: %w", topic, err)
	}
	return topic, expression, nil
}

func (c *Catalog) addAggregates(texts map[string]string) error {
	c.aggregates = map[wsn.Topic]topics.Expression{}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		topic, expression, err := ParseAggregate(name, texts[name])
		if err != nil {
			return err
		}
		c.aggregates[topic] = expression
		steps, _ := topic.Steps()
		if d, _ := c.find(steps); d == nil {
			c.declare(steps[:len(steps)-1], steps[len(steps)-1].Space, &definition{name: steps[len(steps)-1].Local})
		}
	}
	resolved := map[wsn.Topic]topics.Expression{}
	for topic, expression := range c.aggregates {
		members := c.gather(nil, expression, false, map[string]bool{})
		if len(members) > maxMembers {
			return fmt.Errorf("the aggregate %s has more than the limit of %d branches", topic, maxMembers)
		}
		resolved[topic] = topics.Union(members...)
	}
	c.aggregates = resolved
	return nil
}

// gather appends the branches of e, and those of each aggregate that it names.
func (c *Catalog) gather(branches []topics.Expression, e topics.Expression, subtopics bool, seen map[string]bool) []topics.Expression {
	if subtopics {
		e = e.WithSubtopics()
	}
	for branch := range e.Branches {
		if text := branch.String(); !seen[text] {
			seen[text], branches = true, append(branches, branch)
			if members, subtopics, ok := c.aggregate(branch.Paths()[0]); ok {
				branches = c.gather(branches, members, subtopics, seen)
			}
		}
	}
	return branches
}

// aggregate returns the one that a path names, by itself or with "//.".
func (c *Catalog) aggregate(path topics.Path) (members topics.Expression, subtopics, ok bool) {
	stem := path.Stem()
	rest := path.Steps[len(stem):]
	members, ok = c.aggregates[wsn.TopicOf(stem...)]
	return members, len(rest) > 0, ok && (len(rest) == 0 || len(rest) == 1 && rest[0] == topics.AnyDepth)
}

// ExpandsLike reports whether two catalogs have the same aggregates.
func (c *Catalog) ExpandsLike(other *Catalog) bool {
	return c == other || maps.EqualFunc(c.aggregates, other.aggregates, topics.Expression.Equal)
}

// Expand returns e with the members of the aggregates that it names. A wildcard
// that happens to match an aggregate's name does not bring them in.
func (c *Catalog) Expand(e topics.Expression) topics.Expression {
	if len(c.aggregates) == 0 {
		return e
	}
	for _, path := range e.Paths() {
		if members, subtopics, ok := c.aggregate(path); ok && !subtopics && len(e.Paths()) == 1 {
			return members
		} else if ok {
			return topics.Union(c.gather(nil, e, false, map[string]bool{})...)
		}
	}
	return e
}
