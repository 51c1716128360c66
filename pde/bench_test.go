package pde_test

import (
	"testing"

	"github.com/belfry-mq/belfry/pde"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

func BenchmarkLabel(b *testing.B) {
	e := engine(b, plant)
	m := message(b, "{urn:plant}boiler/heat", "http://b/", "<r><zone>b</zone><temperature>91.5</temperature></r>")
	tree := m.Tree()
	m.Tree = func() *xpath.Document { return tree }
	unrelated := message(b, "{urn:shop}orders", "", "<r/>")
	values := []string{"", "b", "91.5"}
	given := func(field int) (string, bool) { return values[field], true }
	uncached, none := e.WithoutCache(), pde.None()
	for _, c := range []struct {
		name string
		run  func()
	}{
		{"no rules", func() { none.Label(m) }},
		{"no rule about the topic", func() { e.Label(unrelated) }},
		{"given the tree", func() { e.Label(m) }},
		{"given the fields", func() { e.Classify(m.Topic, m.Publisher, given) }},
		{"given the fields, no cache", func() { uncached.Classify(m.Topic, m.Publisher, given) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				c.run()
			}
		})
	}
}
