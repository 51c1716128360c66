package overlay

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
)

// logChanges has every node's log tell what the manager has decided.
func (n *Node) logChanges(old, now *manager.State) {
	log, names := n.config.Log, slices.Concat(slices.Collect(maps.Keys(old.Settings)), slices.Collect(maps.Keys(now.Settings)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if was, is := old.Settings[name], now.Settings[name]; was != is {
			log.Info("a setting has changed", "setting", name, "from", was, "to", is)
		}
	}
	if !maps.Equal(old.Settings, now.Settings) {
		for _, warning := range n.config.Host.Policy(now).Warnings(now.Roster) {
			log.Warn(warning)
		}
	}
	for _, is := range now.Roster.Nodes {
		switch was := old.Roster.Node(is.Id); {
		case was == nil:
			log.Info("a node has joined", "node", is.Name, "cluster", is.Cluster, "address", is.Address)
		case is.Leaving && !was.Leaving:
			log.Info("a node is leaving: it has been removed, or has come back wiped", "node", is.Name, "id", is.Id)
		case is.Draining && !was.Draining:
			log.Info("a node is drained", "node", is.Name)
		case was.Draining && !is.Draining:
			log.Info("a node has resumed", "node", is.Name)
		}
	}
	for _, was := range old.Roster.Nodes {
		if now.Roster.Node(was.Id) == nil {
			log.Info("a node has left", "node", was.Name, "id", was.Id)
		}
	}
	for _, was := range old.Roster.Groups {
		if is := now.Roster.Group(was.Name); is == nil {
			log.Warn("a shard has been given up, with all that it held", "shard", was.Describe())
		} else if is.Incarnation > was.Incarnation {
			log.Warn("a shard goes on from a backup", "shard", is.Describe(), "node", now.Roster.Node(cluster.NodeOf(is.Founder)).GetName())
		}
	}
}

// Trouble says why a group has no leader, and what to do. It is empty if the group has one.
func (s *Survey) Trouble(g *manager.Group) string {
	if s.Groups[g.Name] != nil {
		return ""
	}
	return leaderless(s.State.Roster, g, func(node string) bool { return s.Reports[node] == nil })
}

func leaderless(roster *manager.Roster, g *manager.Group, down func(node string) bool) string {
	isManager := g.Kind == manager.Kind_KIND_MANAGER
	if site := roster.NodesOf(g.Site()); !isManager && len(roster.Clusters()) > 1 && len(site) > 0 && !slices.ContainsFunc(site, func(n *manager.Node) bool { return !down(n.Id) }) {
		return fmt.Sprintf(`the %s cannot be reached, nor can any node of %s: mend the network or start them again. Only if they are gone for good, run "belfry cluster lose %[2]s"`, g.Describe(), g.Site())
	}
	text := fmt.Sprintf("the %s has no leader, which takes a majority of its nodes", g.Describe())
	var missing []string
	for i, id := range g.Hosted() {
		switch n := roster.Node(cluster.NodeOf(id)); {
		case n == nil || !down(n.Id) || i < len(g.Replicas) && !g.Replicas[i].Voter:
		case n.Leaving:
			missing = append(missing, fmt.Sprintf("the former %s (id %s)", n.Name, n.Id))
		default:
			missing = append(missing, n.Name)
		}
	}
	if len(missing) == 0 {
		return text
	}
	if text += ": start or reconnect " + strings.Join(missing, ", "); isManager {
		return text + `. Only if they are gone for good, run "belfry manager recover"`
	}
	return text + ", or give it up by removing such a node with force=true"
}
