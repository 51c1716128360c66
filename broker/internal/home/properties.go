package home

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/routing/catalog"
	"github.com/belfry-mq/belfry/routing/filter"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

// maxListedTopics bounds the undeclared topics that the broker lists.
const maxListedTopics = 10_000

// Topics returns the declared topics, and those that have a current message in a home that answers.
// A client sees only those that it may use.
func (h *Home) Topics(ctx context.Context) [][]wsn.Name {
	answers, _ := h.askAll(ctx, topicsQuestion)
	caller := access.Of(ctx)
	return slices.DeleteFunc(h.topics(answers), func(steps []wsn.Name) bool {
		return caller.Role < access.ReadOnly && !caller.MayRead(steps) && !caller.MayPublish(steps)
	})
}

var topicsQuestion = &Question{About: &Question_Topics{true}}

func (h *Home) topics(answers []*Answer) [][]wsn.Name {
	c, seen := h.config.Rules().Catalog, map[string]bool{}
	list := slices.Clone(c.Declared())
	for _, answer := range answers {
		for _, name := range answer.Names {
			if steps, err := wsn.Topic(name).Steps(); err == nil && c.Check(steps) == nil && !access.IsSystem(steps) && !seen[name] && len(seen) < maxListedTopics {
				list, seen[name] = append(list, steps), true
			}
		}
	}
	slices.SortFunc(list, catalog.CompareTopics)
	return slices.CompactFunc(list, slices.Equal)
}

// Properties returns the broker's resource properties.
func (h *Home) Properties(ctx context.Context) *soap.Properties {
	return h.propertiesWith(h.Topics(ctx))
}

func (h *Home) propertiesWith(list [][]wsn.Name) *soap.Properties {
	rules := h.config.Rules()
	names := convert(list, func(steps []wsn.Name) wsn.Topic { return wsn.TopicOf(steps...) })
	// The schema of a TopicSet has no room for a root in no namespace.
	set := catalog.TopicSet(slices.DeleteFunc(list, func(steps []wsn.Name) bool { return steps[0].Space == "" }))
	return soap.BrokerProperties(names, set, rules.FixedTopicSet, rules.RequiresRegistration)
}

// propertiesCache has the tree that ProducerProperties filters look at. It
// follows the rules at once, and new topics within a second. No message waits
// for the other homes, so it has their topics as of the time before.
type propertiesCache struct {
	mu    sync.Mutex
	tree  *xpath.Document
	rules *settings.Rules
	built time.Time
	// elsewhere has the answers of the other homes.
	elsewhere []*Answer
	asked     bool
	asking    sync.WaitGroup
}

// close is called once the term has ended, after which nothing more is asked.
func (c *propertiesCache) close() {
	c.mu.Lock()
	c.asked = true
	c.mu.Unlock()
	c.asking.Wait()
}

func (h *Home) propertiesTree() *xpath.Document {
	c := &h.properties
	c.mu.Lock()
	defer c.mu.Unlock()
	if rules := h.config.Rules(); rules != c.rules || time.Since(c.built) > time.Second {
		tree, err := h.propertiesWith(h.topics(append([]*Answer{h.Answer(h.term, topicsQuestion)}, c.elsewhere...))).Tree()
		store.Must(err)
		c.tree, c.rules, c.built = tree, rules, time.Now()
		if len(h.others()) > 0 && !c.asked && !h.Ended() {
			c.asked = true
			c.asking.Go(h.askForTopics)
		}
	}
	return c.tree
}

func (h *Home) askForTopics() {
	answers, _ := h.askAll(h.term, topicsQuestion)
	c := &h.properties
	c.mu.Lock()
	defer c.mu.Unlock()
	c.elsewhere, c.asked = answers[1:], false
}

func (h *Home) world(rules *settings.Rules) filter.World {
	return filter.World{Catalog: rules.Catalog, Properties: h.propertiesTree}
}
