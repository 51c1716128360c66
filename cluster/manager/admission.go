package manager

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/peer"
)

// DefaultCluster is that of a first node that names none.
const DefaultCluster = "default"

// ErrRemoved is what a node is told that has been removed.
var ErrRemoved = peer.Refusal("this node has been removed from the overlay, or its cluster declared lost: to add the machine again, " +
	"start it with an empty data folder. If its cluster was lost, first run \"belfry cluster salvage\" on this one")

// A count in the pattern would copy the tables of all letters that often, which takes megabytes.
var namePattern = regexp.MustCompile(`^[\p{L}\p{N}_][\p{L}\p{N}_.-]*$`)

// CheckName says why a node or a cluster cannot have a name.
func CheckName(what, name string) error {
	if !namePattern.MatchString(name) || utf8.RuneCountInString(name) > 253 {
		return peer.Refusef("%.80q cannot be the name of a %s: use up to 253 letters, digits, dots, dashes and underscores", name, what)
	}
	return nil
}

// Admit adds the node of an application, or brings its entry up to date. A
// newcomer takes the place of a node of its name, unless that one is alive.
func (x *Roster) Admit(a *Application, rules []ClusterRule, alive func(*Node) bool) error {
	id := peer.IDOf(a.Key)
	asked, known := a.GetNode(), x.Node(id)
	if err := CheckName("node", asked.GetName()); err != nil {
		return err
	}
	namesake := x.namesake(id, asked.Name)
	switch {
	case slices.Contains(x.Removed, id):
		return ErrRemoved
	case known.GetLeaving():
		return nil
	case namesake != nil && (known != nil || alive(namesake)):
		return x.CheckRename(id, asked.Name)
	}
	n := &Node{
		Id: id, Name: asked.Name, Address: asked.Address, Url: asked.Url, Draining: known.GetDraining(),
		Access: asked.Access, Routing: asked.Routing, Manager: asked.Manager, Priority: asked.Priority, OutboundOnly: asked.OutboundOnly,
		Cluster: cmp.Or(asked.Cluster, known.GetCluster(), namesake.GetCluster(), clusterAt(a.Source, rules), a.SponsorCluster, DefaultCluster),
	}
	if err := cmp.Or(CheckName("cluster", n.Cluster), x.CheckMove(id, n.Cluster), x.CheckRouting(id, n.Cluster, a.Routing)); err != nil {
		return err
	}
	renamed := x.move(known, n.Cluster)
	x.setRouting(renamed, n.Cluster, a.Routing)
	if known != nil {
		x.Nodes[slices.Index(x.Nodes, known)] = n
	} else {
		x.Nodes = append(x.Nodes, n)
	}
	x.LostAddresses = filter(x.LostAddresses, func(address string) bool { return address != n.Address })
	if namesake != nil {
		namesake.Leaving = true
	}
	for _, g := range x.Groups {
		if namesake != nil && g.Owner == namesake.Id && g.Cluster == n.Cluster {
			g.Owner = id
		}
	}
	return nil
}

// move has the shards follow the only node to another cluster. That renames its
// cluster, whose old name it returns, unless the other has shards of its own already.
func (x *Roster) move(n *Node, to string) (renamed string) {
	if n == nil || n.Cluster == to {
		return ""
	}
	if x.Gateway(to) != nil {
		x.gather(to)
		return ""
	}
	for _, g := range x.Groups {
		if g.Cluster == n.Cluster {
			g.Cluster = to
		} else if g.Refuge == n.Cluster {
			g.Refuge = to
		}
	}
	return n.Cluster
}

func (x *Roster) namesake(id, name string) *Node {
	return find(x.Nodes, func(n *Node) bool { return n.Name == name && n.Id != id && !n.Leaving })
}

// CheckRename says why a node cannot have a name.
func (x *Roster) CheckRename(id, name string) error {
	if other := x.namesake(id, name); other != nil && !x.Node(id).GetLeaving() {
		return peer.Refusef("the node at %s has the name %s already: choose another with --node", other.Address, name)
	}
	return nil
}

// CheckMove says why a member cannot be in a cluster. Only a node that is alone can change its own.
func (x *Roster) CheckMove(id, to string) error {
	if n := x.Node(id); n != nil && to != "" && n.Cluster != to && len(x.Nodes) > 1 {
		return peer.Refusef("this node is in the cluster %s, and cannot move to %s: remove it, and add it again with an empty data folder", n.Cluster, to)
	}
	return nil
}

// CheckRouting says why a node's cluster cannot route in that way. Its first node
// chooses, and can choose again only while it has the overlay's one node and home.
func (x *Roster) CheckRouting(id, cluster, routing string) error {
	alone := len(x.Nodes) == 1 && x.Nodes[0].Id == id && len(x.Homes()) <= 1
	if has := x.Routing(cluster); routing != "" && routing != has && !alone && x.Gateway(cluster) != nil {
		return peer.Refusef("the cluster %s routes as a %s, which was fixed when it was created: leave out --routing", cluster, has)
	}
	return nil
}

// setRouting lets a cluster that changes its name keep its way.
func (x *Roster) setRouting(from, cluster, routing string) {
	routing = cmp.Or(routing, x.Routing(cmp.Or(from, cluster)))
	if x.Stars = filter(x.Stars, func(name string) bool { return name != from && name != cluster }); routing == Star {
		x.Stars = append(x.Stars, cluster)
	}
	slices.Sort(x.Stars)
}

// clusterAt goes by the narrowest rule that fits.
func clusterAt(source string, rules []ClusterRule) (name string) {
	address, _ := netip.ParseAddr(source)
	bits := -1
	for _, rule := range rules {
		if rule.Addresses.Contains(address.Unmap().WithZone("")) && rule.Addresses.Bits() > bits {
			name, bits = rule.Cluster, rule.Addresses.Bits()
		}
	}
	return name
}

// Obey carries out an operator's order. Statuses has those of the groups that have a leader.
func (x *Roster) Obey(order *Order, health Health, statuses map[string]*cluster.Status) error {
	n := x.Named(order.Node)
	switch {
	case n == nil:
		return peer.Refusef("there is no node %.80q", order.Node)
	case n.Leaving && order.Verb == Verb_VERB_RESUME:
		return peer.Refusef("%s is being removed, which cannot be undone: add it again afterwards, with an empty data folder", n.Name)
	case order.Verb == Verb_VERB_DRAIN && !slices.ContainsFunc(x.Nodes, func(other *Node) bool { return other != n && !other.Draining && !other.Leaving }):
		return peer.Refusef("no other node is left to take over from %s: add or resume one first", n.Name)
	case order.Verb == Verb_VERB_DRAIN || order.Verb == Verb_VERB_RESUME:
		n.Draining = order.Verb == Verb_VERB_DRAIN
		return nil
	}
	var stuck []*Group
	for _, g := range filter(x.Groups, func(g *Group) bool { return g.Uses(n.Id) }) {
		heir := func(other *Node) bool { return other != n && g.suits(other) && g.inside(other) }
		switch dead := health != nil && !health[n.Id].Answering; {
		case dead && statuses[g.Name] == nil && order.Verb == Verb_VERB_ABANDON && g.Kind != Kind_KIND_MANAGER:
			stuck = append(stuck, g)
		case dead && statuses[g.Name] == nil:
			return peer.Refusef("%s is down, and the shard %s has no leader without it: start it again, or add force=true to give up all that the shard holds", n.Name, g.Name)
		case !slices.ContainsFunc(x.Nodes, heir):
			return peer.Refusef("no other node could take the %s from %s: add one first", g.Describe(), n.Name)
		}
	}
	n.Leaving, x.Groups = true, filter(x.Groups, func(g *Group) bool { return !slices.Contains(stuck, g) })
	return nil
}

// Describe names a group for people.
func (x *Group) Describe() string {
	switch x.Kind {
	case Kind_KIND_HOME:
		return "home " + x.Name
	case Kind_KIND_GATEWAY:
		return "gateway of " + x.Cluster
	}
	return "manager"
}
