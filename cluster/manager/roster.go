package manager

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/belfry-mq/belfry/cluster"
)

func find[T any](list []*T, is func(*T) bool) *T {
	if i := slices.IndexFunc(list, is); i >= 0 {
		return list[i]
	}
	return nil
}

func filter[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(t T) bool { return !keep(t) })
}

// Node returns the node that has an id, or nil.
func (x *Roster) Node(id string) *Node {
	return find(x.GetNodes(), func(n *Node) bool { return n.Id == id })
}

// Named returns the node that has an id or a name, or nil. A name that a
// wiped node has taken over means the newcomer.
func (x *Roster) Named(name string) *Node {
	for _, n := range slices.Backward(x.Nodes) {
		if n.Name == name || n.Id == name {
			return n
		}
	}
	return nil
}

// Group returns the group of that name, or nil.
func (x *Roster) Group(name string) *Group {
	return find(x.GetGroups(), func(g *Group) bool { return g.Name == name })
}

// Manager returns the manager's own group.
func (x *Roster) Manager() *Group { return x.Groups[0] }

// Homes returns the homes, the oldest first.
func (x *Roster) Homes() []*Group {
	return filter(x.GetGroups(), func(g *Group) bool { return g.Kind == Kind_KIND_HOME })
}

// HomeOf returns the home of a node's own clients, or nil.
func (x *Roster) HomeOf(node string) *Group {
	return find(x.Groups, func(g *Group) bool { return g.Owner == node && !g.Inherited })
}

// HomeAt returns the name of the home of the node that has a name, or "".
func (x *Roster) HomeAt(node string) string {
	if n := x.Named(node); n != nil {
		return x.HomeOf(n.Id).GetName()
	}
	return ""
}

// Gateway returns that of a cluster, or nil.
func (x *Roster) Gateway(cluster string) *Group {
	return find(x.Groups, func(g *Group) bool { return g.Kind == Kind_KIND_GATEWAY && g.Cluster == cluster })
}

// OverlayOf returns the overlay that a group belongs to, going by its name.
func OverlayOf(group string) string {
	overlay, _, _ := strings.Cut(group, "-")
	return overlay
}

// Gone reports whether a name is that of no group, and never will be: not just
// of one that is younger than this roster.
func (x *Roster) Gone(group string) bool {
	text, ours := strings.CutPrefix(group, x.Overlay+"-")
	number, err := strconv.ParseUint(text, 10, 64)
	return !ours || err != nil || number <= x.LastGroup && x.Group(group) == nil
}

// Hosted returns the ids of the replicas that are to run: those of the plan, and those departing.
func (x *Group) Hosted() []string {
	ids := make([]string, 0, len(x.Replicas)+len(x.Departing))
	for _, r := range x.Replicas {
		ids = append(ids, r.Id)
	}
	return append(ids, x.Departing...)
}

// On returns the group's place on a node, or nil.
func (x *Group) On(node string) *Replica {
	return find(x.Replicas, func(r *Replica) bool { return cluster.NodeOf(r.Id) == node })
}

// Uses reports whether a node has to run a replica of the group.
func (x *Group) Uses(node string) bool {
	return slices.ContainsFunc(x.Hosted(), func(id string) bool { return cluster.NodeOf(id) == node })
}

// Plan returns a group's members, ranked by how much each should lead.
func (x *Roster) Plan(g *Group) (plan []cluster.Member) {
	for _, r := range g.GetReplicas() {
		plan = append(plan, cluster.Member{ID: r.Id, Voter: r.Voter, Rank: g.rank(x.Node(cluster.NodeOf(r.Id)))})
	}
	return plan
}

// MaxPriority is the highest that a manager can be given.
const MaxPriority = 1_000_000

func (x *Group) rank(n *Node) int {
	if n == nil || n.Draining || n.Leaving {
		return -2
	}
	return x.fitness(n)
}

// Site returns the cluster in which a shard lives: its own, unless that is lost.
func (x *Group) Site() string { return cmp.Or(x.Refuge, x.Cluster) }

// Outside reports whether a replica is in another cluster than its shard.
func (x *Roster) Outside(g *Group, replica string) bool {
	n := x.Node(cluster.NodeOf(replica))
	return g != nil && n != nil && !g.inside(n)
}

// OutsideBackup returns the standing of a shard's furthest replica in another cluster, or nil.
func (x *Roster) OutsideBackup(g *Group, status *cluster.Status) (best *cluster.Standing) {
	for _, s := range status.GetReplicas() {
		if x.Outside(g, s.Id) && (best == nil || s.LagEntries < best.LagEntries) {
			best = s
		}
	}
	return best
}

// Keeper returns the node that answers for a shard's counters: its owner, or else that of its oldest replica.
func (x *Group) Keeper() string {
	if x.GetOwner() != "" || len(x.GetReplicas()) == 0 {
		return x.GetOwner()
	}
	return cluster.NodeOf(slices.MinFunc(x.Replicas, func(a, b *Replica) int { return cmp.Compare(a.number(), b.number()) }).Id)
}

func (x *Replica) number() int {
	_, text, _ := strings.Cut(cluster.StoredAs(x.Id), ".")
	number, _ := strconv.Atoi(text)
	return number
}

// inside reports whether a node is where the group's quorum belongs. The manager's may be anywhere.
func (x *Group) inside(n *Node) bool { return x.Kind == Kind_KIND_MANAGER || n.Cluster == x.Site() }

// fitness is rank without regard to draining, which changes who leads and moves no replica.
func (x *Group) fitness(n *Node) int {
	switch {
	case x.Kind == Kind_KIND_MANAGER:
		return int(n.Priority)
	case !x.inside(n):
		return -1
	case x.Owner == n.Id:
		return 2
	case x.Kind == Kind_KIND_HOME && n.Access, x.Kind == Kind_KIND_GATEWAY && n.Routing:
		return 1
	}
	return 0
}
