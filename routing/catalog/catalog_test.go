package catalog_test

import (
	"testing"

	"github.com/belfry-mq/belfry/routing/catalog"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

// FuzzCatalog checks that whatever a catalog declares can be used, and is in its topic set.
func FuzzCatalog(f *testing.F) {
	f.Add(`<TopicNamespace xmlns="http://docs.oasis-open.org/wsn/t-1" xmlns:o="urn:o" targetNamespace="urn:t" final="1">
		<Topic name="a" final="true" messageTypes="o:m n"><Topic name="b"/></Topic><Topic name="c" parent="o:x/y"/></TopicNamespace>`, "all", "{urn:t}a//.|all")
	everything, _ := xpath.Compile("//*", xpath.Scope{})
	f.Fuzz(func(t *testing.T, doc, aggregate, members string) {
		ns, err := catalog.ParseNamespace([]byte(doc))
		if err != nil {
			return
		}
		if _, err := catalog.ParseNamespace([]byte(ns.Document)); err != nil {
			t.Fatalf("as it is stored: %v", err)
		}
		c, err := catalog.New([]*catalog.Namespace{ns}, map[string]string{aggregate: members}, true)
		if err != nil {
			return
		}
		for _, topic := range c.Declared() {
			name := wsn.TopicOf(topic...)
			e, err := topics.ParseText(string(name))
			if err != nil || c.Check(topic) != nil || c.CheckExpression(e) != nil || !c.Expand(e).Matches(topic) {
				t.Fatalf("%s cannot be used: %v, %v", name, err, c.Check(topic))
			}
			if selected, _ := c.Selects(everything, topic, false); selected == e.Paths()[0].IsURL() {
				t.Errorf("%s is in the topic set: %v", name, selected)
			}
		}
	})
}
