package pde

import (
	"hash/maphash"
	"math/bits"

	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

// Engine labels messages by one version of the rules. Goroutines may share it, and take no lock.
type Engine struct {
	rules *Rules
	// By group. A group whose hits are believed has no confirmer.
	filters    []filter
	confirmers []*confirmer
	cache      *cache // nil if it is off
}

// Message is what the rules can look at.
type Message struct {
	Topic []wsn.Name
	// Publisher is an address, and perhaps empty.
	Publisher string
	// Tree returns that of the payload. It is called at most once, and only if a rule with fields is about the topic.
	Tree func() *xpath.Document
}

// NewEngine returns the engine of rules, given what [Rules.Summarise] has made of the same document.
func NewEngine(r *Rules, summary []byte) (*Engine, error) {
	filters, err := r.readSummary(summary)
	if err != nil {
		return nil, err
	}
	e := &Engine{r, filters, make([]*confirmer, len(filters)), &cache{seed: maphash.MakeSeed()}}
	for i, g := range r.groups {
		if r.Exact || g.class > r.Classes.Default { // there a false positive would demote
			e.confirmers[i] = newConfirmer(g)
		}
	}
	return e, nil
}

// None returns an engine with the default classes and no rules.
func None() *Engine { return &Engine{rules: noRules()} }

// Rules returns those that the engine goes by.
func (e *Engine) Rules() *Rules { return e.rules }

// WithoutCache returns an engine that gives the same answers, and works out each anew.
func (e *Engine) WithoutCache() *Engine { return &Engine{e.rules, e.filters, e.confirmers, nil} }

// Label returns the lane of the most urgent class that has a matching rule, or
// else the default. A false positive gives a more urgent one, never a less urgent.
func (e *Engine) Label(m Message) sched.Lane {
	p := payload{tree: m.Tree}
	return e.Classify(m.Topic, m.Publisher, func(field int) (string, bool) { return p.read(e.rules.fields[field]) })
}

// payload builds its tree when the first field is read.
type payload struct {
	tree     func() *xpath.Document
	document *xpath.Document
}

func (p *payload) read(f *field) (string, bool) {
	if p.tree != nil {
		p.document, p.tree = p.tree(), nil
	}
	return f.read(p.document)
}

// Values returns the trimmed value of one of [Rules.Fields], unless it is absent.
type Values func(field int) (value string, ok bool)

// Classify is Label for a caller that has the fields.
func (e *Engine) Classify(topic []wsn.Name, publisher string, values Values) sched.Lane {
	if len(e.filters) == 0 {
		return sched.Default
	}
	var s signature
	if e.rules.sign(&s, topic, publisher, values); s.groups == (groupSet{}) {
		return sched.Default
	}
	if e.cache == nil {
		return e.probe(&s)
	}
	key, ok := keyOf(&s)
	if !ok {
		return e.probe(&s)
	}
	slot := e.cache.slot(key)
	entry := slot.Load()
	if entry == nil || entry.key != key {
		entry = &cached{key, e.probe(&s)}
		slot.Store(entry)
	}
	return entry.lane
}

// sign fills an empty signature, and asks only for the fields that can matter.
func (r *Rules) sign(s *signature, topic []wsn.Name, address string, values Values) {
	r.topics.sign(s, topic)
	if s.codes[publisher] = r.publishers[address]; s.codes[publisher] == unknown {
		s.groups.removeAll(&r.byPublisher)
	}
	for i := range s.groups.all {
		s.fields |= r.groups[i].fields
	}
	for fields := s.fields; fields != 0; fields &= fields - 1 {
		number := bits.TrailingZeros64(fields)
		if text, ok := values(number); ok {
			s.codes[firstField+dimension(number)] = r.fields[number].code(text)
		}
	}
}

func (e *Engine) probe(s *signature) sched.Lane {
	for i := range s.groups.all {
		g := e.rules.groups[i]
		k, ok := g.key(s)
		if ok && e.filters[i].mayHave(k) && (e.confirmers[i] == nil || e.confirmers[i].confirms(s)) {
			return e.rules.Classes.Lane(g.class)
		}
	}
	return sched.Default
}
