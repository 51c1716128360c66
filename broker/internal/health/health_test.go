package health

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/belfry-mq/belfry/broker/internal/losses"
	"github.com/belfry-mq/belfry/broker/topology"
)

func TestACrowdOfAlarmsMakesFewEvents(t *testing.T) {
	a := &alarms{kind: "consumer", raise: "failing", clear: "back", raised: map[string]*Alarm{}, rations: map[string]*ration{}}
	a.describe = func(id string) Facts { return Facts{"id": id} }
	signs, now, events, subjects := map[string]sign{}, time.Unix(1e9, 0), 0, map[string]int{}
	look := func() {
		told, changes := a.step(now, signs)
		a.apply(changes)
		now, events = now.Add(tick), events+len(told)
		for _, e := range told {
			others, _ := strconv.Atoi(e.Facts["others"])
			subjects[e.Topic] += max(others, 1)
		}
	}
	signs["blip"] = sign{bad, 4 * time.Second}
	look()
	delete(signs, "blip")
	for i := range 10_000 {
		if signs[strconv.Itoa(i)] = (sign{bad, 4 * time.Second}); i%1000 == 0 {
			look()
		}
	}
	for _, s := range []state{bad, unsure, bad, good} {
		for id := range signs {
			signs[id] = sign{s, 4 * time.Second}
		}
		for range 16 {
			look()
		}
	}
	if got := fmt.Sprint(subjects); got != "map[consumer/back:10000 consumer/failing:10000]" || events > 50 || len(a.raised) > 0 {
		t.Errorf("%d events for %s, and %d alarms left", events, got, len(a.raised))
	}
}

func TestLossesOfEventsDieDown(t *testing.T) {
	for _, subscribers := range []int{1, 2, 15, 500} {
		b, now, events, passed := newLossBook(), time.Unix(1e9, 0), 1, int64(0)
		flowOf := func(losses.Loser) (int64, bool) { return passed, true }
		lose := func(count int) int { // at every subscriber
			lost := map[losses.Loser]losses.Loss{}
			for i := range subscribers {
				lost[losses.Loser{Name: strconv.Itoa(i)}] = losses.Loss{Expired: int64(count)}
			}
			now = now.Add(round)
			b.enter(now, lost)
			return len(b.due(now, flowOf))
		}
		for range 5 {
			if events = lose(events); events > namedPerRound+1 {
				t.Errorf("%d events in a round", events)
			}
		}
		if events > 0 {
			t.Errorf("%d subscribers still lose news of their losses", subscribers)
		}
		if lose(1000) == 0 {
			t.Errorf("the real losses of %d subscribers are not told", subscribers)
		}
		if passed++; lose(1) == 0 {
			t.Errorf("%d subscribers are still hushed after a delivery", subscribers)
		}
	}
}

func FuzzPayload(f *testing.F) {
	f.Add(`"/><b x='&amp;'>]]>`)
	f.Add("a\x00\xff\r\n\uFFFE")
	f.Fuzz(func(t *testing.T, text string) {
		var read struct {
			XMLName xml.Name `xml:"urn:belfry:1 NodeLost"`
			Node    string   `xml:"node,attr"`
		}
		payload := NewEvent("node/lost", Facts{"node": text}).payload()
		err, plain := xml.Unmarshal(payload, &read), !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
		if err != nil || plain && read.Node != clip(text) {
			t.Errorf("%s reads as %q, %v", payload, read.Node, err)
		}
	})
}

func TestDiagnose(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(o *topology.Overlay, east *topology.Cluster)
		kinds []string
	}{
		"well":              {func(*topology.Overlay, *topology.Cluster) {}, nil},
		"a node is down":    {func(_ *topology.Overlay, c *topology.Cluster) { c.Nodes[1].Alive = false }, []string{nodeDown, degraded}},
		"a node is drained": {func(_ *topology.Overlay, c *topology.Cluster) { c.Nodes[1].Draining = true }, []string{nodeDrained}},
		"too few voters":    {func(_ *topology.Overlay, c *topology.Cluster) { c.Shards[0].Degraded = true }, []string{degraded}},
		"a backup lags":     {func(_ *topology.Overlay, c *topology.Cluster) { c.Shards[0].Replicas[0].LagSeconds = 100 }, []string{degraded}},
		"no report":         {func(_ *topology.Overlay, c *topology.Cluster) { c.Shards[0].Name = "other" }, []string{unreported}},
		"a link is down":    {func(_ *topology.Overlay, c *topology.Cluster) { c.Paths[0].State = "down" }, []string{linkDown}},
		"no path":           {func(_ *topology.Overlay, c *topology.Cluster) { c.Paths[0].Reachable = false }, []string{clusterDown}},
		"a cluster is down": {func(o *topology.Overlay, c *topology.Cluster) {
			o.Clusters[1].Nodes[0].Alive, c.Paths[0].Reachable = false, false
		}, []string{clusterDown}},
		"the worst is first": {func(o *topology.Overlay, c *topology.Cluster) {
			o.Warnings, o.Manager.Leader, c.Shards[0].Leader = []string{"hm"}, "", ""
		}, []string{shardDown, managerDown, topologyWarning}},
	} {
		east := &topology.Cluster{
			Name: "east", Nodes: []topology.Node{{Name: "e1", Alive: true}, {Name: "e2", Alive: true}}, Paths: []topology.Path{{To: "west", Reachable: true}},
			Shards: []topology.Shard{{Name: "home", Leader: "e1", Replicas: []topology.Replica{{Node: "e2"}}}},
		}
		o := topology.Overlay{Manager: topology.Shard{Leader: "e1"}, Clusters: []*topology.Cluster{east, {Name: "west", Nodes: []topology.Node{{Name: "w1", Alive: true}}}}}
		c.spoil(&o, east)
		// A former leader may not know yet that it is one.
		s := Diagnose(o, []*Report{nil, {Shards: []*Checkup{{Shard: "home", Term: 2, Backlog: 5}}}, {Shards: []*Checkup{{Shard: "home", Term: 1, Backlog: 9}}}})
		var kinds []string
		for _, p := range s.Problems {
			if kinds = append(kinds, p.Kind); p.Advice == "" {
				t.Errorf("%s: no advice for %s", name, p.What)
			}
		}
		if !slices.Equal(kinds, c.kinds) || s.OK != (kinds == nil) || s.Counts.Backlog != 5 {
			t.Errorf("%s: %+v", name, s)
		}
	}
}
