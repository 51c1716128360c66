package manager

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"
)

// Policy is what the operator's settings say about nodes, replicas and links.
type Policy struct {
	// Backups is how many replicas a shard has besides one, and Managers how many the manager has.
	Backups, Managers int
	// RebuildAfter is how long a node may be dead before its replicas move.
	RebuildAfter        time.Duration
	CertificateLifetime time.Duration
	ClusterRules        []ClusterRule
	// Placements goes by cluster. AnyCluster has that of the rest.
	Placements map[string]Placement
	// Costs are added to what the heads measure. Bandwidths are in bytes a second, each way.
	Costs      ByLink[time.Duration]
	Bandwidths ByLink[int64]
}

// ClusterRule gives a cluster to the nodes that join from some addresses.
type ClusterRule struct {
	Addresses netip.Prefix
	Cluster   string
}

// AnyCluster stands for all that a rule does not name.
const AnyCluster = "*"

// Placement is where the replicas of a cluster's shards are.
type Placement string

// The placements.
const (
	// Local has the quorum inside the cluster, and one backup outside.
	Local Placement = "local"
	// Spread has the voters in three clusters.
	Spread Placement = "spread"
	// Isolated has no replica outside, and keeps none for other clusters.
	Isolated Placement = "isolated"
)

// Placement returns a cluster's.
func (p Policy) Placement(cluster string) Placement {
	return cmp.Or(p.Placements[cluster], p.Placements[AnyCluster], Local)
}

// Forbidden is the cost of a link that must not be used.
const Forbidden time.Duration = -1

// ByLink has values for the links between clusters, under keys from Pair.
type ByLink[T any] map[[2]string]T

// Pair is the same for both directions. Either end may be AnyCluster.
func Pair(a, b string) [2]string { return [2]string{min(a, b), max(a, b)} }

// Of goes by the rule that names most of a link.
func (l ByLink[T]) Of(a, b string) (value T) {
	for _, key := range [...][2]string{Pair(a, b), Pair(min(a, b), AnyCluster), Pair(max(a, b), AnyCluster), Pair(AnyCluster, AnyCluster)} {
		if value, ok := l[key]; ok {
			return value
		}
	}
	return value
}

// Warnings names the clusters that a policy has rules for and a roster lacks. That is
// no error, since a rule should be in force before its cluster joins.
func (p Policy) Warnings(roster *Roster) (warnings []string) {
	named := map[string][]string{"placement": slices.Collect(maps.Keys(p.Placements)), "link-costs": p.Costs.ends(), "link-bandwidth": p.Bandwidths.ends()}
	known := append(roster.Clusters(), AnyCluster)
	for setting, names := range named {
		for _, name := range names {
			if !slices.Contains(known, name) && roster.Gateway(name) == nil {
				warnings = append(warnings, fmt.Sprintf("%s names the cluster %s, which has not joined", setting, name))
			}
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

func (l ByLink[T]) ends() (names []string) {
	for pair := range l {
		names = append(names, pair[:]...)
	}
	return names
}
