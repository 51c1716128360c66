package faults

import (
	"math/rand/v2"
	"slices"

	"github.com/belfry-mq/belfry/broker/topology"
)

// scene is one fault's part in a run. Its dice are its own, so that it chooses the
// same victims however it is interleaved with the others.
type scene struct {
	*run
	dice *rand.Rand
	// down has the clusters whose clients the fault may stop. Others must be served in spite of it.
	down []string
}

func (s *scene) node() *member { return pick(s.dice, s.all()) }

func (s *scene) cluster() []*member { return s.clusterOf(s.node()) }

// head and leader go by the topology before the run.
func (s *scene) head() *member { return s.named(pick(s.dice, s.before.Clusters).Head) }

func (s *scene) leader() *member {
	shards := append([]topology.Shard{s.before.Manager}, pick(s.dice, s.before.Clusters).Shards...)
	return s.named(pick(s.dice, shards).Leader)
}

// named returns any node in place of one that has been removed.
func (s *scene) named(name string) *member {
	all := s.all()
	return all[max(0, slices.IndexFunc(all, func(m *member) bool { return m.Name == name }))]
}

// disabled notes that the clusters of these nodes may be out of service.
func (s *scene) disabled(victims []*member) []*member {
	for _, m := range victims {
		s.down = append(s.down, m.Cluster)
	}
	return victims
}

func (s *scene) each(victims []*member, strike func(*member) (undo, error)) heal {
	undo, err := atOnce(victims, strike)
	s.check(err)
	return func() { s.check(undo()) }
}

func (s *scene) afflict(a affliction, victims ...*member) heal {
	return s.each(victims, func(m *member) (undo, error) { return m.afflict(a) })
}
