package faults

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/broker/topology"
)

// addNode is healed by removing any node of that cluster, so that the overlay keeps its size.
func (s *scene) addNode() heal {
	cluster := s.node().Cluster
	added := s.join(cluster)
	if added == nil {
		return func() {}
	}
	return func() {
		s.check(until(s.ctx, added.Name+" has not joined", func() error { return s.expectMember(added, true) }))
		s.remove(pick(s.dice, s.clusterOf(added)))
	}
}

// removeNode removes one that runs, or one that has died for good. It is healed by adding another.
func (s *scene) removeNode() heal {
	victim := s.node()
	if s.dice.IntN(2) == 0 {
		s.kill(victim)
	}
	s.remove(victim)
	return func() { s.join(victim.Cluster) }
}

func (s *scene) join(cluster string) *member {
	m, err := s.add(cluster)
	s.notef("add %v to %s", m, cluster)
	s.check(err)
	return m
}

func (s *scene) remove(victim *member) {
	s.notef("remove %v", victim)
	victim.doom()
	s.check(until(s.ctx, victim.Name+" has not been removed", func() error {
		err := s.expectMember(victim, false)
		if err != nil {
			err = errors.Join(err, rest.Call(s.ctx, http.MethodDelete, s.witness(victim).URL+"/api/v1/nodes/"+victim.Name, nil, new(any)))
		}
		return err
	}))
	s.forget(victim)
}

// witness returns any other node that was there before the run.
func (s *scene) witness(subject *member) *member {
	return pick(s.dice, slices.DeleteFunc(s.all(), func(m *member) bool { return m == subject || !listed(s.before, m) }))
}

func (s *scene) expectMember(m *member, want bool) error {
	o, err := topology.Fetch(s.ctx, s.witness(m).URL)
	if err == nil && listed(o, m) != want {
		err = errors.New("the topology says otherwise")
	}
	return err
}

func listed(o topology.Overlay, m *member) bool {
	return slices.ContainsFunc(o.Nodes(), func(n topology.Node) bool { return n.Name == m.Name })
}

func (s *scene) wipeNode() heal { return s.wipe(s.node()) }

func (s *scene) wipe(victim *member) heal {
	restart := s.kill(victim)
	s.notef("wipe %v", victim)
	s.check(os.RemoveAll(victim.Data))
	return restart
}

// damageFile overwrites some bytes of a table, a write-ahead log or a manifest.
func (s *scene) damageFile() heal {
	victim := s.node()
	restart := s.kill(victim)
	var files []string
	for _, pattern := range []string{"*.sst", "*.log", "MANIFEST-*"} {
		matches, _ := filepath.Glob(filepath.Join(victim.Data, "db", pattern)) // the patterns are sound
		files = append(files, matches...)
	}
	path := pick(s.dice, files)
	data, err := os.ReadFile(path)
	at := s.dice.IntN(len(data) + 1)
	for i := at; i < min(len(data), at+16); i++ {
		data[i] ^= 0xff
	}
	s.notef("damage %s at byte %d of %d", path, at, len(data))
	s.check(errors.Join(err, os.WriteFile(path, data, 0o600)))
	// Damage that nothing has read yet would add to that of a later run.
	s.afterwards(func() { s.wipe(victim)() })
	return restart
}
