package manager

import (
	"fmt"
	"slices"
	"testing"

	"github.com/belfry-mq/belfry/cluster/peer"
)

func TestARestoredNodeCanStartInAnyClusterAndOthersTakeTheirHomesBack(t *testing.T) {
	policy := Policy{Backups: 2, Managers: 3}
	admit := func(r *Roster, name, cluster, routing string) {
		n := &Node{Name: name, Cluster: cluster, Access: true, Routing: true, Manager: true}
		if err := r.Admit(&Application{Node: n, Key: []byte(name), Routing: routing}, nil, nil); err != nil {
			t.Fatal(err)
		}
		r.Place(policy, nil)
	}
	old := &Roster{Overlay: "o"}
	admit(old, "1", "a", Star)
	admit(old, "2", "a", "")
	admit(old, "3", "b", "")
	// Each has the clusters of the five shards, with their refuges and owners, after the start and after a node of b has joined.
	for cluster, want := range map[string][]string{
		"":  {"[a//x a// a//x b/a/x b/a/] [a]", "[a//x a// a//x b//y b//] [a]"},
		"b": {"[a/b/x a/b/ a/b/x b//x b//] [a]", ""},
		"c": {"[c//x c// c//x b/c/x b/c/] [c]", "[c//x c// c//x b//y b//] [c]"},
	} {
		r := (&State{Roster: old}).Restored(peer.IDOf([]byte("x")), policy).Roster
		places := func() string {
			var all []string
			for _, g := range r.Groups[1:6] {
				all = append(all, g.Cluster+"/"+g.Refuge+"/"+r.Node(g.Owner).GetName())
			}
			return fmt.Sprint(all, r.Stars)
		}
		admit(r, "x", cluster, "")
		if got := places(); got != want[0] || len(r.Groups) != 6 || slices.ContainsFunc(r.Groups, func(g *Group) bool { return g.Incarnation != 1 }) {
			t.Errorf("started in %q: %s in %v", cluster, got, r)
		}
		if admit(r, "y", "b", ""); want[1] != "" && places() != want[1] || r.HomeOf(peer.IDOf([]byte("y"))) == nil {
			t.Errorf("started in %q, and joined: %s", cluster, places())
		}
	}
}
