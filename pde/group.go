package pde

import "github.com/belfry-mq/belfry/wsn/topics"

// shape is what the rules of a group have in common.
type shape struct {
	class     int
	topic     dimension
	pattern   string
	publisher bool
	fields    uint64
}

// group is the rules that share a Bloom filter.
type group struct {
	shape
	line       int               // of its first rule
	branch     topics.Expression // that the pattern spells
	dimensions []dimension       // the topic's, and then the others in order
	clauses    []clause          // in the order of the file
	signatures int
}

// clause is a rule, with those of its topics that suit one group.
type clause struct {
	rule   Rule
	topics codeSet
	others []codeSet // shared by the rule's clauses
}

// accepted returns the codes for the group's ith dimension.
func (c *clause) accepted(i int) codeSet {
	if i == 0 {
		return c.topics
	}
	return c.others[i-1]
}

func (g *group) matches(c *clause, s *signature) bool {
	for i, d := range g.dimensions {
		if !c.accepted(i).has(s.codes[d]) {
			return false
		}
	}
	return true
}

// key returns what to look for in the group's filter, unless no rule can match.
func (g *group) key(s *signature) (k key, ok bool) {
	for _, d := range g.dimensions {
		if s.codes[d] == unknown {
			return 0, false
		}
		k = k.with(s.codes[d])
	}
	return k, true
}

// instantiate adds all the clause's keys that have come to k before the ith dimension.
func (c *clause) instantiate(f filter, k key, i int) {
	if i > len(c.others) {
		f.add(k)
		return
	}
	for _, s := range c.accepted(i) {
		for at := s.from; at < s.to; at++ {
			c.instantiate(f, k.with(at), i+1)
		}
	}
}
