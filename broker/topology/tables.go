package topology

import "slices"

// Member is a node, in the list at /api/v1/nodes.
type Member struct {
	Node
	Cluster string `json:"cluster"`
	// Head says that it leads its cluster's gateway. Leads names all groups that it leads.
	Head  bool     `json:"head"`
	Leads []string `json:"leads"`
}

// PlacedShard is a home or a gateway, in the list at /api/v1/shards.
type PlacedShard struct {
	Shard
	Cluster string `json:"cluster"`
}

// PlacedLink is a link, in the list at /api/v1/links.
type PlacedLink struct {
	From string `json:"from"`
	Link
	FromCluster string `json:"from_cluster"`
	ToCluster   string `json:"to_cluster"`
	// State is up, or down while the far end has no leader or cannot be reached.
	State string `json:"state"`
	Path  *Path  `json:"path,omitempty"`
}

// Entry is a row of a cTable, a bTable or a gTable.
type Entry struct {
	// Patterns must all select a message's topic. None means every message.
	Patterns []string `json:"patterns"`
	Filters  []string `json:"filters,omitempty"`
	// To is a subscription in a cTable, and a shard in the others.
	To string `json:"to"`
	// Kind is subscription, home or gateway.
	Kind string `json:"kind"`
	// Assumed says that the shard has not told yet what it wants, and so gets everything.
	Assumed bool `json:"assumed,omitempty"`
}

// Members returns the nodes of all clusters.
func (o Overlay) Members() (members []Member) {
	leads := map[string][]string{o.Manager.Leader: {o.Manager.Name}}
	for _, s := range o.Shards() {
		leads[s.Leader] = append(leads[s.Leader], s.Name)
	}
	for _, c := range o.Clusters {
		for _, n := range c.Nodes {
			members = append(members, Member{n, c.Name, c.Head == n.Name, append([]string{}, leads[n.Name]...)})
		}
	}
	return members
}

// Shards returns those of all clusters.
func (o Overlay) Shards() (shards []PlacedShard) {
	for _, c := range o.Clusters {
		for _, s := range c.Shards {
			shards = append(shards, PlacedShard{s, c.Name})
		}
	}
	return shards
}

// Links returns those of all shards that have a leader.
func (o Overlay) Links() (links []PlacedLink) {
	shards := map[string]PlacedShard{}
	for _, s := range o.Shards() {
		shards[s.Name] = s
	}
	for _, c := range o.Clusters {
		for _, s := range c.Shards {
			for _, link := range s.Links {
				links = append(links, c.place(s, link, shards[link.To]))
			}
		}
	}
	return links
}

func (c *Cluster) place(from Shard, link Link, to PlacedShard) PlacedLink {
	placed := PlacedLink{From: from.Name, Link: link, FromCluster: c.Name, ToCluster: to.Cluster, State: "up"}
	if i := slices.IndexFunc(c.Paths, func(p Path) bool { return p.To == to.Cluster }); i >= 0 {
		placed.Path = &c.Paths[i]
	}
	if to.Leader == "" || placed.Path != nil && !placed.Path.Reachable {
		placed.State = "down"
	}
	return placed
}
