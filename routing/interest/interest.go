// Package interest reduces a shard's subscriptions to the patterns that other
// shards must know of. Only the first subscriber to a pattern and the last to
// leave change them, and a pattern that a wider one covers does not. It is
// Belfry's own, and no part of the offered API.
package interest

import (
	"cmp"
	"strings"

	"github.com/belfry-mq/belfry/routing"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// Everything is the pattern that selects every message, even one with no topic.
const Everything = ""

// Filter returns a pattern as a routing.Table takes it.
func Filter(pattern string) ([]topics.Expression, error) {
	if pattern == Everything {
		return nil, nil
	}
	e, err := topics.ParseText(pattern)
	return []topics.Expression{e}, err
}

// Set counts subscribers by pattern. It is not safe for concurrent use.
type Set struct {
	announce  func(pattern string, wanted bool)
	patterns  map[string]*pattern
	announced map[*pattern]bool
	// wide has those of the announced that can cover another.
	wide routing.Table[*pattern]
	// credit is how many announced patterns a new wide one may be tried on. Each
	// new pattern earns a little, so that many wide ones do not cost n².
	credit int
}

// pattern is one branch of an expression. It is announced, or else has a cover.
type pattern struct {
	text        string
	subscribers int
	cover       *pattern
	covered     map[*pattern]bool
	// wide is its filter while it is in Set.wide. Others keep only the text, which is far smaller.
	wide *[]topics.Expression
}

const firstCredit, creditPerPattern = 100_000, 16

// New returns an empty set. It announces a pattern before it withdraws those that this replaces.
func New(announce func(pattern string, wanted bool)) *Set {
	return &Set{announce: announce, patterns: map[string]*pattern{}, announced: map[*pattern]bool{}, credit: firstCredit}
}

// branches yields patterns that together select at least what a filter does.
func branches(filter []topics.Expression, yield func(text string, filter []topics.Expression)) {
	if len(filter) == 0 {
		yield(Everything, nil)
		return
	}
	for branch := range filter[routing.Narrowest(filter)].Branches {
		yield(branch.String(), []topics.Expression{branch})
	}
}

// Add counts a subscriber, whose filter is as in a routing.Table.
func (s *Set) Add(filter []topics.Expression) {
	branches(filter, func(text string, filter []topics.Expression) {
		p := s.patterns[text]
		if p == nil {
			p = &pattern{text: text}
			s.patterns[text], s.credit = p, s.credit+creditPerPattern
			s.file(p, filter)
		}
		p.subscribers++
	})
}

// Remove undoes an Add with an equal filter.
func (s *Set) Remove(filter []topics.Expression) {
	branches(filter, func(text string, _ []topics.Expression) {
		p := s.patterns[text]
		if p.subscribers--; p.subscribers > 0 {
			return
		}
		delete(s.patterns, text)
		if p.cover != nil {
			delete(p.cover.covered, p)
		} else {
			s.unlist(p)
			defer s.announce(p.text, false)
		}
		for orphan := range p.covered {
			s.file(orphan, orphan.filter())
		}
	})
}

func (s *Set) file(p *pattern, filter []topics.Expression) {
	// Whatever covers p selects any one of its topics.
	for _, wider := range s.wide.Match(nil, sample(filter)) {
		if covers(*wider.wide, filter) {
			wider.adopt(p)
			return
		}
	}
	p.cover = nil
	s.announce(p.text, true)
	if filter == nil || !filter[0].Paths()[0].Exact() {
		p.wide = new(filter)
		s.absorb(p)
		s.wide.Add(filter, p)
	}
	s.announced[p] = true
}

// absorb withdraws the patterns that p covers. To leave them is only a waste.
func (s *Set) absorb(p *pattern) {
	if s.credit < len(s.announced) {
		return
	}
	s.credit -= len(s.announced)
	filter, stem := *p.wide, ""
	if filter != nil {
		stem = string(wsn.TopicOf(filter[0].Paths()[0].Stem()...))
	}
	for narrower := range s.announced {
		if strings.HasPrefix(narrower.text, stem) && covers(filter, narrower.filter()) {
			s.unlist(narrower)
			p.adopt(narrower)
			s.announce(narrower.text, false)
		}
	}
}

func (s *Set) unlist(p *pattern) {
	if delete(s.announced, p); p.wide != nil {
		s.wide.Remove(*p.wide, p)
		p.wide = nil
	}
}

func (p *pattern) adopt(narrower *pattern) {
	if p.covered == nil {
		p.covered = map[*pattern]bool{}
	}
	narrower.cover, p.covered[narrower] = p, true
}

func (p *pattern) filter() []topics.Expression {
	filter, _ := Filter(p.text) // it was written from one
	return filter
}

func covers(wider, narrower []topics.Expression) bool {
	return wider == nil || narrower != nil && wider[0].Matches(sample(narrower)) && wider[0].Covers(narrower[0])
}

// sample returns one topic that the filter of a pattern selects.
func sample(filter []topics.Expression) []wsn.Name {
	if filter == nil {
		return nil
	}
	path := filter[0].Paths()[0]
	space, topic := path.Space, make([]wsn.Name, 0, len(path.Steps))
	for _, step := range path.Steps {
		if space = cmp.Or(step.Space, space); step != topics.AnyDepth {
			topic = append(topic, wsn.Name{Space: space, Local: step.Local}) // no other pattern can name a step "*"
		}
	}
	return topic
}
