package cluster

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/belfry-mq/belfry/wsn/topics/topicstest"
)

func TestMain(m *testing.M) { topicstest.Main(m) }

// The model takes steps until there is none. A replica catches up unless it is dead.
func TestAGroupReachesItsPlanAndNeverLosesItsQuorum(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ids := []string{"a", "b", "c", "d", "e", "f"}
		dead := rapid.SliceOfN(rapid.SampledFrom(ids[1:]), 0, 2).Draw(t, "dead")
		alive := func(id string) bool { return !slices.Contains(dead, id) }
		status := &Status{Leader: "a"}
		for _, id := range ids[:rapid.SampledFrom([]int{1, 3, 5}).Draw(t, "voters")] {
			status.Replicas = append(status.Replicas, &Standing{Id: id, Voter: true, CaughtUp: alive(id)})
		}
		if !status.quorumWithout(nil) {
			t.Skip("it could have no leader")
		}
		var plan []Member
		size, reachable := rapid.IntRange(1, 5).Draw(t, "size"), true
		for i, id := range rapid.Permutation(ids).Draw(t, "order")[:size] {
			plan = append(plan, Member{ID: id, Voter: i < size-1+size%2})
			reachable = reachable && alive(id)
		}
		for range 30 {
			if heirs := status.heirs(plan, false); len(heirs) > 0 {
				status.Leader = heirs[0].ID
			}
			switch s := status.next(plan); s.kind {
			case add:
				status.Replicas = append(status.Replicas, &Standing{Id: s.id, CaughtUp: alive(s.id)})
			case promote, demote:
				status.Of(s.id).Voter = s.kind == promote
			case remove:
				status.Replicas = slices.DeleteFunc(status.Replicas, func(r *Standing) bool { return r.Id == s.id })
			}
			margin := 0
			for _, r := range status.Replicas {
				margin += map[[2]bool]int{{true, true}: 1, {true, false}: -1}[[2]bool{r.Voter, alive(r.Id)}]
			}
			if margin <= 0 || !status.Of(status.Leader).GetVoter() {
				t.Fatalf("no quorum is left in %v, on the way to %v", status, plan)
			}
		}
		if status.Settled(plan) != reachable {
			t.Fatalf("it has come to %v, on the way to %v", status, plan)
		}
	})
}
