package main

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belfry-mq/belfry/broker/topology"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestANodeThatRanAloneGrowsIntoACluster(t *testing.T) {
	t.Parallel()
	alone := serve(t, "--mailbox-quota", "2GiB")
	if o := api[topology.Overlay](alone, "/topology"); !o.Settled || o.Clusters[0].Head != o.Nodes()[0].Name {
		t.Errorf("alone: %+v", o)
	}
	pullPoint := alone.PullPoint("t:a")
	alone.Publish("t:a", Numbers(0, 50)...)
	alone.signal(syscall.SIGTERM)

	c := newCluster(t, "--cluster", "east")
	first := c.plan()
	first.data, c.nodes = alone.data, []*member{first}
	first.begin().says("msg=ready")
	second := c.add()
	if home := homeOf(c.settle(), "n1"); !home.Degraded || len(voters(home)) != 1 || len(home.Replicas) != 2 {
		t.Errorf("with two nodes: %+v", home)
	}
	c.add()
	o := c.settle()
	Equal(t, "the voters", voters(homeOf(o, "n1")), "n1", "n2", "n3")
	Equal(t, "the managers", voters(o.Manager), "n1", "n2", "n3")
	Equal(t, "the cluster", []string{fmt.Sprint(len(o.Clusters), o.Clusters[0].Name)}, "1east")

	first.kill()
	second.Publish("t:a", "50")
	Equal(t, "pulled", second.collect(pullPoint, 51), Numbers(0, 51)...)
	Equal(t, "the setting", []string{api[map[string]string](second.node, "/settings")["mailbox-quota"]}, "2GiB")
	launch(t, "", "serve", "--listen", "127.0.0.1:0", "--data", first.data).fails("start it with --peer-listen")
	first.begin("--node", "n2").fails("has the name n2 already")
	first.begin("--cluster", "west").fails("cannot move to west")
}

func TestWhileTheManagerIsDownAllElseGoesOn(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	manager := c.add("--roles", "manager")
	for range 3 {
		c.add("--roles", "access,routing")
	}
	o := c.settle()
	Equal(t, "the managers", voters(o.Manager), "n1")
	Equal(t, "the voters", voters(homeOf(o, "n2")), "n2", "n3", "n4")
	pullPoint := manager.PullPoint("t:a") // it has no home, and forwards
	tr := startTraffic(t, c.urls()[1:]...)
	manager.kill()

	tr.flows()
	restarted, other := c.nodes[1], c.nodes[2]
	status, reply := other.request(http.MethodPatch, "/api/v1/settings", `{"renew-grace": "1m"}`)
	if contains(t, "the refusal", reply, "manager has no leader"); status != http.StatusServiceUnavailable {
		t.Errorf("a change of settings got %d", status)
	}
	restarted.kill()
	restarted.peer = freeAddress(t)
	restarted.begin("--message-lifetime", "3d").says("msg=ready")
	waittest.For(t, "its home to return", func() bool { return homeOf(other.topology(), restarted.name).Settled })
	fresh := other.PullPoint("t:a")
	restarted.Publish("t:a", "1")
	Equal(t, "at a new subscription", other.collect(fresh, 1), "1")
	Equal(t, "at an old one", other.collect(pullPoint, 1), "1")
	tr.wasExact()

	manager.begin().says("a setting has changed.*message-lifetime.*3d")
	waittest.For(t, "what the node was started with", func() bool {
		return api[map[string]string](other.node, "/settings")["message-lifetime"] == "3d" && other.topology().Nodes()[1].PeerAddress == restarted.peer
	})
}

func TestALostReplicaIsRebuiltElsewhereAndLeadershipReturns(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 4, "--rebuild-after", "2s")
	lost := c.nodes[0]
	pullPoint := lost.PullPoint("t:a")
	lost.Publish("t:a", Numbers(0, 20)...)
	before := voters(homeOf(lost.topology(), lost.name))
	lost.kill()
	o := c.settle()
	Equal(t, "the voters", voters(homeOf(o, lost.name)), "n2", "n3", "n4")
	Equal(t, "the managers", voters(o.Manager), "n2", "n3", "n4")

	// So the new replica is needed for a quorum.
	second := c.nodes[slices.IndexFunc(c.nodes, func(m *member) bool { return m.name == before[1] })]
	second.kill()
	survivor := c.running()[0]
	waittest.For(t, "a leader", func() bool { return homeOf(survivor.topology(), lost.name).Leader != "" })
	survivor.Accepted(survivor.via(pullPoint), Notify("t:a", "20"))
	second.begin()
	lost.begin()
	waittest.For(t, "leadership to return", func() bool { return homeOf(c.settle(), lost.name).Leader == lost.name })
	Equal(t, "pulled", lost.Drain(pullPoint), Numbers(0, 21)...)
}

// sameFlags plans nodes that all have the same --join and --expect.
func sameFlags(t *testing.T, size int) *cluster {
	c := newCluster(t, "--expect", fmt.Sprint(size))
	for range size {
		m := c.plan()
		m.flags, c.nodes = nil, append(c.nodes, m)
	}
	c.rejoin(c.nodes...)
	return c
}

func (c *cluster) rejoin(through ...*member) {
	c.shared = c.shared[:2]
	for _, m := range through {
		c.shared = append(c.shared, "--join", strings.Replace(m.peer, "127.0.0.1", "localhost", 1))
	}
}

func TestNodesWithTheSameFlagsFoundOneOverlayAndKeepIt(t *testing.T) {
	t.Parallel()
	c := sameFlags(t, 3)
	c.nodes[0].begin().says("waiting for the --expect of 3 nodes")
	Equal(t, "while waiting", []int{c.nodes[0].status("/healthz"), c.nodes[0].status("/readyz")}, 200, 503)
	Equal(t, "stopped while waiting", []int{c.nodes[0].signal(syscall.SIGTERM)}, 0)
	for _, m := range c.nodes {
		m.begin()
	}
	overlay := c.settle().Name
	founder := c.nodes[slices.IndexFunc(c.nodes, func(m *member) bool { return strings.Contains(m.stderr.String(), "founded") })]
	pullPoint := founder.PullPoint("t:a")
	founder.Publish("t:a", "1")

	for _, m := range c.nodes {
		m.kill()
	}
	if err := os.RemoveAll(founder.data); err != nil {
		t.Fatal(err)
	}
	founder.begin().says("waiting for the --expect")
	for _, m := range c.nodes {
		if m != founder {
			m.begin()
		}
	}
	o := c.settle()
	Equal(t, "after the wipe", []string{o.Name, fmt.Sprint(len(o.Nodes())), homeOf(o, founder.name).Leader}, overlay, "3", founder.name)

	for _, m := range c.nodes { // every address changes at once
		m.kill()
		m.peer = freeAddress(t)
	}
	c.rejoin(c.nodes[1:]...)
	for _, m := range c.nodes {
		m.begin()
	}
	Equal(t, "after the move", []string{c.settle().Name}, overlay)
	founder.Publish("t:a", "2")
	Equal(t, "pulled", founder.Drain(pullPoint), "1", "2")
}

func TestAWipedOrDamagedNodeIsRefilled(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	overlay := c.settle().Name
	for i, harm := range []func(data string) error{os.RemoveAll, scribbleOn("MANIFEST"), scribbleOn(".sst")} {
		victim := c.nodes[i] // the first has no --join: the others must find it
		pullPoint := victim.PullPoint("t:" + victim.name)
		victim.Publish("t:"+victim.name, Numbers(0, 100)...)
		victim.kill()
		victim.begin().says("msg=ready") // which turns its write-ahead log into a table
		c.settle()
		victim.kill()
		if err := harm(victim.data); err != nil {
			t.Fatal(err)
		}
		victim.begin()
		o := c.settle()
		Equal(t, "after the refill", []string{o.Name, fmt.Sprint(len(o.Nodes())), homeOf(o, victim.name).Leader}, overlay, "3", victim.name)
		Equal(t, "pulled", victim.Drain(pullPoint), Numbers(0, 100)...)
		if i > 0 {
			victim.says("starting empty, to be refilled")
		}
	}
}

// scribbleOn overwrites the first half of the files that have some text in their names.
func scribbleOn(part string) func(string) error {
	return func(data string) error {
		return filepath.WalkDir(data, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.Contains(filepath.Base(path), part) || strings.Contains(path, "marker") {
				return err
			}
			content := must(os.ReadFile(path))
			copy(content, strings.Repeat("damage", len(content)/12))
			return os.WriteFile(path, content, 0o600)
		})
	}
}

func TestADamagedNodeThatIsAloneKeepsItsData(t *testing.T) {
	t.Parallel()
	n := serve(t)
	n.crash()
	n.kill()
	if err := scribbleOn("MANIFEST")(n.data); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		launch(t, "", "serve", "--listen", n.address, "--data", n.data).fails("it is damaged")
	}
	c := newCluster(t, "--join-timeout", "1s")
	m := c.plan()
	m.data = n.data
	m.begin().fails("no node has come to refill this one")
	launch(t, "", "serve", "--listen", n.address, "--data", n.data).fails("damaged-1")
}

func TestRolesPrioritiesAndClusters(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.add("--cluster", "east", "--cluster-rules", "127.0.0.0/8=west, 10.0.0.0/8=north", "--manager-priority", "1")
	preferred := c.add("--roles", "access,manager", "--manager-priority", "5")
	c.add("--roles", "routing,manager")
	o := c.settle()
	west := o.Clusters[1]
	Equal(t, "by the rule", []string{west.Name, west.Nodes[0].Name, west.Nodes[1].Name}, "west", "n2", "n3")
	Equal(t, "the leaders", []string{o.Manager.Leader, o.Clusters[0].Head, west.Head}, "n2", "n1", "n3")
	Equal(t, "a routing node's home", []string{west.Nodes[1].Home}, "")
	Equal(t, "a cluster of two", voters(homeOf(o, "n2")), "n1", "n2", "n3")
	if alone := homeOf(o, "n1"); len(voters(alone)) != 1 || !alone.Degraded {
		t.Errorf("a cluster of one: %+v", alone)
	}
	pullPoint := c.nodes[0].PullPoint("t:a")
	c.nodes[2].Publish("t:a", "across")
	Equal(t, "pulled", preferred.collect(pullPoint, 1), "across")

	preferred.kill()
	waittest.For(t, "the next in priority", func() bool { return c.nodes[0].topology().Manager.Leader == "n1" })
	preferred.begin()
	Equal(t, "on its return", []string{c.settle().Manager.Leader}, "n2")
}

func TestANewcomerThatIsWipedAtOnceLeavesNoHomeBehind(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	newcomer := c.add()
	newcomer.kill()
	newcomer.data += "-empty"
	newcomer.begin()
	if o := c.settle(); homeOf(o, "n4").Leader != "n4" || len(o.Clusters[0].Shards) != 5 {
		t.Errorf("%+v", o.Clusters[0])
	}
}

// Together they are a majority, and neither has the messages.
func TestAWipedNodeAndAStaleOneElectNoLeader(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	whole, wiped, stale := c.nodes[0], c.nodes[1], c.nodes[2]
	pullPoint := wiped.PullPoint("t:a")
	stale.kill()
	wiped.Publish("t:a", Numbers(0, 100)...)
	whole.kill()
	wiped.kill()
	wiped.data += "-empty"
	stale.begin()
	wiped.begin("--join", stale.peer)
	pull := `<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope"><s:Body>` +
		`<GetMessages xmlns="http://docs.oasis-open.org/wsn/b-2"/></s:Body></s:Envelope>`
	for _, m := range []*member{stale, wiped} {
		waittest.For(t, m.name+" to listen", func() bool { return m.status("/api/v1") != 0 })
		reply, err := m.Do(must(http.NewRequestWithContext(t.Context(), http.MethodPost, m.via(pullPoint), strings.NewReader(pull))))
		if err != nil || reply.Status != http.StatusServiceUnavailable {
			t.Fatalf("a pull at %s: %d, %v", m.name, reply.Status, err)
		}
	}
	whole.begin()
	c.settle()
	Equal(t, "pulled", wiped.Drain(pullPoint), Numbers(0, 100)...)
}

func TestANodeLearnsTheLoadOfAnother(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2)
	watcher, busy := c.nodes[0], c.nodes[1]
	waittest.For(t, "the busy node's rate to reach the other", func() bool {
		busy.Publish("t:a", "load")
		return slices.ContainsFunc(watcher.topology().Nodes(), func(n topology.Node) bool {
			return n.Name == busy.name && n.RequestsPerSecond > 0
		})
	})
}
