package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func (n *node) policies(file string) { n.run(file, "policy", "apply", "-").succeeds() }

const archiveAll = "policies:\n  - topics: '{urn:t}*//.|a'\n    archive: true\n"

// archived searches from the command line.
func (n *node) archived(args ...string) (found []struct{ ID, Topic, Payload string }) {
	if err := json.Unmarshal([]byte(n.run("", append([]string{"archive", "--json"}, args...)...).succeeds()), &found); err != nil {
		n.T.Fatal(err)
	}
	return found
}

// awaitPolicies waits until each node has them.
func (c *cluster) awaitPolicies(file string) {
	c.nodes[0].policies(file)
	for _, m := range c.nodes {
		waittest.For(c.t, "the policies", func() bool { return api[struct{ Document string }](m.node, "/topic-policies").Document == file })
	}
}

func TestAnArchiveIsSearchedAndReplayed(t *testing.T) {
	t.Parallel()
	n := serve(t)
	n.run("", "sub", "a", "--since", "1h").fails("no policy archives any of these topics")
	n.run("policies:\n  - topics: a\n    archive: {age: soon}\n", "policy", "apply", "-").fails("line 3")
	n.policies(archiveAll)
	contains(t, "shown", n.run("", "policy", "show").succeeds(), "archive: true")
	n.run("", "pub", "a", "one", "two").succeeds()
	n.Publish("t:other", "x")
	n.run("", "pub", "unarchived", "y").succeeds()
	between := time.Now().UTC().Format(time.RFC3339Nano)
	n.run("", "pub", "a", "three", "--properties", "floor=3").succeeds()
	n.crash()

	all := n.archived("a")
	if len(all) != 3 || len(n.archived()) != 4 || len(n.archived("--until", between)) != 3 || n.archived("--since", between)[0] != all[2] || n.archived("--id", all[1].ID)[0] != all[1] {
		t.Errorf("found %v", all)
	}
	if first := api[page[struct{ ID string }]](n, "/archive?topics=a&limit=2"); api[page[struct{ ID string }]](n, "/archive?topics=a&after="+first.Next).Items[0].ID != all[2].ID {
		t.Errorf("the first page is %v", first)
	}
	n.run("", "archive", "--id", soap.UUID([16]byte{1})).fails("No such message")
	n.run("", "archive", "--since", "yesterday").fails("neither a time")
	Equal(t, "since", strings.Fields(n.run("", "sub", "a", "--since", "1h", "-n", "3").succeeds()), "a", "one", "a", "two", "a", "three")
	Equal(t, "after", strings.Fields(n.run("", "sub", "a", "--after", all[0].ID, "-n", "1").succeeds()), "a", "two")
	Equal(t, "filtered", strings.Fields(n.run("", "sub", "--since", "1h", "--selector", "floor > 2", "-n", "1").succeeds()), "a", "three")
	n.followEvents("topics=a&since=1h").ready().expect("one", "two", "three")

	consumer := NewConsumer(t, nil)
	n.run("", "subscription", "create", consumer.URL, "{urn:t}other", "--name", "old").succeeds()
	n.Publish("t:other", "live")
	consumer.Expect("live")
	n.run("", "subscription", "replay", "old", "--since", "1h").succeeds()
	n.Publish("t:other", "later")
	consumer.Expect("live", "x", "live", "later")
	waittest.For(t, "the end of the replay", func() bool { return strings.Contains(n.run("", "subscription", "show", "old").succeeds(), ", over") })
	if s := api[struct{ Problems []any }](n, "/status"); len(s.Problems) > 0 || n.metric("archived_messages") != 6 {
		t.Errorf("%v archived, and the problems %v", n.metric("archived_messages"), s.Problems)
	}
}

func TestAReplayThatIsGivenUpStillBringsWhatWasWaiting(t *testing.T) {
	t.Parallel()
	n, consumer := serve(t), NewConsumer(t, nil)
	n.policies(archiveAll)
	for range 3 { // more than a replay keeps ahead of its consumer
		n.Publish("t:a", slices.Repeat([]string{"old"}, 2000)...)
	}
	subscription := n.Subscribe(consumer.URL, "t:a")
	n.run("", "subscription", "pause", subscription).succeeds()
	n.Publish("t:a", "waiting")
	n.run("", "subscription", "replay", subscription, "--since", "1h").succeeds()
	waittest.For(t, "the replay to wait", func() bool {
		return strings.Contains(n.run("", "subscription", "show", subscription).succeeds(), "waiting, since its consumer")
	})
	n.run("", "subscription", "replay", subscription, "--stop").succeeds()
	n.run("", "subscription", "resume", subscription).succeeds()
	n.Publish("t:a", "live")
	var got []string
	waittest.For(t, "the live message", func() bool { got = Texts(consumer.Taken()); return slices.Contains(got, "live") })
	Equal(t, "delivered", slices.Compact(got), "old", "waiting", "live")
}

func TestAnArchiveKeepsToItsAgeAndSize(t *testing.T) {
	t.Parallel()
	n := serve(t)
	n.policies("policies:\n  - {topics: '{urn:t}brief', archive: {age: 1s}}\n  - {topics: '{urn:t}small', archive: {size: 64KiB}}\n")
	n.Publish("t:brief", "gone")
	for _, text := range Numbers(0, 20) {
		n.Publish("t:small", text+strings.Repeat(" ", 10_000))
	}
	waittest.For(t, "the archives to shrink", func() bool { return n.metric("archived_messages") <= 6 && len(n.archived("{urn:t}brief")) == 0 })
	kept := n.archived()
	contains(t, "the newest", kept[len(kept)-1].Payload, ">19 ")
	if s := api[struct{ Problems []any }](n, "/status"); len(s.Problems) > 0 || n.metric("messages_expired_total")+n.metric("messages_evicted_total") > 0 {
		t.Errorf("that counts as a loss: %v", s.Problems)
	}
}

func TestRightsApplyToArchives(t *testing.T) {
	t.Parallel()
	n := serve(t, adminFlags(t)...)
	admin, reader := n.asAdmin(), n.addAccount("reader", `"subscribe": ["{urn:t}open"]`)
	n.administer(archiveAll, "policy", "apply", "-").succeeds()
	admin.Publish("t:secret", "secret")
	admin.Publish("t:open", "open")
	type found = page[struct{ ID, Topic string }]
	secret := api[found](admin, "/archive").Items[0]
	if seen := api[found](reader, "/archive").Items; len(seen) != 1 || seen[0].Topic != "{urn:t}open" || len(api[found](reader, "/archive?id="+secret.ID).Items) > 0 {
		t.Errorf("the reader sees %v", seen)
	}
	consumer := NewConsumer(t, nil)
	reader.Refused(n.Broker(), Subscribe(consumer.URL, "t:open", Policy(Element("belfry:After", secret.ID))), wsn.SubscribeCreationFailed, "no archive has")
	reader.Subscribe(consumer.URL, "", Policy(Element("belfry:Since", "2001-01-01T00:00:00Z")))
	consumer.Expect("open")
}

// Three homes in two clusters publish all the while. One subscriber after another joins, and the home of one dies during its replay.
func TestAReplayJoinsTheLiveMessagesWithNoGapOrRepeat(t *testing.T) {
	t.Parallel()
	w := startWAN(t, "east east east west", steady...)
	w.awaitPolicies(archiveAll)
	for _, m := range w.nodes[1:] {
		m.run("", "pub", "{urn:t}keyed", "once", "--key", "k").succeeds()
	}
	keyed := NewConsumer(t, nil)
	w.nodes[1].Subscribe(keyed.URL, "t:keyed", Policy(Element("belfry:Since", "2001-01-01T00:00:00Z")))
	w.nodes[1].Publish("t:keyed", "live")
	Equal(t, "after what three homes have under one key", Texts(keyed.Await(2)[1:]), "live")

	since, stop := time.Now(), make(chan struct{})
	var publishing sync.WaitGroup
	var counts [3]atomic.Int64
	for i, m := range w.nodes[1:] {
		publishing.Go(func() {
			client := connect(m.URL)
			for number := 0; t.Context().Err() == nil; number += 5 {
				select {
				case <-stop:
					return
				default:
				}
				var batch []wsn.Message
				for j := range 5 {
					batch = append(batch, sdk.Text("a", fmt.Sprint(i, " ", number+j)))
				}
				if client.Publish(t.Context(), batch...) == nil {
					counts[i].Add(5)
				}
			}
		})
	}
	published := func() int { return int(counts[0].Load() + counts[1].Load() + counts[2].Load()) }
	type subscriber struct {
		sync.Mutex
		messages []wsn.Message
		joined   time.Time
	}
	var subscribers [4]subscriber
	for i := range subscribers {
		before := published()
		waittest.For(t, "more messages", func() bool { return published() > before+500 })
		s, at := &subscribers[i], w.nodes[len(subscribers)-1-i]
		s.joined = time.Now()
		must(connect(at.URL).Subscribe(t.Context(), "a", func(_ context.Context, m wsn.Message) error {
			s.Lock()
			defer s.Unlock()
			s.messages = append(s.messages, m)
			return nil
		}, sdk.WithSince(since)))
	}
	w.nodes[0].kill()
	before := published()
	waittest.For(t, "more messages", func() bool { return published() > before+500 })
	close(stop)
	publishing.Wait()
	for i := range subscribers {
		s := &subscribers[i]
		waittest.For(t, fmt.Sprint("the subscriber ", i), func() bool { s.Lock(); defer s.Unlock(); return len(s.messages) >= published() })
		var next [3]int
		for j, m := range s.messages {
			var from, number int
			text, _ := sdk.TextOf(m)
			if _, _ = fmt.Sscan(text, &from, &number); number != next[from] {
				t.Fatalf("subscriber %d has %q as its message %d, in place of number %d", i, text, j, next[from])
			} else if next[from]++; j > 0 && m.Published.Before(s.joined) && m.Published.Before(s.messages[j-1].Published) {
				t.Fatalf("subscriber %d has %q out of the order of time", i, text)
			}
		}
	}
}

func TestAReorderWindowSortsWhatASlowLinkHasDelayed(t *testing.T) {
	t.Parallel()
	w := startWAN(t, "east west", steady...)
	east, west := w.nodes[0], w.nodes[1]
	sorted := NewConsumer(t, nil)
	east.Subscribe(sorted.URL, "t:a", Policy(Element("belfry:ReorderWindow", "PT4S")))
	plain := east.PullPoint("t:a")
	w.change("east", "west", func(l *wanLink) { l.delay = 500 * time.Millisecond })
	west.Publish("t:a", "first")
	east.Publish("t:a", "second")
	Equal(t, "without a window", east.collect(plain, 2), "second", "first")
	sorted.Expect("first", "second")
	east.Refused(east.Broker(), Subscribe(sorted.URL, "t:a", Policy(Element("belfry:ReorderWindow", "PT1H"))), wsn.SubscribeCreationFailed, "limit of 5m")
}

func TestANodeWhoseClockIsOffSaysSoAndEffectsFollowTheirCauses(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2)
	right := c.nodes[0]
	slow := must(broker.Start(broker.Config{
		Listen: "127.0.0.1:0", DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler),
		Overlay: broker.Overlay{Node: "slow", PeerListen: freeAddress(t), Token: "a secret", Join: []string{right.peer}},
	}, broker.Env{Now: func() time.Time { return time.Now().Add(-20 * time.Second) }}))
	defer slow.Close()
	wrong := &node{Client: Client{T: t, URL: slow.URL()}}
	right.awaitProblem("clock-offset", "the clock of slow is 19.")
	if offset := wrong.metric("clock_offset_seconds"); offset > -19 || math.Abs(right.metric("clock_offset_seconds")) > 0.5 {
		t.Errorf("the offsets are %v and %v", offset, right.metric("clock_offset_seconds"))
	}
	causes, effects := NewConsumer(t, nil), NewConsumer(t, nil)
	wrong.Subscribe(causes.URL, "t:cause")
	wrong.Subscribe(effects.URL, "t:effect")
	right.Publish("t:cause", "1")
	cause := causes.Await(1)[0]
	wrong.Publish("t:effect", "2")
	if effect := effects.Await(1)[0]; !effect.Published.After(cause.Published) {
		t.Errorf("the effect is at %v, and its cause at %v", effect.Published, cause.Published)
	}
}

func TestOfABestEffortTopicOnlyTheLatestMayWait(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, steady...)
	n := c.nodes[0]
	c.awaitPolicies("policies:\n  - {topics: '{urn:t}position/*', delivery: latest}\n  - {topics: '{urn:t}quick', delivery: best-effort}\n")
	here, there := n.PullPoint(""), c.nodes[1].PullPoint("")
	for _, text := range Numbers(0, 5) {
		n.Publish("t:position/bus", "bus"+text)
		n.Publish("t:position/tram", "tram"+text)
	}
	n.Publish("t:sure", "a", "b")
	waittest.For(t, "the other home", func() bool { return strings.Contains(fmt.Sprint(api[any](n.node, apiPath(there)+"/messages")), ">b<") })
	for _, pullPoint := range []string{here, there} {
		Equal(t, "waiting", n.Drain(pullPoint), "bus4", "tram4", "a", "b")
	}
	if s := api[struct{ Superseded, Evicted int }](n.node, apiPath(here)); s.Superseded != 8 || s.Evicted > 0 {
		t.Errorf("counted %+v", s)
	}

	// Nothing can be committed while the backups stand still.
	c.nodes[1].pause()
	c.nodes[2].pause()
	n.Publish("t:quick", "unsynced")
	if waiting := n.describe(here).Backlog; waiting > 0 {
		t.Errorf("%d have been committed", waiting)
	}
	c.nodes[1].resume()
	c.nodes[2].resume()
}
