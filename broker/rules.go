package broker

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/pde"
	"github.com/belfry-mq/belfry/routing/catalog"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// rulesCache holds the rules of the manager's latest state.
type rulesCache struct {
	inForce atomic.Pointer[settings.Rules]

	loading sync.Mutex
	version uint64
}

// rulesInForce is for the way of a message. It does not wait while new rules are being loaded.
func (b *Broker) rulesInForce() *settings.Rules {
	if rules := b.rules.inForce.Load(); rules != nil {
		return rules
	}
	return b.currentRules()
}

// currentRules puts those of the node's latest state in force, if they are not, and returns them.
func (b *Broker) currentRules() *settings.Rules {
	c := &b.rules
	c.loading.Lock()
	defer c.loading.Unlock()
	old := c.inForce.Load()
	state, _ := b.node.State()
	if old != nil && state.Version == c.version {
		return old
	}
	rules, err := settings.RulesOf(state)
	if err != nil {
		b.config.Log.Warn("ignoring stored settings", "error", err)
	}
	if old != nil && state.Priorities.Is(old.PrioritiesFrom) {
		rules.Priorities = old.Priorities
	} else {
		rules.Priorities = b.loadPriorities(state.Priorities)
	}
	rules.PrioritiesFrom = state.Priorities
	b.node.Network.SetWeights(rules.Classes().Weights())
	c.inForce.Store(rules)
	b.servers.door.sifting.Store(rules.Classes().Used.Len() > 1)
	c.version = state.Version
	return rules
}

func (b *Broker) loadPriorities(p *manager.Priorities) *pde.Engine {
	engine, err := settings.EngineOf(p)
	if err != nil {
		b.config.Log.Error("ignoring the stored priority rules", "version", p.GetVersion(), "error", err)
	} else if p != nil {
		b.config.Log.Info("priority rules are in force", "version", p.Version, "signatures", engine.Rules().Signatures)
	}
	for _, warning := range engine.Rules().Warnings {
		b.config.Log.Warn("priority rules: " + warning)
	}
	return engine
}

// followRules is for a node that leads no shard, and so has nothing else that does.
func (b *Broker) followRules(ctx context.Context) {
	for ctx.Err() == nil {
		_, changed := b.node.State()
		b.currentRules()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// readConfig returns the settings, the topics and the priorities of a Config, as a command to the manager.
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
	priorities, err := readPriorities(config.PriorityFile)
	return &manager.Command{Settings: config.Settings, Definitions: definitions, Priorities: priorities}, err
}

func readPriorities(path string) (*manager.Priorities, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the priority rules: %w", err)
	}
	defer file.Close()
	priorities, err := settings.ReadPriorities(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return priorities, nil
}

// storeConfig gives the manager that command. A node that has peers does not wait
// for it, since it must start while the manager is down.
func (b *Broker) storeConfig(ctx context.Context) error {
	if err := b.addAdmin(); err != nil {
		return err
	}
	unplaced := b.addSources() // which may name a node that has yet to join
	if unplaced != nil && b.config.Overlay.PeerListen == "" {
		return unplaced
	}
	state, _ := b.node.State()
	if !state.RulesChangedBy(b.stored) && unplaced == nil {
		return nil
	}
	if err := settings.Check(state, b.stored); err != nil {
		return err
	}
	store := func(ctx context.Context) error {
		for {
			err := b.refreshStored(ctx)
			if err == nil {
				_, err = b.node.Ask(ctx, &manager.Request{What: &manager.Request_Change{Change: b.stored}})
			}
			if err == nil || peer.Refused(err) || ctx.Err() != nil {
				host{b}.Enforce(ctx)
				return err
			}
		}
	}
	if b.alone() && unplaced == nil {
		return store(ctx)
	}
	if unplaced != nil {
		b.config.Log.Warn("this node's settings wait to be stored", "cause", unplaced)
	}
	b.background(func(ctx context.Context) {
		if err := store(ctx); peer.Refused(err) {
			b.config.Log.Error("the manager has refused this node's settings", "error", err)
		}
	})
	return nil
}

// refreshStored makes the command anew from the manager's own state. That of a node which has been away may have a token that is revoked.
func (b *Broker) refreshStored(ctx context.Context) error {
	if b.config.Access.AdminTokenFile == "" && len(b.config.Sources) == 0 {
		return nil
	} else if err := b.node.Refresh(ctx); err != nil {
		return cmp.Or(retry.Wait(ctx, overlay.SearchEvery), err)
	} else if err := b.addAdmin(); err != nil {
		return peer.Refusal(err.Error())
	} else if err := b.addSources(); err != nil {
		return cmp.Or(retry.Wait(ctx, time.Second), err)
	}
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
