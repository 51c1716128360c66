package manager

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/belfry-mq/belfry/cluster"
)

// Health is how the nodes are doing, by id. One that is left out is alive and idle.
type Health map[string]Condition

// Condition is how one node is doing.
type Condition struct {
	// A dead node is lost once Policy.RebuildAfter has passed.
	Dead, Lost, DiskFull bool
	// Answering says that it has just been heard from.
	Answering bool
	Load      int
}

// Place gives every access node a home, every cluster that serves or routes a
// gateway, and every group the replicas that it should have. It moves nothing
// that may stay.
func (x *Roster) Place(policy Policy, health Health) {
	p := &placer{x, policy, health, x.Direct(policy)}
	if len(x.Groups) == 0 {
		p.add(&Group{Kind: Kind_KIND_MANAGER})
	}
	for _, n := range x.Nodes {
		p.welcomeBack(n)
		if n.Access && !n.Leaving && x.HomeOf(n.Id) == nil {
			p.house(n)
		}
		if n.keepsShards() && x.Gateway(n.Cluster) == nil {
			p.add(&Group{Kind: Kind_KIND_GATEWAY, Cluster: n.Cluster})
		}
	}
	for _, g := range x.Homes() {
		if g.Refuge != "" && x.Gateway(g.Cluster) == nil { // it was given up with its cluster
			p.add(&Group{Kind: Kind_KIND_GATEWAY, Cluster: g.Cluster, Refuge: g.Refuge})
		}
	}
	for _, g := range x.Groups {
		if owner := x.Node(g.Owner); g.Kind == Kind_KIND_HOME && (!p.mayOwn(owner) || !g.inside(owner)) {
			p.bequeath(g)
		}
		p.place(g)
	}
}

type placer struct {
	*Roster
	policy Policy
	health Health
	direct func(a, b string) bool
}

func (p *placer) add(g *Group) {
	p.LastGroup++
	g.Name, p.Groups = fmt.Sprint(p.Overlay, "-", p.LastGroup), append(p.Groups, g)
}

func (p *placer) mayOwn(n *Node) bool { return n.GetAccess() && !n.Leaving }

// welcomeBack ends the exile of a lost cluster's shards once it has a node again.
func (p *placer) welcomeBack(n *Node) {
	for _, g := range p.Groups {
		if g.Cluster == n.Cluster && n.keepsShards() {
			g.Refuge = ""
		}
	}
}

// house prefers a home that is to spare, so that homes do not pile up as nodes come and go.
func (p *placer) house(n *Node) {
	for _, g := range p.Homes() {
		if g.Cluster == n.Cluster && (!p.mayOwn(p.Node(g.Owner)) || g.Inherited) {
			g.Owner, g.Inherited = n.Id, false
			return
		}
	}
	p.add(&Group{Kind: Kind_KIND_HOME, Cluster: n.Cluster, Owner: n.Id})
}

// bequeath gives a home to the access node that owns the fewest, if there is one.
func (p *placer) bequeath(g *Group) {
	g.Owner, g.Inherited = "", true
	if heirs := filter(p.Nodes, func(n *Node) bool { return g.inside(n) && p.mayOwn(n) }); len(heirs) > 0 {
		owned := func(n *Node) int { return len(filter(p.Groups, func(g *Group) bool { return g.Owner == n.Id })) }
		g.Owner = slices.MinFunc(heirs, func(a, b *Node) int {
			return cmp.Or(falseFirst(p.health[a.Id].Dead, p.health[b.Id].Dead), owned(a)-owned(b), falseFirst(g.On(a.Id) == nil, g.On(b.Id) == nil))
		}).Id
	}
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// suits reports whether a node's roles let it hold a replica of a group.
func (x *Group) suits(n *Node) bool {
	if x.Kind == Kind_KIND_MANAGER {
		return n.Manager && !n.Leaving
	}
	return n.keepsShards()
}

func (x *Node) keepsShards() bool { return (x.Access || x.Routing) && !x.Leaving }

// Voters returns how many of so many replicas vote. An even number would survive
// no more failures than one fewer does.
func Voters(replicas int) int { return replicas - 1 + replicas%2 }

func (p *placer) place(g *Group) {
	nodes, voters := p.choose(g)
	if len(nodes) == 0 { // better where they are than nowhere
		return
	}
	old, replicas := g.Replicas, make([]*Replica, len(nodes))
	for i, n := range nodes {
		if replicas[i] = g.On(n.Id); replicas[i] == nil {
			p.LastReplica++
			replicas[i] = &Replica{Id: fmt.Sprint(n.Id, ".", p.LastReplica)}
		}
		replicas[i].Voter = i < voters
	}
	if g.Founder == "" { // rather not a newcomer, which may yet crash and come back empty
		i := slices.IndexFunc(nodes[:voters], func(n *Node) bool { return p.health[n.Id].Answering })
		g.Founder = replicas[max(i, 0)].Id
	}
	for _, r := range old {
		if !slices.Contains(replicas, r) {
			g.Departing = append(g.Departing, r.Id)
		}
	}
	slices.SortFunc(replicas, func(a, b *Replica) int { return cmp.Compare(a.Id, b.Id) })
	g.Replicas = replicas
}

// Tidy lets go of the departing replicas that a group's leader says are out of
// it, and removes the nodes that are leaving and may go.
func (x *Roster) Tidy(statuses map[string]*cluster.Status, mayGo func(*Node) bool) {
	for _, g := range x.Groups {
		if statuses[g.Name].Follows(x.Plan(g)) {
			g.Departing = nil
		}
	}
	for _, n := range slices.Clone(x.Nodes) {
		if n.Leaving && mayGo(n) && !slices.ContainsFunc(x.Groups, func(g *Group) bool { return g.Uses(n.Id) }) {
			x.lockOut(n)
		}
	}
}

func (x *Roster) lockOut(n *Node) {
	x.Nodes = filter(x.Nodes, func(other *Node) bool { return other != n })
	x.Removed = append(x.Removed, n.Id)
}
