package pde

import (
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// topicIndex gives a code to each topic that a rule names and to its ancestors,
// and knows which groups have a rule about a topic.
type topicIndex struct {
	children map[edge]code
	nodes    []topicNode // by code
	patterns []pattern
}

type edge struct {
	parent code
	step   wsn.Name
}

// topicNode has the groups that are about just one topic, and about all from there down.
type topicNode struct{ whole, subtree groupSet }

// pattern is a branch that is neither a topic nor a subtree, and so has no code.
type pattern struct {
	topics.Expression
	group int
}

// rootTopic is the parent of all roots. Rules without a topic are about its subtree.
const rootTopic code = 1

func newTopicIndex() topicIndex {
	return topicIndex{children: map[edge]code{}, nodes: make([]topicNode, rootTopic+1)}
}

// place returns where a signature shows that a branch matches. That is anyTopic for a pattern.
func (t *topicIndex) place(branch topics.Expression) (dimension, code) {
	path := branch.Paths()[0]
	stem := path.Stem()
	switch {
	case path.Exact():
		return wholeTopic, t.add(stem)
	case len(stem) == len(path.Steps)-1 && path.Steps[len(stem)] == topics.AnyDepth:
		return anyTopic + dimension(len(stem)), t.add(stem)
	}
	return anyTopic, rootTopic
}

func (t *topicIndex) add(topic []wsn.Name) code {
	at := rootTopic
	for _, step := range topic {
		e := edge{at, step}
		if at = t.children[e]; at == unknown {
			at = code(len(t.nodes))
			t.children[e], t.nodes = at, append(t.nodes, topicNode{})
		}
	}
	return at
}

// register notes what the group at an index is about.
func (t *topicIndex) register(g *group, index int) {
	if g.pattern != "" {
		t.patterns = append(t.patterns, pattern{g.branch, index})
		return
	}
	for _, c := range g.clauses {
		for _, s := range c.topics {
			for at := s.from; at < s.to; at++ {
				if g.topic == wholeTopic {
					t.nodes[at].whole.add(index)
				} else {
					t.nodes[at].subtree.add(index)
				}
			}
		}
	}
}

// sign begins a signature, with the codes of a topic and the groups that are about it.
func (t *topicIndex) sign(s *signature, topic []wsn.Name) {
	s.deepest, s.codes[anyTopic], s.groups = rootTopic, rootTopic, t.nodes[rootTopic].subtree
	for _, p := range t.patterns {
		if p.Matches(topic) {
			s.groups.add(p.group)
		}
	}
	for i, step := range topic {
		at := t.children[edge{s.deepest, step}]
		if at == unknown {
			return
		}
		s.deepest, s.codes[anyTopic+dimension(i+1)] = at, at
		s.groups.addAll(&t.nodes[at].subtree)
	}
	s.codes[wholeTopic] = s.deepest
	s.groups.addAll(&t.nodes[s.deepest].whole)
}
