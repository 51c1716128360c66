package manager

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn/topics/topicstest"
)

func TestMain(m *testing.M) { topicstest.Main(m) }

func TestPlacementKeepsItsRulesAndMovesNothingTwice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		roster, health := &Roster{Overlay: "o"}, Health{}
		policy := Policy{Backups: rapid.IntRange(0, 4).Draw(t, "backups"), Managers: 3}
		for turn := range 12 {
			n := &Node{Name: fmt.Sprint("n", turn), Cluster: rapid.SampledFrom([]string{"a", "a", "b"}).Draw(t, "cluster"), Access: true, Routing: true, Manager: true}
			action := "add"
			if turn > 0 {
				action = rapid.SampledFrom([]string{"add", "add", "lose", "revive", "drain", "remove"}).Draw(t, "action")
			}
			if action != "add" {
				n = rapid.SampledFrom(roster.Nodes).Draw(t, "node")
			}
			switch action {
			case "add":
				key := []byte(n.Name)
				if err := roster.Admit(&Application{Node: n, Key: key}, nil, nil); err != nil || roster.Node(peer.IDOf(key)) == nil {
					t.Fatal(err)
				}
			case "lose", "revive":
				health[n.Id] = Condition{Dead: action == "lose", Lost: action == "lose"}
			case "drain":
				_ = roster.Obey(&Order{Node: n.Name}, nil, nil)
			case "remove":
				_ = roster.Obey(&Order{Node: n.Name, Verb: Verb_VERB_REMOVE}, nil, nil) // or it is the last
			}
			roster.Place(policy, health)
			placed := proto.CloneOf(roster)
			if roster.Place(policy, health); !proto.Equal(placed, roster) {
				t.Fatalf("placing again has changed %v to %v", placed, roster)
			}
			for _, g := range roster.Groups {
				checkGroup(t, roster, g, policy, health)
			}
		}
	})
}

func checkGroup(t *rapid.T, roster *Roster, g *Group, policy Policy, health Health) {
	var nodes []string
	voters, inside := 0, 0
	for _, r := range g.Replicas {
		n := roster.Node(cluster.NodeOf(r.Id))
		if nodes = append(nodes, n.Id); r.Voter {
			if voters++; n.Cluster == g.Cluster || g.Kind == Kind_KIND_MANAGER {
				inside++
			}
		}
	}
	slices.Sort(nodes)
	if voters%2 == 0 || 2*inside < voters || len(slices.Compact(nodes)) != len(g.Replicas) {
		t.Fatalf("%v has no odd number of voters on different nodes, with a quorum inside", g)
	}
	healthy := filter(roster.Nodes, func(n *Node) bool { return n.Cluster == g.Cluster && !n.Leaving && !health[n.Id].Dead })
	if g.Kind == Kind_KIND_MANAGER || len(healthy) < 1+policy.Backups {
		return
	}
	elsewhere := slices.ContainsFunc(roster.Nodes, func(n *Node) bool { return n.Cluster != g.Cluster && !n.Leaving && !health[n.Id].Dead })
	outside := filter(g.Replicas, func(r *Replica) bool { return roster.Outside(g, r.Id) })
	if elsewhere && (len(outside) != 1 || health[cluster.NodeOf(outside[0].Id)].Lost) {
		t.Fatalf("%v lacks its one outside backup", g)
	}
	nodes = filter(nodes, func(id string) bool { return roster.Node(id).Cluster == g.Cluster })
	if len(nodes) != 1+policy.Backups || slices.ContainsFunc(nodes, func(id string) bool { return !slices.Contains(healthy, roster.Node(id)) }) {
		t.Fatalf("%v could be on %v", g, healthy)
	}
	if g.Kind == Kind_KIND_HOME && !health[g.Owner].Dead && g.On(g.Owner) == nil {
		t.Fatalf("%v is not on its owner", g)
	}
}

func TestSpreadLeavesNoClusterAMajorityAndIsolatedNoReplicaAcross(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		roster, health := &Roster{Overlay: "o"}, Health{}
		policy := Policy{Backups: rapid.IntRange(0, 6).Draw(t, "backups"), Managers: 3, Placements: map[string]Placement{AnyCluster: Spread, "edge": Isolated}}
		clusters := append([]string{"a", "b", "c", "edge"}, rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a", "b", "d", "edge"}), 0, 8).Draw(t, "more")...)
		for i, name := range clusters {
			n := &Node{Name: fmt.Sprint("n", i), Cluster: name, Access: true, Routing: true, Manager: true}
			if err := roster.Admit(&Application{Node: n, Key: []byte(n.Name)}, nil, nil); err != nil {
				t.Fatal(err)
			}
			roster.Place(policy, health)
		}
		for range 4 {
			n := rapid.SampledFrom(roster.Nodes).Draw(t, "node")
			if n.Draining = rapid.Bool().Draw(t, "drained"); !n.Draining {
				health[n.Id] = Condition{Dead: true, Lost: true}
			}
			roster.Place(policy, health)
			for _, g := range roster.Groups[1:] {
				votes := map[string]int{}
				for _, r := range g.Replicas {
					at := roster.Node(cluster.NodeOf(r.Id)).Cluster
					if r.Voter {
						votes[at]++
					}
					if (at == "edge") != (g.Cluster == "edge") || at != "edge" && 2*votes[at] > len(g.voters()) {
						t.Fatalf("%v has too much in %s", g, at)
					}
				}
			}
		}
	})
}

func TestOnlyANodeWithTheOneHomeCanChooseItsRoutingAgain(t *testing.T) {
	roster := &Roster{Overlay: "o"}
	admit := func(name, routing string) error {
		defer roster.Place(Policy{Managers: 1}, nil)
		return roster.Admit(&Application{Node: &Node{Name: name, Access: true, Manager: true}, Key: []byte(name), Routing: routing}, nil, nil)
	}
	if err := errors.Join(admit("a", ""), admit("a", Star), admit("b", "")); err != nil || roster.Routing(DefaultCluster) != Star {
		t.Fatalf("%v: %v", roster, err)
	}
	roster.lockOut(roster.Named("b"))
	if admit("a", Mesh) == nil {
		t.Error("two homes have changed their way, and keep the links of the old")
	}
}
