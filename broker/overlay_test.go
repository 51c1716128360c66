package broker_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/store"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// The name stands for all nodes, as a headless service's does. Each has the same
// port at an address of its own, which it loses when it stops.
func TestOneJoinNameIsResolvedAgainWhenAllAddressesChange(t *testing.T) {
	var mu sync.Mutex
	sockets := map[string]string{}
	envOf := func(disk vfs.FS, host string) broker.Env {
		return broker.Env{
			Disk: store.Disk{FS: disk},
			Listen: func(network, address string) (net.Listener, error) {
				l, err := new(net.ListenConfig).Listen(t.Context(), network, "127.0.0.1:0")
				if mu.Lock(); address == ":8471" && err == nil {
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
					Node: name, PeerListen: ":8471", PeerAdvertise: host + ":8471", Token: "s", Join: []string{"belfry.invalid:8471"}, Expect: 3, StopDelay: time.Millisecond,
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

// startAt starts a node that joins through another, or is the first if that is nil.
func startAt(t *testing.T, name string, first *broker.Broker, disk vfs.FS) *broker.Broker {
	t.Helper()
	overlay := broker.Overlay{Node: name, PeerListen: "127.0.0.1:0", Token: "s", Expect: 1, StopDelay: time.Millisecond}
	if first != nil {
		overlay.Join, overlay.Expect = []string{first.PeerAddress()}, 0
	}
	b, err := broker.Start(broker.Config{Listen: "127.0.0.1:0", Overlay: overlay, Log: slog.New(slog.DiscardHandler)}, broker.Env{Disk: store.Disk{FS: disk}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { HTTP.CloseIdleConnections(); _ = b.Close() })
	return b
}

func TestBackupsThatAnswerButCannotWriteGiveAFault(t *testing.T) {
	var stalling sync.RWMutex
	stall := errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData {
			stalling.RLock()
			defer stalling.RUnlock()
		}
		return nil
	})
	first := startAt(t, "a", nil, vfs.NewMem())
	startAt(t, "b", first, errorfs.Wrap(vfs.NewMem(), stall))
	startAt(t, "c", first, errorfs.Wrap(vfs.NewMem(), stall))
	waittest.For(t, "it to settle", func() bool { return topology.Settled(t.Context(), first.URL(), 3) })
	c := Client{T: t, URL: first.URL()}
	stalling.Lock()
	reply := c.Post(c.Broker(), Notify("t:a", "x"))
	if stalling.Unlock(); reply.Status != http.StatusServiceUnavailable {
		t.Errorf("got %d %s", reply.Status, reply.Doc)
	}
	waittest.For(t, "service", func() bool { return c.Post(c.Broker(), Notify("t:a", "x")).Status == http.StatusAccepted })
}

func TestACopyThatDoesNotVoteFallsBehindRatherThanFillItsDisk(t *testing.T) {
	disk := &smallDisk{FS: vfs.NewMem()}
	disk.free.Store(1 << 30)
	first := startAt(t, "a", nil, vfs.NewMem())
	startAt(t, "b", first, disk)
	settled := func() bool { return topology.Settled(t.Context(), first.URL(), 2) }
	waittest.For(t, "it to settle", settled)
	disk.free.Store(0)
	c := Client{T: t, URL: first.URL()}
	waittest.For(t, "the copy to fall behind", func() bool { c.Publish("t:a", "x"); return !settled() })
	disk.free.Store(1 << 30)
	waittest.For(t, "it to catch up", settled)
}

func TestAFailingSystemCallIsNoDamage(t *testing.T) {
	disk := vfs.NewMem()
	if err := startAt(t, "a", nil, disk).Close(); err != nil {
		t.Fatal(err)
	}
	full := errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpRename {
			return &os.LinkError{Op: "rename", Err: syscall.ENOSPC}
		}
		return nil
	}))
	_, err := broker.Start(broker.Config{Listen: "127.0.0.1:0"}, broker.Env{Disk: store.Disk{FS: full}})
	if !errors.Is(err, syscall.ENOSPC) || strings.Contains(err.Error(), "damaged") {
		t.Errorf("got %v", err)
	}
}
