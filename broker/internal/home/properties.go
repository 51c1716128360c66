package home

import (
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/routing/catalog"
	"github.com/belfry-mq/belfry/routing/filter"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

// maxListedTopics bounds the undeclared topics that the broker lists.
const maxListedTopics = 10_000

// Topics returns the declared topics, and those that have a current message.
func (h *Home) Topics() [][]wsn.Name {
	c := h.config.Rules().Catalog
	list := slices.Clone(c.Declared())
	for _, item := range h.shard.Mailboxes.List(h.deed.CurrentMessages, mailbox.Query{MaxCount: maxListedTopics, MaxBytes: currentMessagesQuota}) {
		if steps, err := wsn.Topic(item.Key).Steps(); err == nil && c.Check(steps) == nil {
			list = append(list, steps)
		}
	}
	slices.SortFunc(list, catalog.CompareTopics)
	return slices.CompactFunc(list, slices.Equal)
}

// Properties returns the broker's resource properties.
func (h *Home) Properties() *soap.Properties {
	rules, list := h.config.Rules(), h.Topics()
	names := convert(list, func(steps []wsn.Name) wsn.Topic { return wsn.TopicOf(steps...) })
	// The schema of a TopicSet has no room for a root in no namespace.
	set := catalog.TopicSet(slices.DeleteFunc(list, func(steps []wsn.Name) bool { return steps[0].Space == "" }))
	return soap.BrokerProperties(names, set, rules.FixedTopicSet, rules.RequiresRegistration)
}

// propertiesCache has the tree that ProducerProperties filters look at. It
// follows the rules at once, and new topics within a second.
type propertiesCache struct {
	mu    sync.Mutex
	tree  *xpath.Document
	rules *settings.Rules
	built time.Time
}

func (h *Home) propertiesTree() *xpath.Document {
	c := &h.properties
	c.mu.Lock()
	defer c.mu.Unlock()
	if rules := h.config.Rules(); rules != c.rules || time.Since(c.built) > time.Second {
		tree, err := h.Properties().Tree()
		store.Must(err)
		c.tree, c.rules, c.built = tree, rules, time.Now()
	}
	return c.tree
}

func (h *Home) world(rules *settings.Rules) filter.World {
	return filter.World{Catalog: rules.Catalog, Properties: h.propertiesTree}
}
