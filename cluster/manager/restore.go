package manager

import "cmp"

// Restored returns the state in which an overlay goes on from a backup, on one new node. That has
// the only replica of each group, and is in the oldest home's cluster. The other clusters' shards
// live there as if those had been lost, until they have nodes again.
//
// The former nodes are forgotten, and not locked out: they may be serving still.
func (x *State) Restored(id string, policy Policy) *State {
	state := x.leap()
	roster, site := state.Roster, DefaultCluster
	if homes := roster.Homes(); len(homes) > 0 {
		site = cmp.Or(homes[0].Cluster, site)
	}
	roster.Nodes = []*Node{{Id: id, Cluster: site, Access: true, Routing: true, Manager: true}}
	roster.Removed, roster.LostAddresses = nil, nil
	for _, g := range roster.Groups {
		g.Founder, g.Replicas, g.Departing = "", nil, nil
	}
	roster.gather(site)
	roster.Place(policy, nil)
	for _, g := range roster.Groups {
		g.reincarnate(g.Founder)
	}
	return state
}

// gather has all shards live in one cluster, and leaves it to Place who owns the homes.
func (x *Roster) gather(site string) {
	for _, g := range x.Groups[1:] {
		if g.Owner, g.Refuge = "", ""; g.Cluster != site {
			g.Refuge = site
		}
	}
}
