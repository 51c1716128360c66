package data

import (
	"crypto/sha256"
	"fmt"
	"math/big"
	"strings"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

// Pack returns the parts of a message that is to be sent.
func (e *Evaluator) Pack(p *bpel.Payload, line int) (parts [][]byte, f *Fault) {
	for i, s := range p.Slots {
		value := e.Get(s)
		if value == nil {
			return nil, uninitialised(s, line)
		} else if name := p.Type.Parts[i].Element; name.Local != "" && name != s.Element {
			value = e.renamed(value, name)
		}
		parts = append(parts, value)
	}
	return parts, nil
}

// Unpack keeps the parts of one that has come, which has as many as its type. The payload may be nil.
func (e *Evaluator) Unpack(p *bpel.Payload, parts [][]byte) Writes {
	writes := Writes{}
	for i := 0; p != nil && i < len(p.Slots); i++ {
		if s := p.Slots[i]; s != nil && s.Element != p.Type.Parts[i].Element {
			writes[s] = e.renamed(parts[i], s.Element)
		} else if s != nil {
			writes[s] = parts[i]
		}
	}
	return writes
}

func (e *Evaluator) renamed(value []byte, name wsn.Name) []byte {
	return parse(empty(name)).Element().WithContentOf(e.tree(value).Element(), false)
}

// DigestBytes begin a Key.
const DigestBytes = 16

// Key returns what a message makes of a correlation set: a digest of the values of its properties, and then their start for people.
func (e *Evaluator) Key(c bpel.Correlation, parts [][]byte, line int) ([]byte, *Fault) {
	sum, shown := sha256.New(), []string(nil)
	for _, alias := range c.Properties {
		value, f := xpath.Value(xpath.NodeSet{e.tree(parts[alias.Part]).Element()}), (*Fault)(nil)
		if alias.Query != nil {
			value, f = e.evaluate(alias.Query, value.(xpath.NodeSet)[0], nil)
		}
		if nodes, ok := value.(xpath.NodeSet); f != nil {
			return nil, f
		} else if ok && len(nodes) != 1 {
			return nil, Standard("selectionFailure", line, "a property of the %s is in %d places of the message, and not in one", c.Set.Name, len(nodes))
		}
		text := strings.TrimSpace(xpath.String(value))
		if alias.Simple == bpel.Number && len(text) < 100 && !strings.ContainsAny(text, "eEpP/xXbBoO_") { // so that 05 is 5
			if n, ok := new(big.Rat).SetString(text); ok {
				digits, _ := n.FloatPrec()
				text = n.FloatString(digits)
			}
		}
		fmt.Fprintf(sum, "%q", text)
		shown = append(shown, fmt.Sprintf("%.60s", text))
	}
	return append(sum.Sum(nil)[:DigestBytes], strings.Join(shown, ", ")...), nil
}

// Correlate checks a message against the correlation sets of a payload, which may be nil, and returns those that it initiates.
func (e *Evaluator) Correlate(p *bpel.Payload, parts [][]byte, line int) (Writes, *Fault) {
	writes := Writes{}
	for i := 0; p != nil && i < len(p.Correlations); i++ {
		c := p.Correlations[i]
		key, f := e.Key(c, parts, line)
		switch have := e.Get(c.Set); {
		case f != nil:
			return nil, f
		case have == nil && c.Initiate == "no":
			return nil, Standard("correlationViolation", line, "the %s has not been initiated", c.Set.Name)
		case have == nil:
			writes[c.Set] = key
		case c.Initiate == "yes":
			return nil, Standard("correlationViolation", line, "the %s has been initiated before", c.Set.Name)
		case string(have) != string(key):
			return nil, Standard("correlationViolation", line, "the message has other values than the %s", c.Set.Name)
		}
	}
	return writes, nil
}
