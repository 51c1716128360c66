//go:build keep

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// kindsOfKeys has how the keys of a replica's state begin.
var kindsOfKeys = strings.Fields(`d s t S T ms mb mc mi mk mt mu priorities/
	rhome rsubscription/ rpullpoint/ rregistration/ rlease/ routbox/ rquota/ rstates/ rtold/ rupstream/ rrow/ raccount/ rnotice/ ralarm/ rrestored/
	rsequence/ rheld/ rservice/ rwsdl/ rinstance/ rsending/ rsource/ rsource-topics/ rprocess/ rsla/ rdoor/ rwhereabouts/
	ragent/.*/state/ ragent/.*/key/ ragent/.*/calling/ ragent/.*/count ragent/.*/standing`)

// TestKeepAFolder writes what TestStoredDataOpensWhole reads. The folder is that of the first node of three,
// each in a cluster of its own. It has taken over from one, and the other has died.
func TestKeepAFolder(t *testing.T) {
	dir := filepath.Join(keptFolders, fmt.Sprint(store.Format))
	if err := os.Mkdir(dir, 0o755); err != nil { // a released one is never replaced
		t.Fatal(err)
	}
	c := newCluster(t, "--certificate-lifetime", "36500d")
	first := c.add("--cluster", "east", "--aggregate", "all={urn:t}a|{urn:t}b", "--priorities", rulesFile(t, byInitial), "--mailbox-quota", "77MiB")
	k := &kept{Answers: map[string]any{}}
	k.takeOver(first, c.add("--cluster", "north"))
	first.run("", "setting", "set", "placement", "isolated").succeeds()
	second := c.add("--cluster", "west")
	c.settle()
	first.plainly(http.StatusOK, "", http.MethodPost, "/accounts", `{"name": "admin", "role": "admin", "add_token": "`+adminToken+`"}`)
	second.await(http.StatusUnauthorized, "/api/v1/nodes")

	n := first.asAdmin()
	k.fillFromAfar(n, second.asAdmin())
	second.kill()
	k.fillMailboxes(t, n)
	first.kill() // so that the folder has tables too
	first.begin()
	first.await(http.StatusOK, "/readyz")
	k.fillFeatures(n)
	for range 4 { // for a convoy
		n.Publish("t:many", "n "+time.Now().String())
	}
	k.URL, k.At = n.URL, time.Now()
	for _, path := range k.paths(n) {
		k.Answers[path] = api[any](n, path)
	}
	killWhileStaging(first, n)
	if err := os.CopyFS(filepath.Join(dir, "data"), os.DirFS(n.data)); err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(dir, "answers.json"), string(must(json.MarshalIndent(k, "", " "))))
	write(t, filepath.Join(dir, "backup.belfry"), string(must(os.ReadFile(k.backup))))
	keys := keysIn(filepath.Join(n.data, "db"))
	for _, kind := range kindsOfKeys {
		if !slices.ContainsFunc(keys, regexp.MustCompile("(?s)^"+kind).MatchString) {
			t.Errorf("the folder has no key like %q", kind)
		}
	}
}

// takeOver leaves heir with the home of lost, and with a PullPoint that it has only by a salvage.
func (k *kept) takeOver(heir, lost *member) {
	heir.cluster.settle()
	heir.kill()
	k.Salvaged = lost.PullPoint("t:late")
	lost.Publish("t:late", "n salvaged")
	lost.kill()
	heir.begin()
	heir.await(http.StatusOK, "/readyz")
	heir.run("", "cluster", "lose", "north").succeeds()
	heir.cluster.settle()
	heir.run("", "cluster", "salvage", lost.data).succeeds()
	k.Salvaged = heir.via(k.Salvaged)
}

// killWhileStaging kills a node once the first parts of a large message are on its disk.
func killWhileStaging(m *member, n *node) {
	size := func() (sum int64) {
		for _, name := range must(filepath.Glob(filepath.Join(m.data, "db", "*"))) {
			if info, err := os.Stat(name); err == nil {
				sum += info.Size()
			}
		}
		return sum
	}
	before := size()
	n.administer(strings.Repeat(keptLarge, 10), "pub", "large")
	for giveUp := time.Now().Add(time.Minute); size() < before+1<<20 && time.Now().Before(giveUp); {
		runtime.Gosched() // since all of it is stored within one pause of waittest
	}
	m.kill()
}

func (k *kept) fillFromAfar(n, far *node) {
	far.PullPoint("t:far")
	far.advertise("distant", openVendor(n.T, "b").url())
	p := openPartners(n.T)
	moved := n.deploy(processOf("moved", told+calls("a", "$in")+askedMore, p.settings("a")))
	n.Accepted(moved, "<t:tell>1</t:tell>")
	n.awaitInstance("moved", "receive more")
	n.administer("", "process", "move", "moved", "coordinator", "n3").succeeds()
	n.Accepted(moved, "<t:tell>2</t:tell>")
	p.await(2)
	n.administer("", "process", "move", "moved", "coordinator", "n1").succeeds()
	n.administer("", "process", "move", "moved", "a", "n3").succeeds()
	n.deploy(withSLA(processOf("timed", asked+replies("ask", "$in"), ""), "goal: response time under 1 minute"))
	stop := n.keepAsking("timed", 100*time.Millisecond)
	waittest.For(n.T, "the goal to be met", func() bool { return n.slaOf("timed").State == workflow.Met })
	stop()
	n.Accepted(n.deploy(processOf("calling", told+calls("b", "concat('hold', $in)"), p.settings("b"))), "<t:tell>1</t:tell>")
	p.await(3)
	n.Accepted(n.deploy(processOf("waiting", waitsForEver+replies("more", "concat('since ', $in)"), "")), "<t:tell>7</t:tell>")
	n.awaitInstance("waiting", "receive more")

	k.Billing = n.createPullPoint(Element("belfry:Name", "billing"))
	n.Subscribe(k.Billing, "t:a")
	far.Publish("t:a", "n rejected")
	waittest.For(n.T, "a message from afar", func() bool { return n.describe(k.Billing).Backlog == 1 })
	rejected := n.Pull(k.Billing, lease("r", "PT1H"))[0]
	n.Pull(k.Billing, AtMost(0), `<belfry:Reject receipt="`+rejected.Receipt+`">no good</belfry:Reject>`)

	n.plainly(http.StatusOK, "", http.MethodPut, "/topic-policies", archiveAll+"  - {topics: newest, delivery: latest}\n")
	n.plainly(http.StatusOK, "", http.MethodPost, "/topic-namespaces", `<TopicNamespace xmlns="http://docs.oasis-open.org/wsn/t-1" targetNamespace="urn:n"><Topic name="declared"/></TopicNamespace>`)
	n.addAccount("shop", `"publish": ["{urn:t}a"], "subscribe": ["{urn:t}a"], "mailbox_quota_bytes": 5000000`).PullPoint("t:a")
	n.Publish("t:a", "n leased")
	n.Pull(k.Billing, lease("r", "PT1H"))
	n.Publish("t:a", "low", "critical")
	n.With(keptKey).Publish("t:a", "n keyed")
	n.With(keptSession).Publish("t:a", "n numbered")
	k.Sequence = n.newSequence(soap.Anonymous)
	n.With(inSequence(k.Sequence, 2)).Post(n.Broker(), Notify("t:a", "n second"))

	k.Ended = n.PullPoint("t:ended")
	n.Publish("t:ended", "n billed")
	n.plainly(http.StatusOK, "", http.MethodDelete, apiPath(k.Ended), "")

	k.backup = filepath.Join(n.T.TempDir(), "backup")
	n.administer("", "backup", k.backup).succeeds()
}

func (k *kept) fillMailboxes(t *testing.T, n *node) {
	n.Publish("t:far", "n for the dead site")
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(down.Close)
	n.Subscribe(down.URL, "t:b", Policy("<belfry:CloudEvents/>"))
	for range 8 {
		paused := n.Subscribe(down.URL, "t:many")
		Ask[*soap.PauseSubscriptionResponse](n.Client, paused, "<wsnt:PauseSubscription/>")
	}
	n.Publish("t:many", "n first")
	n.Subscribe(down.URL, "t:b", Until("P1D"), Policy("<belfry:ReorderWindow>PT1S</belfry:ReorderWindow>"))
	k.Large = n.PullPoint("large")
	n.Publish("large", keptLarge)

	brief := n.createPullPoint("<belfry:MessageLifetime>PT1S</belfry:MessageLifetime>")
	n.Subscribe(brief, "t:b")
	d := newDestination(t)
	n.Subscribe(d.URL, "t:b", Policy("<belfry:Reliable/>"))
	n.Publish("t:b", "n taken")
	d.expect("n taken")
	waittest.For(n.T, "a message to expire", func() bool { return n.describe(brief).Expired == 1 })
	n.Publish("t:b", "n with the news of that")
	n.Pull(brief, AtMost(0), acknowledge(n.Pull(brief, lease("r", "PT1H"))[0]))
	n.Select(n.Broker(), register("urn:me", "t:a"), registrationAddress)
	demanded := n.Select(n.Broker(), onDemand(newProducer(t, time.Hour, "").url, "t:b"), registrationAddress)[0]
	n.awaitUpstreams(demanded, "subscribed")
}

func (k *kept) fillFeatures(n *node) {
	n.addCamera("gate", 0).Set("motion", "true")
	waittest.For(n.T, "the camera's event", func() bool { return strings.Contains(fmt.Sprint(api[any](n, "/sources/gate/properties")), "motion") })
	n.view("gate")

	s := openVendor(n.T, "a")
	n.advertise("shop", s.url(), `"attributes": {"price": 1}, "terms": {"idempotent": ["get"]}`)
	hold, _ := holding(n.T)
	s.behave(hold)
	n.Accepted(n.service("shop"), "<t:Log>under way</t:Log>")
	n.Accepted(n.service("shop"), "<t:Log>waiting</t:Log>")
	s.await(1)
	waittest.For(n.T, "the other site to be missed", func() bool {
		return n.metric(`cluster_reachable{cluster="west"}`) == 0 && n.metric("consumers_failing") == 2
	})
}

// paths returns those of the admin API that show what is stored.
func (k *kept) paths(n *node) []string {
	name, _, _ := strings.Cut(path.Base(k.Billing), ".")
	home := "?home=" + name
	paths := strings.Fields(`/settings /aggregates /priorities /topic-namespaces /topic-policies /accounts /sources/gate /sources/gate/properties
		/services/shop /processes/waiting/instances /processes/calling/instances /processes/timed/sla /links
		/registrations` + home + " /archive" + home)
	for _, kind := range []string{"/subscriptions", "/pullpoints"} {
		for _, r := range api[page[resource]](n, kind+home).Items {
			if r.Name != "calls:shop" { // whose first becomes a dead letter
				paths = append(paths, kind+"/"+r.ID)
			}
			if r.Name != "calls:shop" && r.Backlog > 0 && r.ID != path.Base(k.Large) {
				paths = append(paths, kind+"/"+r.ID+"/messages")
			}
		}
	}
	return append(paths, apiPath(k.Billing)+"/dead-letters")
}

// keysIn returns those of all replicas' states, by the layout in store/keys.go.
func keysIn(dir string) (keys []string) {
	db := must(pebble.Open(dir, &pebble.Options{ReadOnly: true}))
	defer db.Close()
	all, inState := must(db.NewIter(nil)), len("g12345678s")
	defer all.Close()
	for all.First(); all.Valid(); all.Next() {
		if _, key, _ := strings.Cut(string(all.Key()), "\x00"); len(key) > inState && key[0] == 'g' && key[inState-1] == 's' {
			keys = append(keys, key[inState:])
		}
	}
	return keys
}
