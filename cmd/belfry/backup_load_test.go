package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/cmd/internal/rig/wire"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// backupLoad has a publisher of numbered messages at each node, and a PullPoint there that wants them all.
type backupLoad struct {
	t                 *testing.T
	homes, pullPoints []string
	acknowledged      []atomic.Int64
	stop              func()
}

func startBackupLoad(t *testing.T, nodes ...*node) *backupLoad {
	l := &backupLoad{t: t, acknowledged: make([]atomic.Int64, len(nodes))}
	for _, n := range nodes {
		path := must(url.Parse(n.PullPoint("t:load"))).Path
		home, _, _ := strings.Cut(filepath.Base(path), ".")
		l.homes, l.pullPoints = append(l.homes, home), append(l.pullPoints, path)
	}
	var stopped atomic.Bool
	var publishing sync.WaitGroup
	for i, n := range nodes {
		publishing.Go(func() {
			for count := &l.acknowledged[i]; !stopped.Load(); {
				c := n.With(fmt.Sprintf(`<belfry:Session id="%d" number="%d"/>`, i, count.Load()+1)) // so that it can try again
				if reply, _ := c.Try(c.Broker()+"?home="+l.homes[i], c.Envelope(Notify("t:load", fmt.Sprint(i, " ", count.Load())))); reply.Status == http.StatusAccepted {
					count.Add(1)
				}
			}
		})
	}
	l.stop = func() { stopped.Store(true); publishing.Wait() }
	t.Cleanup(l.stop)
	return l
}

// flow waits for more messages, and returns how many each publisher has had acknowledged.
func (l *backupLoad) flow() (counts []int) {
	for i := range l.acknowledged {
		from := l.acknowledged[i].Load()
		waittest.For(l.t, "more messages", func() bool { return l.acknowledged[i].Load() > from+10 })
	}
	for i := range l.acknowledged {
		counts = append(counts, int(l.acknowledged[i].Load()))
	}
	return counts
}

// drain returns each publisher's messages, with their ids, and fails unless all PullPoints have the same, in order.
func (l *backupLoad) drain(n *node) (first [][]string) {
	l.t.Helper()
	for _, home := range l.homes {
		n.Accepted(n.Broker()+"?home="+home, Notify("t:load", "end"))
	}
	for _, path := range l.pullPoints {
		var messages []soap.Notification
		waittest.For(l.t, "each home's last message", func() bool {
			messages = append(messages, n.Pull(n.URL+path)...)
			return len(slices.DeleteFunc(Texts(messages), func(text string) bool { return text != "end" })) == len(l.homes)
		})
		got := make([][]string, len(l.homes))
		for i, text := range Texts(messages) {
			var publisher, number int
			if _, err := fmt.Sscan(text, &publisher, &number); err != nil {
				continue
			} else if number != len(got[publisher]) {
				l.t.Fatalf("%s has %q after %d of that publisher's", path, text, len(got[publisher]))
			}
			got[publisher] = append(got[publisher], text+" "+messages[i].ID)
		}
		if first == nil {
			first = got
		}
		for publisher := range got {
			Equal(l.t, path, got[publisher], first[publisher]...)
		}
	}
	return first
}

// check compares what a restored node has with all that was published, and with what was acknowledged before the backup.
func (l *backupLoad) check(restored *node, published [][]string, acknowledged []int) {
	l.t.Helper()
	for publisher, got := range l.drain(restored) {
		Equal(l.t, "the restored messages", got, published[publisher][:max(len(got), acknowledged[publisher])]...)
	}
}

func TestABackupOfOneNodeUnderLoadHasEveryMessageThatWasAcknowledged(t *testing.T) {
	t.Parallel()
	n := serve(t)
	load := startBackupLoad(t, n, n, n)
	acknowledged, file := load.flow(), n.backUp()
	load.flow()
	load.stop()
	published := load.drain(n)
	n.kill()
	n.data = t.TempDir()
	launch(t, "", "restore", file, "--data", n.data).succeeds()
	n.start()
	load.check(n, published, acknowledged)
}

// slowingNewConnections returns what delays those that some clusters dial from then on. It comes before their nodes.
func (w *wan) slowingNewConnections(clusters ...string) (begin func()) {
	var begun atomic.Bool
	slow := func(context.Context, int) time.Time { return time.Now().Add(100 * time.Millisecond) }
	for _, cluster := range clusters {
		server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if begun.Load() {
				wire.Link{Out: slow, Back: slow, PacketBytes: 32 << 10}.Connect(w.t.Context(), rw, r)
			} else {
				w.connect(cluster, rw, r)
			}
		}))
		w.t.Cleanup(server.Close)
		w.proxies[cluster] = "http://belfry:" + proxyPassword + "@" + server.Listener.Addr().String()
	}
	return func() { begun.Store(true) }
}

func TestABackupOfTwoClustersUnderLoadIsRestoredIntoOneNodeThatOthersJoin(t *testing.T) {
	w := newWAN(t)
	slowDown := w.slowingNewConnections("a", "b")
	_, a, b := w.addTo("a"), w.addTo("a"), w.addTo("b")
	w.settle()
	named := b.createPullPoint(Element("belfry:Name", "billing"))
	load := startBackupLoad(t, w.nodes[0].node, a.node, b.node)
	load.flow()
	slowDown() // A backup has connections of its own. So one cluster freezes well after the other, and messages could cross in between.
	atFirst, first := load.flow(), a.backUp()
	atSecond, second := load.flow(), b.backUp()
	load.flow()
	load.stop()
	published := load.drain(a.node)

	b.kill()
	unfinished := filepath.Join(t.TempDir(), "overlay.belfry")
	failing := a.run("", "backup", unfinished)

	alone := &node{data: t.TempDir(), address: freeAddress(t)}
	alone.Client = Client{T: t, URL: "http://" + alone.address}
	launch(t, "", "restore", first, "--data", alone.data).succeeds()
	alone.start()
	load.check(alone, published, atFirst)
	Equal(t, "the name", []string{apiPath(alone.createPullPoint(Element("belfry:Name", "billing")))}, apiPath(named))
	alone.kill()

	c := newCluster(t)
	founder := c.plan("--cluster", "b")
	launch(t, "", "restore", second, "--data", founder.data).succeeds()
	founder.begin("--join", a.peer).fails("one of the two has been restored from a backup")
	c.start(founder)
	newcomer := c.add("--cluster", "a")
	if o := c.settle(); homeOf(o, founder.name).Name != load.homes[2] || homeOf(o, newcomer.name).Leader != newcomer.name || len(o.Clusters) != 2 {
		t.Errorf("the homes have not gone back to their clusters: %+v %+v", o.Clusters[0], o.Clusters[1])
	}
	load.check(newcomer.node, published, atSecond)

	failing.fails("cannot back up the ")
	if said := failing.stderr.String(); !strings.Contains(said, "home "+load.homes[2]) && !strings.Contains(said, "gateway of b") {
		t.Errorf("no shard of b is named: %s", said)
	}
	Equal(t, "left by the failure", filesIn(filepath.Dir(unfinished)))
}
