package broker_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// The name stands for all nodes, as a headless service's does. Each has the same
// port at an address of its own, which it loses when it stops.
func TestOneJoinNameIsResolvedAgainWhenAllAddressesChange(t *testing.T) {
	var mu sync.Mutex
	sockets := map[string]string{}
	envOf := func(disk vfs.FS, host string) broker.Env {
		return broker.Env{
			Disk: disk,
			Listen: func(network, address string) (net.Listener, error) {
				l, err := new(net.ListenConfig).Listen(t.Context(), network, "127.0.0.1:0")
				if mu.Lock(); address == "peers" && err == nil {
					sockets[host] = l.Addr().String()
				}
				mu.Unlock()
				return l, err
			},
			LookupHost: func(_ context.Context, name string) (hosts []string, _ error) {
				mu.Lock()
				defer mu.Unlock()
				for host := range sockets {
					if name == host || name == "belfry.invalid" {
						hosts = append(hosts, host)
					}
				}
				return hosts, nil
			},
			Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
				host, _, _ := net.SplitHostPort(address)
				mu.Lock()
				socket := sockets[host]
				mu.Unlock()
				if socket == "" {
					return nil, errors.New("no route")
				}
				return new(net.Dialer).DialContext(ctx, network, socket)
			},
		}
	}
	disks := map[string]vfs.FS{"a": vfs.NewMem(), "b": vfs.NewMem(), "c": vfs.NewMem()}
	for _, life := range []string{"first", "second"} {
		started := make(chan *broker.Broker, len(disks))
		for name, disk := range disks {
			host := name + "." + life + ".invalid"
			go func() {
				b, err := broker.StartContext(t.Context(), broker.Config{Log: slog.New(slog.DiscardHandler), Overlay: broker.Overlay{
					Node: name, PeerListen: "peers", PeerAdvertise: host + ":8471", Token: "s", Join: []string{"belfry.invalid:8471"}, Expect: 3, StopDelay: time.Millisecond,
				}}, envOf(disk, host))
				if err != nil {
					t.Error(err)
				}
				started <- b
			}()
		}
		var stopping sync.WaitGroup
		nodes := []*broker.Broker{<-started, <-started, <-started}
		for _, b := range nodes {
			waittest.For(t, "the "+life+" life to settle", func() bool { return topology.Settled(t.Context(), b.URL(), 3) })
		}
		for _, b := range nodes {
			stopping.Go(func() { _ = b.Close() })
		}
		stopping.Wait()
		clear(sockets)
	}
}
