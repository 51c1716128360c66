package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func outsideOf(s topology.Shard) (nodes []string) {
	for _, r := range s.Replicas {
		if r.Outside {
			nodes = append(nodes, r.Node)
		}
	}
	return nodes
}

func squeezed(table string) string { return strings.Join(strings.Fields(table), " ") }

// awaitBackups waits until all that a node leads is in the outside backups too.
func (m *member) awaitBackups(cluster string) {
	m.T.Helper()
	for _, s := range clusterIn(m.topology(), cluster).Shards {
		waittest.For(m.T, "the backup of "+s.Name, func() bool {
			now := m.topology().Shard(s.Name)
			return now.Settled && !slices.ContainsFunc(now.Links, func(l topology.Link) bool { return l.Backlog > 0 }) &&
				m.metric(`outside_backup_lag_entries{shard="`+s.Name+`"}`) == 0
		})
	}
}

func TestAnOutsideBackupThatFailsIsReplaced(t *testing.T) {
	t.Parallel()
	w := startWAN(t, "a b c", "--rebuild-after", "3s")
	a := w.nodes[0]
	home := homeOf(a.topology(), a.name)
	Equal(t, "the outside backup", outsideOf(home), "n2")
	w.nodes[1].kill()
	a.Publish("t:x", "1")
	waittest.For(t, "the lag to show", func() bool { return a.metric(`outside_backup_lag_seconds{shard="`+home.Name+`"}`) > 1 })
	waittest.For(t, "another", func() bool {
		now := a.topology().Shard(home.Name)
		return now.Settled && slices.Equal(outsideOf(now), []string{"n3"})
	})
	a.awaitMetric(`outside_backup_lag_seconds{shard="`+home.Name+`"}`, 0)
}

func TestALostClusterGoesOnFromItsBackupsAndIsSalvaged(t *testing.T) {
	w := startWAN(t, "a b c")
	a, b, lost := w.nodes[0], w.nodes[1], w.nodes[2]
	o, inside, outside := a.topology(), lost.PullPoint("t:x"), b.PullPoint("t:x")
	lost.Publish("t:x", "backed up")
	Equal(t, "pulled", b.collect(outside, 1), "backed up")
	lost.awaitBackups("c")

	// Its backups fall behind while messages still come in, and then it is cut off.
	backup := w.nodes[slices.IndexFunc(w.nodes, func(m *member) bool { return m.name == outsideOf(gatewayOf(o, "c"))[0] })]
	other := map[*member]*member{a: b, b: a}[backup]
	backup.kill()
	other.Publish("t:x", "taken in")
	waittest.For(t, "it to arrive", func() bool { return lost.describe(inside).Backlog == 2 })
	waittest.For(t, "it to be freed", func() bool {
		return !slices.ContainsFunc(other.topology().Shard(gatewayOf(o, w.clusterAt[other.peer]).Name).Links, func(l topology.Link) bool {
			return l.To == gatewayOf(o, "c").Name && l.Backlog > 0
		})
	})
	w.cut(true, "c", "a", "b")
	backup.begin()
	late := lost.PullPoint("t:x")
	const sent = `link_messages_total{direction="sent"}`
	before := lost.metric(sent)
	lost.Publish("t:x", "cut off")
	lost.awaitMetric(sent, before+1)
	lost.awaitMetric("backlog_messages", 5) // in two PullPoints and the gateway, and no longer in the home's link
	receipt := lost.Pull(inside, `<belfry:Lease receiver="r">PT1H</belfry:Lease>`)[1].Receipt
	a.await(http.StatusOK, "/readyz")
	b.await(http.StatusOK, "/readyz")
	lost.kill()
	a.run("", "cluster", "salvage", lost.data).fails("is that of a member")

	contains(t, "the outcome", a.run("", "cluster", "lose", "c").succeeds(), "The home "+homeOf(o, lost.name).Name+" goes on from its replica on "+backup.name)
	now := w.settle()
	w.cut(false, "c", "a", "b")
	if c := clusterIn(now, "c"); !c.Lost || c.Shards[0].Incarnation != 1 || len(outsideOf(c.Shards[0])) != 1 {
		t.Errorf("%+v", c)
	}
	waittest.For(t, "the gap to be counted", func() bool {
		return other.metric(fmt.Sprintf(`link_gap_messages{from="%s",to="%s"}`, gatewayOf(o, w.clusterAt[other.peer]).Name, gatewayOf(o, "c").Name)) == 1
	})
	other.Publish("t:x", "after")
	waittest.For(t, "it to arrive", func() bool { return a.describe(inside).Backlog == 2 })
	a.Pull(a.via(inside), AtMost(0), `<belfry:Acknowledge receipt="`+receipt+`"/>`) // which must not mean the new message
	Equal(t, "at the successor", a.Drain(a.via(inside)), "backed up", "after")
	a.Refused(a.via(late), "<wsnt:GetMessages/>", wsn.ResourceUnknown, "")
	a.Accepted(a.Broker()+"?home="+homeOf(o, lost.name).Name, Notify("t:x", "from the successor"))
	Equal(t, "elsewhere", slices.Sorted(slices.Values(b.collect(outside, 3))), "after", "from the successor", "taken in")

	lost.begin().fails("declared lost")
	w.cut(true, "c", "a", "b")
	lost.begin().fails("declared lost")
	w.cut(false, "c", "a", "b")
	home := "home " + homeOf(o, lost.name).Name
	contains(t, "the salvage", squeezed(a.run("", "cluster", "salvage", lost.data).succeeds()), home+" 2 3 1 0 0", "gateway of c 0 1 0 0 0")
	contains(t, "the second", squeezed(a.run("", "cluster", "salvage", lost.data).succeeds()), home+" 0 0 4 0 0", "gateway of c 0 0 1 0 0")
	Equal(t, "salvaged", a.collect(a.via(inside), 3), "from the successor", "taken in", "cut off")
	Equal(t, "salvaged with its PullPoint", a.collect(late, 1), "cut off")
	Equal(t, "salvaged from the link", b.collect(outside, 1), "cut off")

	heir := w.addTo("c")
	if home := homeOf(w.settle(), heir.name); home.Name != homeOf(o, lost.name).Name || home.Leader != heir.name {
		t.Errorf("the new site has %+v", home)
	}
	b.Publish("t:x", "rebuilt")
	Equal(t, "at the new site", heir.collect(late, 1), "rebuilt")
}

func TestSDKClientsOfALostClusterCarryOnAtItsSuccessor(t *testing.T) {
	t.Parallel()
	w := startWAN(t, "a c")
	a, lost := w.nodes[0], w.nodes[1]
	client, got := must(sdk.New(lost.URL, sdk.WithLogger(slog.New(slog.DiscardHandler)))), make(chan string, 10)
	subscribe := func(ctx context.Context) *sdk.Subscription {
		return must(client.Subscribe(ctx, "x", func(_ context.Context, m wsn.Message) error {
			text, _ := sdk.TextOf(m)
			got <- text
			return nil
		}, sdk.WithName("billing")))
	}
	ctx, leave := context.WithCancel(t.Context())
	first := subscribe(ctx)
	lost.awaitBackups("c")
	lost.kill()
	published := make(chan error, 1)
	go func() { published <- client.Publish(t.Context(), sdk.Text("x", "under way")) }()
	a.run("", "cluster", "lose", "c").succeeds()
	Equal(t, "published", []error{waittest.Receive(t, "the publisher", published)}, nil)
	Equal(t, "received", []string{waittest.Receive(t, "a message", got)}, "under way")

	leave()
	_ = first.Wait()
	a.Publish("x", "kept")
	if again := subscribe(t.Context()); a.via(again.Address()) != a.via(first.Address()) {
		t.Errorf("the name has led to %s, and now to %s", first.Address(), again.Address())
	}
	waittest.Receive(t, "what was kept", got)
	client = must(sdk.New(a.URL))
	if anew := subscribe(t.Context()); a.via(anew.Address()) != a.via(first.Address()) {
		t.Errorf("a client that starts at the successor gets %s, and not %s", anew.Address(), first.Address())
	}
}

func TestAClusterWithoutBackupsIsLostOnlyByForce(t *testing.T) {
	t.Parallel()
	w := startWAN(t, "a a a edge", "--placement", "edge=isolated")
	a, edge := w.nodes[0], w.nodes[3]
	pullPoint, outside := edge.PullPoint("t:x"), a.PullPoint("t:x")
	w.cut(true, "edge", "a")
	edge.Publish("t:x", "1", "2")
	waittest.For(t, "them to reach the gateway", func() bool {
		return edge.metric(`link_messages_total{direction="sent"}`) == 2 && edge.metric("backlog_messages") == 4
	})
	a.run("", "cluster", "lose", "edge").fails("add --force")
	contains(t, "the outcome", a.run("", "cluster", "lose", "edge", "--force").succeeds(), "has been given up")
	if o := a.topology(); len(o.Clusters) != 1 {
		t.Errorf("%+v", o.Clusters[1])
	}
	a.Refused(a.via(pullPoint), "<wsnt:GetMessages/>", wsn.ResourceUnknown, "")
	Equal(t, "unreached", Ask[*soap.SubscribeResponse](a.Client, a.Broker(), Subscribe(a.PullPoint(), "t:x")).Unreached)
	w.cut(false, "edge", "a")
	edge.fails("belfry cluster salvage")
	for range 2 {
		a.run("", "cluster", "salvage", edge.data).fails("have been given up: 2")
	}
	a.Publish("t:x", "3")
	Equal(t, "salvaged", slices.Sorted(slices.Values(a.collect(outside, 3))), "1", "2", "3")
}

func TestASpreadOverlayLosesNothingWithASite(t *testing.T) {
	w := startWAN(t, "a b c c", "--placement", "spread")
	for _, s := range clusterIn(w.nodes[0].topology(), "c").Shards {
		if got := voters(s); len(got) != 3 || !slices.Equal(got[:2], []string{"n1", "n2"}) {
			t.Errorf("%s has the voters %v", s.Name, got)
		}
	}
	tr := startTraffic(t, w.urls()...)
	w.nodes[2].kill()
	w.nodes[3].kill()
	tr.flows()
	contains(t, "the outcome", w.nodes[0].run("", "cluster", "lose", "c").succeeds(), "has kept its majority")
	w.settle()
	tr.wasExact()
}

func TestTheManagerIsRecoveredFromAMinority(t *testing.T) {
	t.Parallel()
	w := startWAN(t, "a a b")
	survivor := w.nodes[2]
	pullPoint := w.nodes[0].PullPoint("t:x")
	w.nodes[0].Publish("t:x", "kept")
	w.nodes[0].set(`{"renew-grace": "1h"}`)
	w.nodes[0].awaitBackups("a")
	w.nodes[0].kill()
	w.nodes[1].kill()
	survivor.run("", "cluster", "lose", "a").fails("belfry manager recover")
	contains(t, "the outcome", survivor.run("", "manager", "recover").succeeds(), "goes on from its replica on n3")
	survivor.kill()
	survivor.begin()
	survivor.await(http.StatusOK, "/readyz")
	survivor.run("", "cluster", "lose", "a").succeeds()
	w.addTo("b", "--join", survivor.peer)
	Equal(t, "the manager's incarnation", []uint32{w.settle().Manager.Incarnation}, 1)
	Equal(t, "a setting", []string{api[map[string]string](w.nodes[3].node, "/settings")["renew-grace"]}, "1h")
	Equal(t, "pulled", survivor.collect(pullPoint, 1), "kept")
	w.nodes[1].begin().fails("declared lost")
}

func TestASuccessorRoutesByNoInterestThatItsBackupMayHaveMissed(t *testing.T) {
	t.Parallel()
	w := startWAN(t, "a b c d", "--managers", "1", "--placement", "a=isolated, d=isolated")
	a, backup, lost, d := w.nodes[0], w.nodes[1], w.nodes[2], w.nodes[3]
	home := homeOf(a.topology(), lost.name).Name
	backup.kill()
	pullPoint := d.PullPoint("t:x")
	waittest.For(t, "the doomed cluster to hear of it", func() bool { return strings.Contains(lost.trace("{urn:t}x"), "home@d") })
	lost.kill()
	d.kill()
	backup.begin()
	backup.await(http.StatusOK, "/readyz")
	a.run("", "cluster", "lose", "c").succeeds()
	a.Accepted(a.Broker()+"?home="+home, Notify("t:x", "after the takeover"))
	d.begin()
	d.await(http.StatusOK, "/readyz")
	Equal(t, "pulled", d.collect(pullPoint, 1), "after the takeover")
}

func TestAClusterOfThreeIsLostTwiceAndSalvagedInAnyOrder(t *testing.T) {
	w := startWAN(t, "a b b b", "--managers", "1")
	a, pullPoint := w.nodes[0], w.nodes[2].PullPoint("t:x")
	var sites [][]string
	var late string
	for _, text := range []string{"first", "second"} {
		site := slices.DeleteFunc(w.running(), func(m *member) bool { return m == a })
		site[0].awaitBackups("b")
		w.cut(true, "b", "a")
		if late == "" {
			late = site[2].PullPoint("t:x")
		}
		site[0].Publish("t:x", text)
		folders := []string{"cluster", "salvage"}
		for _, m := range site {
			m.kill()
			folders = append(folders, m.data)
		}
		sites = append(sites, folders)
		w.cut(false, "b", "a")
		a.run("", "cluster", "lose", "b").succeeds()
		if w.settle(); text == "first" {
			for range 3 {
				w.addTo("b")
			}
			w.settle()
		}
	}
	a.run("", sites[1]...).succeeds()
	a.run("", sites[0]...).succeeds()
	var texts []string // with repeats, since both ends of a link may have held one
	waittest.For(t, "both", func() bool {
		texts = append(texts, a.Drain(a.via(pullPoint))...)
		return slices.Contains(texts, "first") && slices.Contains(texts, "second")
	})
	Equal(t, "salvaged with its PullPoint", a.collect(late, 1)[:1], "first")
	a.Select(a.via(late), "<wsnt:DestroyPullPoint/>", "/*")
	a.run("", sites[0]...).succeeds()
	a.Refused(a.via(late), "<wsnt:GetMessages/>", wsn.ResourceUnknown, "")
}

func TestALostHubIsToldSoBySitesThatItCannotDial(t *testing.T) {
	t.Parallel()
	w := newWAN(t)
	hub, ship := w.addTo("hub"), w.addTo("ship", "--outbound-only", "--manager-priority", "1")
	w.settle()
	hub.awaitBackups("hub")
	hub.kill()
	ship.run("", "cluster", "lose", "hub").succeeds()
	hub.begin().fails("declared lost")
}

func TestASiteWhoseOnlyPermittedNeighbourIsLostFindsTheRest(t *testing.T) {
	t.Parallel()
	w := newWAN(t, "--managers", "1", "--placement", "ship=isolated")
	west, east := w.addTo("west", "--link-costs", "ship/west=forbidden"), w.addTo("east")
	ship := w.addTo("ship", "--outbound-only")
	w.settle()
	pullPoint := ship.PullPoint("t:x")
	east.awaitBackups("east")
	east.kill()
	west.run("", "cluster", "lose", "east").succeeds()
	west.set(`{"link-costs": null}`)
	west.Publish("t:x", "1")
	Equal(t, "pulled", ship.collect(pullPoint, 1), "1")
}
