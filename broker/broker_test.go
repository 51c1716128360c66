package broker_test

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"go.uber.org/goleak"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m,
		goleak.IgnoreTopFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"),                       // which waits out its last probe
		goleak.IgnoreTopFunction("github.com/cockroachdb/pebble/v2.(*ConcurrencyLimitScheduler).periodicGranter"), // which a failed Open leaves
	)
}

func start(t *testing.T, env broker.Env, settings map[string]string) (*broker.Broker, Client) {
	t.Helper()
	if env.Disk.FS == nil {
		env.Disk.FS = vfs.NewMem()
	}
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	b, err := broker.Start(broker.Config{Listen: "127.0.0.1:0", DataDir: "/var/data", Settings: settings, Log: log}, env)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		HTTP.CloseIdleConnections()
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	return b, Client{T: t, URL: b.URL()}
}

func TestPowerLossUnderLoadLosesNothing(t *testing.T) {
	disk, random := vfs.NewCrashableMem(), rand.New(rand.NewPCG(2, 2))
	var powered atomic.Bool
	powered.Store(true)
	// What the old broker does once the power has gone did not happen.
	consumer := NewConsumer(t, func(w http.ResponseWriter, _ Delivery) bool {
		on := powered.Load()
		if !on {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return on
	})
	slowly := func() broker.Env {
		return broker.Env{Disk: store.Disk{FS: errorfs.Wrap(disk, errorfs.RandomLatency(nil, 100*time.Microsecond, 1, 0))}}
	}
	b, c := start(t, slowly(), nil)
	c.Subscribe(consumer.URL, "t:load")
	pullPoint := strings.TrimPrefix(c.PullPoint("t:load"), c.URL)

	var ledger Ledger
	for round := range 12 {
		goal := ledger.Count() + 1 + random.IntN(1200)
		wait := ledger.Load(c, uint64(round), powered.Load)
		waittest.For(t, "load", func() bool { return ledger.Count() >= goal })
		powered.Store(false)
		disk = disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: round % 3 * 40, RNG: random})
		wait()
		HTTP.CloseIdleConnections()
		if err := b.Close(); err != nil {
			t.Fatal(err)
		}
		powered.Store(true)
		b, c = start(t, slowly(), nil)
	}
	ledger.Check(c, consumer, c.URL+pullPoint)
}

// TestTheReplyWaitsForTheSync cuts the power at the very moment of each reply.
func TestTheReplyWaitsForTheSync(t *testing.T) {
	disk := vfs.NewCrashableMem()
	slowSyncs := errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData {
			<-time.After(5 * time.Millisecond)
		}
		return nil
	})
	_, c := start(t, broker.Env{Disk: store.Disk{FS: errorfs.Wrap(disk, slowSyncs)}}, nil)
	pullPoint := strings.TrimPrefix(c.PullPoint("t:a"), c.URL)
	for n := range 5 {
		c.Publish("t:a", Numbers(n, n+1)...)
		_, survivor := start(t, broker.Env{Disk: store.Disk{FS: disk.CrashClone(vfs.CrashCloneCfg{})}}, nil)
		Equal(t, "after the cut", survivor.Drain(survivor.URL+pullPoint), Numbers(0, n+1)...)
	}
}

// clock is a time that moves only when it is told to.
type clock struct{ passed atomic.Int64 }

func (c *clock) now() time.Time {
	return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(c.passed.Load()))
}

func (c *clock) pass(d time.Duration) { c.passed.Add(int64(d)) }

const day = 24 * time.Hour

func TestAMessageLivesSevenDaysAndASubscriptionForEver(t *testing.T) {
	var clock clock
	_, c := start(t, broker.Env{Now: clock.now}, nil)
	pullPoint := c.PullPoint("t:a")
	c.Publish("t:a", "old")
	clock.pass(time.Millisecond)
	c.Publish("t:a", "young")
	clock.pass(7*day - time.Millisecond)
	c.Publish("t:a", "new")
	Equal(t, "after a week", c.Drain(pullPoint), "young", "new")
	clock.pass(100 * 365 * day)
	c.Publish("t:a", "much later")
	Equal(t, "after a century", c.Drain(pullPoint), "much later")
}

func TestASubscriptionEndsAtItsVeryTime(t *testing.T) {
	var clock clock
	_, c := start(t, broker.Env{Now: clock.now}, nil)
	pullPoint := c.PullPoint()
	s := c.Subscribe(pullPoint, "t:a", Until("P1M"))
	clock.pass(30 * day)
	if r := Ask[*soap.RenewResponse](c, s, Renew("P1D")); !r.TerminationTime.Equal(clock.now().Add(day)) {
		t.Errorf("got %+v", r)
	}
	clock.pass(day - time.Millisecond)
	c.Publish("t:a", "in time")
	clock.pass(time.Millisecond)
	c.Publish("t:a", "too late")
	c.Refused(s, Renew("P1D"), wsn.ResourceUnknown, "")
	Equal(t, "pulled", c.Drain(pullPoint), "in time")
}

// smallDisk reports a size of 100 MiB, and as much free as it is told to.
type smallDisk struct {
	vfs.FS
	free atomic.Uint64
}

func (d *smallDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: d.free.Load(), TotalBytes: 100 << 20}, nil
}

func TestPublishingResumesWhenTheDiskHasRoom(t *testing.T) {
	disk := &smallDisk{FS: vfs.NewMem()}
	_, c := start(t, broker.Env{Disk: store.Disk{FS: disk}}, nil)
	pullPoint := c.PullPoint("t:a")
	c.Refused(c.Broker(), Notify("t:a", "refused"), "", "less than 256MiB free")
	disk.free.Store(1 << 30)
	waittest.For(t, "room", func() bool { return c.Post(c.Broker(), Notify("t:a", "taken")).Status == http.StatusAccepted })
	Equal(t, "pulled", c.Drain(pullPoint), "taken")
}

func TestTheDiskBudgetEvictsFromTheLargestMailbox(t *testing.T) {
	disk := &smallDisk{FS: vfs.NewMem()}
	disk.free.Store(1 << 30)
	_, c := start(t, broker.Env{Disk: store.Disk{FS: disk}}, map[string]string{"disk-budget": "1%"})
	small, large := c.PullPoint("t:small"), c.PullPoint("t:large")
	c.Publish("t:small", "oldest")
	for range 30 {
		c.Publish("t:large", strings.Repeat("x", 100<<10))
	}
	Equal(t, "the small one", c.Drain(small), "oldest")
	if left := len(c.Drain(large)); left < 9 || left > 10 {
		t.Errorf("%d messages of 100 KiB are left in 1 MiB", left)
	}
}

func TestEveryOutboundCallUsesTheDialler(t *testing.T) {
	consumer := NewConsumer(t, nil)
	lookup := func(context.Context, string) ([]string, error) { return []string{"192.0.2.1"}, nil }
	_, c := start(t, broker.Env{LookupHost: lookup, Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != "192.0.2.1:80" {
			t.Errorf("dialled %s", address)
		}
		return new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(consumer.URL, "http://"))
	}}, nil)
	c.Subscribe("http://consumer.invalid/", "t:a")
	c.Publish("t:a", "1")
	consumer.Expect("1")
}

func TestALeaseOutlastsAnOutage(t *testing.T) {
	var clock clock
	env := broker.Env{Now: clock.now, Disk: store.Disk{FS: vfs.NewMem()}}
	b, c := start(t, env, nil)
	pullPoint := strings.TrimPrefix(c.PullPoint("t:a"), c.URL)
	c.Publish("t:a", "1")
	c.Pull(c.URL+pullPoint, `<belfry:Lease receiver="a">PT1S</belfry:Lease>`)
	if err := b.Close(); err != nil {
		t.Fatal(err)
	}
	clock.pass(time.Hour)
	_, c = start(t, env, nil)
	Equal(t, "before its receiver could return", c.Drain(c.URL+pullPoint))
	clock.pass(30 * time.Second)
	Equal(t, "after it did not", c.Drain(c.URL+pullPoint), "1")
}
