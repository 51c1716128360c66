package broker

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/routing/catalog"
)

// rulesCache holds the rules of the manager's latest state.
type rulesCache struct {
	mu      sync.Mutex
	version uint64
	rules   *settings.Rules
}

func (b *Broker) currentRules() *settings.Rules {
	c := &b.rules
	c.mu.Lock()
	defer c.mu.Unlock()
	if state, _ := b.node.State(); c.rules == nil || state.Version != c.version {
		var err error
		if c.rules, err = settings.RulesOf(state); err != nil {
			b.config.Log.Warn("ignoring stored settings", "error", err)
		}
		c.version = state.Version
	}
	return c.rules
}

// readConfig returns the settings and the topics of a Config, as a command to the manager.
func readConfig(config *Config) (*manager.Command, error) {
	definitions, err := settings.AggregateChanges(config.Aggregates)
	if err != nil {
		return nil, err
	}
	for _, path := range config.TopicFiles {
		if err := readNamespaces(path, definitions); err != nil {
			return nil, err
		}
	}
	return &manager.Command{Settings: config.Settings, Definitions: definitions}, nil
}

// storeConfig gives the manager that command. A node that has peers does not wait
// for it, since it must start while the manager is down.
func (b *Broker) storeConfig(ctx context.Context) error {
	state, _ := b.node.State()
	if !state.RulesChangedBy(b.stored) {
		return nil
	}
	if err := settings.Check(state, b.stored); err != nil {
		return err
	}
	store := func(ctx context.Context) error {
		for {
			_, err := b.node.Ask(ctx, &manager.Request{What: &manager.Request_Change{Change: b.stored}})
			if err == nil || peer.Refused(err) || ctx.Err() != nil {
				host{b}.Enforce(ctx)
				return err
			}
		}
	}
	if b.alone() {
		return store(ctx)
	}
	b.background(func(ctx context.Context) {
		if err := store(ctx); peer.Refused(err) {
			b.config.Log.Error("the manager has refused this node's settings", "error", err)
		}
	})
	return nil
}

// readNamespaces reads a file, or the XML files of a folder.
func readNamespaces(path string, definitions map[string]string) error {
	entries, err := os.ReadDir(path)
	if err != nil {
		return readNamespace(path, definitions)
	}
	before := len(definitions)
	for _, entry := range entries {
		if name := entry.Name(); strings.EqualFold(filepath.Ext(name), ".xml") && !strings.HasPrefix(name, ".") {
			if err := readNamespace(filepath.Join(path, name), definitions); err != nil {
				return err
			}
		}
	}
	if len(definitions) == before {
		return fmt.Errorf("the folder %s has no topic namespace in a file whose name ends in .xml", path)
	}
	return nil
}

func readNamespace(path string, definitions map[string]string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("read a topic namespace: %w", err)
	}
	defer file.Close()
	ns, err := catalog.ReadNamespace(file)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	key := settings.NamespacePrefix + ns.URI
	if other := definitions[key]; other != "" && other != ns.Document {
		return fmt.Errorf("%s: another file has the targetNamespace %s too", path, ns.URI)
	}
	definitions[key] = ns.Document
	return nil
}
