// Package broker runs a Belfry node inside a Go program, as "belfry serve" does.
package broker

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/internal/soapapi"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/store"
)

// Broker is a running node.
type Broker struct {
	config    Config
	env       Env
	address   net.Addr
	addresses soapapi.Addresses

	store    *store.Store
	identity string // of the data folder, and so of its replicas
	disk     *disk
	manager  *manager.Manager
	homeName string
	shard    *shard.Shard
	client   *outbound.Client
	metrics  *metrics
	rules    rulesCache

	// term is set while the node leads its home, and ready is closed the first time.
	term  atomic.Pointer[term]
	ready chan struct{}
	once  sync.Once

	// undo has what stops each part, in the order in which they started.
	undo  []func() error
	close func() error
}

// startTimeout bounds each wait for a group of one to elect itself.
const startTimeout = 5 * time.Minute

// Start starts a node, and returns once it serves clients.
func Start(config Config, env Env) (*Broker, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	addresses := soapapi.Addresses{Advertised: config.AdvertiseURL, BrokerPaths: config.BrokerPaths, PullPointPaths: config.PullPointPaths}
	if err := addresses.Complete(); err != nil {
		return nil, err
	}
	env.complete()
	b := &Broker{config: config, env: env, addresses: addresses, ready: make(chan struct{}), client: outbound.New(env.Dial, config.Limits.PushTimeout)}
	b.metrics, b.close = newMetrics(b), sync.OnceValue(b.stop)
	for _, start := range []func() error{b.openStore, b.startManager, b.startHome, b.serve, b.awaitHome} {
		if err := start(); err != nil {
			return nil, errors.Join(err, b.Close())
		}
	}
	return b, nil
}

// URL returns where the node listens, as in http://127.0.0.1:8470.
func (b *Broker) URL() string { return "http://" + b.address.String() }

// Close lets requests and pushes that are under way finish, for a few seconds,
// and stops the node. It is safe to repeat.
func (b *Broker) Close() error { return b.close() }

func (b *Broker) stop() (err error) {
	for _, undo := range slices.Backward(b.undo) {
		err = errors.Join(err, undo())
	}
	b.client.Close()
	return err
}

func (b *Broker) openStore() (err error) {
	if b.store, err = store.Open(b.env.Disk, b.config.DataDir, b.config.Log); err != nil {
		return err
	}
	b.undo = append(b.undo, b.store.Close)
	b.disk = &disk{store: b.store, keepFree: b.config.Limits.FreeDiskBytes, log: b.config.Log}
	b.identity, err = b.store.Identity(hex.EncodeToString(b.random(16)))
	return err
}

func (b *Broker) group(name string) (cluster.Config, error) {
	replica, err := b.store.Replica(name)
	return cluster.Config{Replica: replica, ID: b.identity, Found: true, Log: b.config.Log.With("group", name)}, err
}

func (b *Broker) startManager() error {
	group, err := b.group("manager")
	if err != nil {
		return err
	}
	if b.manager, err = manager.Start(group); err != nil {
		return err
	}
	b.undo = append(b.undo, b.manager.Stop)

	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	homes := map[string]string{b.identity: "h" + hex.EncodeToString(b.random(4))}
	if err := b.manager.Do(ctx, &manager.Command{Homes: homes}); err != nil {
		return fmt.Errorf("register with the manager: %w", err)
	}
	state, _ := b.manager.State()
	b.homeName = state.Homes[b.identity]
	return b.storeConfig(ctx)
}

func (b *Broker) startHome() error {
	group, err := b.group(b.homeName)
	if err != nil {
		return err
	}
	if b.shard, err = shard.Start(shard.Config{Config: group, Now: b.env.Now, Lead: b.lead}); err != nil {
		return err
	}
	b.undo = append(b.undo, b.shard.Stop)
	return nil
}

func (b *Broker) awaitHome() error {
	select {
	case <-b.ready:
		return nil
	case <-time.After(startTimeout):
		return fmt.Errorf("the home %s did not come up within %v", b.homeName, startTimeout)
	}
}

func (b *Broker) random(n int) []byte {
	bytes := make([]byte, n)
	if _, err := io.ReadFull(b.env.Rand, bytes); err != nil {
		panic(fmt.Errorf("belfry: no randomness: %w", err))
	}
	return bytes
}
