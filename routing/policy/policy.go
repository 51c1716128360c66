// Package policy says how the messages of some topics are treated: whether they are archived, how surely they are
// delivered, and which fields of their payloads become properties. It is Belfry's own, and no part of the offered API.
package policy

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/routing"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/selector"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

// Delivery is how surely a message arrives.
type Delivery string

// The ways. The last two are acknowledged before they are on disk, and of the last only the newest on a topic waits.
const (
	Assured    Delivery = "assured"
	BestEffort Delivery = "best-effort"
	Latest     Delivery = "latest"
)

// Archive keeps messages. Its limits hold at each home, and 0 is none.
type Archive struct {
	Topics topics.Expression
	// Name is the text of those.
	Name string
	Age  time.Duration
	Size int64
}

type mapping struct {
	name       string
	expression *xpath.Expr
}

// Treatment is what holds for one topic.
type Treatment struct {
	Archive  *Archive
	Delivery Delivery
	mappings []mapping
}

// Hasty reports whether a message is acknowledged before it is on disk.
func (t Treatment) Hasty() bool { return t.Delivery == BestEffort || t.Delivery == Latest }

type policy struct {
	Treatment
	topics topics.Expression
	number int
}

// Set has an overlay's policies. It never changes, and the nil Set has none.
type Set struct {
	// Text is the file.
	Text     string
	archives []*Archive
	table    routing.Table[*policy]
}

// Archives returns those that it asks for.
func (s *Set) Archives() []*Archive {
	if s == nil {
		return nil
	}
	return s.archives
}

// For takes each thing from the first policy that is about a topic and says it.
func (s *Set) For(topic []wsn.Name) (t Treatment) {
	if s == nil {
		return t
	}
	found := s.table.Match(make([]*policy, 0, 4), topic)
	slices.SortFunc(found, func(a, b *policy) int { return a.number - b.number })
	for _, p := range found {
		t.Archive, t.Delivery, t.mappings = cmp.Or(t.Archive, p.Archive), cmp.Or(t.Delivery, p.Delivery), append(t.mappings, p.mappings...)
	}
	return t
}

// Map returns a publisher's properties with those that come from a payload. These replace any of the same name.
// A field that takes too many steps to read counts as missing.
func (t Treatment) Map(given selector.Properties, payload func() *xpath.Document) selector.Properties {
	if t.mappings == nil {
		return given
	}
	all := make(selector.Properties, len(given)+len(t.mappings))
	maps.Copy(all, given)
	for _, m := range slices.Backward(t.mappings) {
		delete(all, m.name)
		if v, err := m.expression.Evaluate(payload().Element(), xpath.Env{}); err == nil && propertyOf(v) != nil && len(all) < selector.MaxProperties {
			all[m.name] = propertyOf(v)
		}
	}
	return all
}

// propertyOf returns nil for a field that is missing, or is no number although it should be.
func propertyOf(v xpath.Value) any {
	switch v := v.(type) {
	case bool:
		return v
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil
		} else if v == math.Trunc(v) && math.Abs(v) < 1<<53 {
			return int64(v)
		}
		return v
	case xpath.NodeSet:
		if len(v) == 0 {
			return nil
		}
	}
	text := strings.TrimSpace(xpath.String(v))
	return strings.ToValidUTF8(text[:min(len(text), selector.MaxValueBytes)], "")
}
