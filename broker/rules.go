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
	"github.com/belfry-mq/belfry/routing/catalog"
)

// rulesCache holds the rules of the manager's latest state.
type rulesCache struct {
	mu    sync.Mutex
	state *manager.State
	rules *settings.Rules
}

func (b *Broker) currentRules() *settings.Rules {
	c := &b.rules
	c.mu.Lock()
	defer c.mu.Unlock()
	if state, _ := b.manager.State(); state != c.state {
		var err error
		if c.rules, err = settings.RulesOf(state); err != nil {
			b.config.Log.Warn("ignoring stored settings", "error", err)
		}
		c.state = state
	}
	return c.rules
}

// storeConfig gives the manager the settings and the topics of the node's Config.
func (b *Broker) storeConfig(ctx context.Context) error {
	definitions, err := settings.AggregateChanges(b.config.Aggregates)
	if err != nil {
		return err
	}
	for _, path := range b.config.TopicFiles {
		if err := readNamespaces(path, definitions); err != nil {
			return err
		}
	}
	command := &manager.Command{Settings: b.config.Settings, Definitions: definitions}
	if len(command.Settings)+len(definitions) == 0 {
		return nil
	}
	state, _ := b.manager.State()
	if err := settings.Check(state, command); err != nil {
		return err
	}
	return b.manager.Do(ctx, command)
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
