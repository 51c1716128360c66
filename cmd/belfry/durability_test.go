package main

import (
	"crypto/rand"
	"encoding/base64"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestKillUnderLoadLosesNothing(t *testing.T) {
	t.Parallel()
	n, consumer := serve(t), NewConsumer(t, nil)
	n.Subscribe(consumer.URL, "t:load")
	pullPoint := n.PullPoint("t:load")
	var ledger Ledger
	random := mathrand.New(mathrand.NewPCG(1, 1))
	for round := range uint64(8) {
		goal := ledger.Count() + 1 + random.IntN(1500)
		wait := ledger.Load(n.Client, round, func() bool { return true })
		waittest.For(t, "load", func() bool { return ledger.Count() >= goal })
		n.kill()
		wait()
		n.start()
	}
	ledger.Check(n.Client, consumer, pullPoint)
}

func TestSIGTERMUnderLoadStopsCleanlyAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	n, consumer := serve(t), NewConsumer(t, nil)
	n.Subscribe(consumer.URL, "t:load")
	pullPoint, waiting := n.PullPoint("t:load"), n.poll(n.PullPoint())
	var ledger Ledger
	wait := ledger.Load(n.Client, 1, func() bool { return true })
	waittest.For(t, "load", func() bool { return ledger.Count() >= 500 })
	if status := n.signal(syscall.SIGTERM); status != 0 {
		t.Fatalf("exit status %d", status)
	}
	wait()
	Equal(t, "the long poll", polled(t, waiting))
	n.start()
	ledger.Check(n.Client, consumer, pullPoint)
	if repeats := ledger.CheckMessages(t, consumer.Taken()); repeats > 0 {
		t.Errorf("%d repeats", repeats)
	}
}

// tableBytes is the size of a data folder without its write-ahead logs, of
// which the store keeps a few for reuse whatever it holds.
func tableBytes(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) == ".log" {
			return nil //nolint:nilerr // Files come and go.
		}
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
		return nil
	})
	return size
}

func TestDiskUseFallsAfterADrainWhileAnotherMailboxIsStalled(t *testing.T) {
	t.Parallel()
	n := serve(t)
	drained, stalled := n.PullPoint("t:bulk"), n.PullPoint("t:rare")
	const rounds, size = 240, 512 << 10
	for _, number := range Numbers(0, rounds) {
		// The two share every request, and so every log entry.
		n.Accepted(n.Broker(), Element("wsnt:Notify",
			Message("t:bulk", Element("t:m", noise(size))), Message("t:rare", Element("t:m", number))))
	}
	waittest.For(t, "the backlog to be on disk", func() bool { return tableBytes(n.data) > rounds*size*3/4 })
	full := n.metric("data_bytes")
	for count := 0; count < rounds; {
		count += len(n.Pull(drained))
	}
	waittest.For(t, "disk use to fall", func() bool { return tableBytes(n.data) < rounds*size/10 && n.metric("data_bytes") < full-rounds*size/2 })
	Equal(t, "the stalled mailbox", n.Drain(stalled), Numbers(0, rounds)...)
}

func TestDiskUseFallsEvenBetweenTheMessagesOfALargerBacklog(t *testing.T) {
	t.Parallel()
	n := serve(t)
	drained := n.PullPoint("t:few")
	n.PullPoint("t:many")
	const rounds, size = 50, 256 << 10
	for range rounds {
		n.Publish("t:few", noise(size))
		n.Publish("t:many", noise(6*size))
	}
	n.crash() // so that it is all in tables
	full := tableBytes(n.data)
	n.Drain(drained)
	waittest.For(t, "disk use to fall", func() bool { return tableBytes(n.data) < min(full, 7*rounds*size)-rounds*size/2 })
}

func noise(size int) string {
	random := make([]byte, size/4*3)
	_, _ = rand.Read(random)
	return base64.StdEncoding.EncodeToString(random)
}

func TestADataFolderThatCannotBeUsedIsRefusedClearly(t *testing.T) {
	t.Parallel()
	n := serve(t)
	pullPoint := n.PullPoint("t:a")
	second := func(data, address string) *process {
		return launch(t, "", "serve", "--data", data, "--listen", address)
	}
	second(n.data, freeAddress(t)).fails("in use by another process")
	second(t.TempDir(), n.address).fails("cannot listen on " + n.address)
	n.Publish("t:a", "1")
	n.kill()

	format := filepath.Join(n.data, "FORMAT")
	second(format, n.address).fails("not a directory")
	for text, cause := range map[string]string{"belfry data format 99\n": "written by a newer Belfry", "hello": "damaged"} {
		write(t, format, text)
		second(n.data, n.address).fails(cause)
	}
	write(t, format, "belfry data format 1\n")
	n.start()
	Equal(t, "after all that", n.Drain(pullPoint), "1")
}

func write(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestStalledSubscriptionsThatShareTheirItemsEachGetAllAfterACrash(t *testing.T) {
	t.Parallel()
	n, healthy := serve(t), NewConsumer(t, nil)
	n.Subscribe(healthy.URL, "t:a")
	paused := map[string]*Consumer{}
	for range 10 {
		consumer := NewConsumer(t, nil)
		subscription := n.Subscribe(consumer.URL, "t:a")
		n.Post(subscription, Element("wsnt:PauseSubscription"))
		paused[subscription] = consumer
	}
	sent := 0
	publishFor := func(length time.Duration) {
		began := time.Now()
		waittest.For(t, "the mailboxes to count as stalled", func() bool {
			n.Publish("t:a", Numbers(sent, sent+3)...)
			sent += 3
			return time.Since(began) > length
		})
	}
	publishFor(1500 * time.Millisecond)
	healthy.Expect(Numbers(0, sent)...)
	n.crash()
	publishFor(0)
	for subscription, consumer := range paused {
		if backlog := n.describe(subscription).Backlog; backlog != sent {
			t.Errorf("%d of %d are waiting", backlog, sent)
		}
		n.Post(subscription, Element("wsnt:ResumeSubscription"))
		consumer.Expect(Numbers(0, sent)...)
	}
	n.awaitMetric("backlog_messages", 0)
}
