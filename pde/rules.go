// Package pde is the priority determination engine: it reads an operator's rules,
// and labels each message with a class. It is Belfry's own, and no part of the
// offered API.
//
// Each topic, publisher and value that the rules tell apart has a code, and a
// rule stands for the product of its codes: its signatures. Rules of one class
// that look at the same things are a group, and share a Bloom filter. The manager
// fills the filters ([Rules.Summarise]), and a broker probes them from the most
// urgent class down ([Engine.Label]), so a false positive can only promote.
package pde

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/wsn/units"
	"github.com/belfry-mq/belfry/wsn/yamlfile"
)

// The limits of one file.
const (
	MaxDocumentBytes  = 4 << 20
	maxRuleSignatures = 2_000_000
	maxSignatures     = 5_000_000
	maxGroups         = 256
	maxFields         = 64 // a set of them is a uint64
)

const defaultRate, minRate, maxRate = 0.001, 0.000001, 0.1

// Rules is a file that has been checked. It never changes.
type Rules struct {
	Classes sched.Classes
	// Document is the file in UTF-8, with plain line ends. It parses to the same rules.
	Document string
	// Count is the number of rules, and Signatures that of their instances.
	Count, Signatures int
	Warnings          []string
	// FalsePositiveRate bounds the chance that a message is promoted by mistake.
	FalsePositiveRate float64
	// Exact says that every hit is confirmed, so that none is.
	Exact bool

	topics     topicIndex
	publishers map[string]code
	fields     []*field
	groups     []*group // the most urgent first
	// byPublisher has the groups that look at the publisher.
	byPublisher groupSet
}

// Parse checks a file and counts its signatures, without instantiating them.
// An error about a part of the file begins with its line.
func Parse(document []byte) (*Rules, error) {
	if len(document) > MaxDocumentBytes {
		return nil, fmt.Errorf("the rules have %d bytes, and the limit is %v", len(document), units.Bytes(MaxDocumentBytes))
	}
	text, root, err := yamlfile.Parse(document, MaxDocumentBytes, hints...)
	if err != nil {
		return nil, err
	} else if root == nil {
		return nil, yamlfile.ErrorAt(1, `the file is empty; to have no rules, say "rules: []"`)
	}
	r := &reader{rules: noRules(), fieldByPath: map[string]*field{}, namespaces: map[string]string{}}
	r.rules.Document = text
	list := r.file(root)
	if r.Err != nil {
		return nil, r.Err
	}
	if err := r.rules.compile(list); err != nil {
		return nil, err
	}
	return r.rules, nil
}

func noRules() *Rules {
	return &Rules{Classes: sched.DefaultClasses(), FalsePositiveRate: defaultRate, topics: newTopicIndex(), publishers: map[string]code{}}
}

// Fields returns the XPaths of the rules, in the order in which [Engine.Classify] numbers them.
func (r *Rules) Fields() (paths []string) {
	for _, f := range r.fields {
		paths = append(paths, f.path)
	}
	return paths
}

// Groups returns the number of Bloom filters.
func (r *Rules) Groups() int { return len(r.groups) }

func (r *reader) file(root *yaml.Node) (list []*rule) {
	keys := r.Keys(root, "the file", "classes", "default", "false_positive_rate", "exact", "namespaces", "rules")
	r.classes(keys["classes"], keys["default"])
	if n := keys["false_positive_rate"]; n != nil {
		rate := r.number(n, "false_positive_rate")
		if r.rules.FalsePositiveRate = rate; rate < minRate || rate > maxRate {
			r.Failf(n, "false_positive_rate must be from %f to %v; for no false positives, say exact: true", minRate, maxRate)
		}
	}
	if n := keys["exact"]; n != nil {
		text := r.Text(n, "exact")
		if r.rules.Exact = truthCell(text) == trueCell; truthCell(text) == textCell {
			r.Failf(n, "exact must be true or false, not %.40q", text)
		}
	}
	for _, p := range r.Pairs(keys["namespaces"], "namespaces") {
		r.namespaces[p.Name] = r.Text(p.Value, "a namespace")
	}
	for _, n := range r.List(keys["rules"], "rules") {
		list = append(list, r.rule(n))
	}
	return list
}

// AccountPrefix begins a publisher that is an account, and no address.
const AccountPrefix = "account:"

// Publisher returns what stands for the publisher of a message: its account if a
// rule names that, and otherwise its address, which cannot pass for an account.
func (r *Rules) Publisher(account, address string) string {
	switch {
	case len(r.publishers) == 0:
		return ""
	case r.publishers[AccountPrefix+account] != unknown:
		return AccountPrefix + account
	case strings.HasPrefix(address, AccountPrefix):
		return ""
	}
	return address
}
