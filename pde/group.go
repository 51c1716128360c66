package pde

import (
	"encoding/binary"

	"github.com/belfry-mq/belfry/wsn/topics"
)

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

const maxKeyBytes = 4 * (2 + maxFields)

func appendCode(key []byte, c code) []byte { return binary.LittleEndian.AppendUint32(key, uint32(c)) }

// appendKey writes what the group's filter holds of a signature. It is nil if no rule can match.
func (g *group) appendKey(key []byte, s *signature) []byte {
	for _, d := range g.dimensions {
		if s.codes[d] == unknown {
			return nil
		}
		key = appendCode(key, s.codes[d])
	}
	return key
}

// instantiate gives add every key of a clause that begins with these bytes.
func (c *clause) instantiate(key []byte, add func(key []byte)) {
	i := len(key) / 4
	if i > len(c.others) {
		add(key)
		return
	}
	for _, s := range c.accepted(i) {
		for at := s.from; at < s.to; at++ {
			c.instantiate(appendCode(key, at), add)
		}
	}
}
