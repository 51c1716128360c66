package manager

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/peer"
)

// Holdings has, for each group, what those of its replicas have whose nodes answer.
type Holdings map[string][]*cluster.Holding

// Furthest returns the replica of a group that has most, or nil if none has anything.
func (h Holdings) Furthest(g *Group) *cluster.Holding {
	filled := filter(h[g.Name], func(h *cluster.Holding) bool { return h.Index > 0 && slices.Contains(g.Hosted(), h.Id) })
	if len(filled) == 0 {
		return nil
	}
	return slices.MaxFunc(filled, func(a, b *cluster.Holding) int {
		return cmp.Or(cmp.Compare(a.Term, b.Term), cmp.Compare(a.Index, b.Index), cmp.Compare(a.Id, b.Id))
	})
}

const maxLostAddresses = 32

// Lose locks a cluster's nodes out. Each shard that needed them goes on as a new
// incarnation of its furthest backup. Statuses has those of the groups that have a leader.
func (x *Roster) Lose(loss *Loss, health Health, statuses map[string]*cluster.Status, holdings Holdings) error {
	lost := x.NodesOf(loss.Cluster)
	if n := find(lost, func(n *Node) bool { return health[n.Id].Answering }); n != nil {
		return peer.Refusef("the cluster %s cannot be declared lost while %s answers: stop its nodes first, or remove those that are gone", loss.Cluster, n.Name)
	}
	for _, n := range lost {
		if x.lockOut(n); !n.OutboundOnly {
			x.LostAddresses = append(x.LostAddresses[max(len(x.LostAddresses)+1-maxLostAddresses, 0):], n.Address)
		}
	}
	survives := func(replica string) bool { return x.Node(cluster.NodeOf(replica)) != nil }
	for _, g := range slices.Clone(x.Groups[1:]) {
		if !slices.ContainsFunc(lost, func(n *Node) bool { return g.Uses(n.Id) }) && g.Site() != loss.Cluster {
			continue
		}
		heir, voters := holdings.Furthest(g), g.voters()
		if heir != nil {
			voters = heir.Voters
		}
		switch survivors := filter(voters, survives); {
		case statuses[g.Name] != nil:
			x.shelter(g, loss.Cluster, statuses[g.Name].Leader)
		case 2*len(survivors) > len(voters): // they will elect one
			x.shelter(g, loss.Cluster, survivors[0])
		case heir != nil:
			x.shelter(g, loss.Cluster, heir.Id)
			g.reincarnate(heir.Id)
		case loss.Force:
			x.Groups = filter(x.Groups, func(other *Group) bool { return other != g })
		default:
			return peer.Refusef("no backup of the %s answers: start one if it has one, or else add --force to give up all that it holds", g.Describe())
		}
	}
	return nil
}

func (x *Group) voters() (ids []string) {
	for _, r := range x.Replicas {
		if r.Voter {
			ids = append(ids, r.Id)
		}
	}
	return ids
}

// shelter has a shard of a lost cluster live in that of one of its replicas.
func (x *Roster) shelter(g *Group, lost, replica string) {
	if g.Site() == lost {
		g.Refuge = x.Node(cluster.NodeOf(replica)).GetCluster()
	}
}

func (x *Group) reincarnate(from string) {
	x.Incarnation++
	x.Founder = cluster.Heir(from, x.Incarnation)
	x.Replicas, x.Departing = []*Replica{{Id: x.Founder, Voter: true}}, nil
}

// Recovered returns the state in which the manager goes on from one replica.
func (x *State) Recovered(from string) *State {
	state := x.leap()
	state.Roster.Manager().reincarnate(from)
	return state
}

// leap returns a copy whose numbers are ahead of whatever may have been decided since that nobody heard of.
func (x *State) leap() *State {
	const revisions, names = 1 << 32, 1000
	state := proto.CloneOf(x)
	state.Revision, state.Version = x.Revision+revisions, x.Version+revisions
	state.Roster.LastGroup, state.Roster.LastReplica = x.Roster.LastGroup+names, x.Roster.LastReplica+names
	return state
}
