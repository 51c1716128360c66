package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/topology"
)

func linkCommand() *cobra.Command {
	view := listView[topology.PlacedLink]{"There are no links: the overlay has one home.", "FROM,TO,CLUSTERS,STATE,BACKLOG,DROPPED,GAP,VIA,ROUND TRIP", linkRow}
	list := &cobra.Command{Use: "list", Short: "List the links, with what waits and what was lost on each", Args: cobra.NoArgs}
	operate(list, func(o *operator, _ []string) error { return view.list(o, "/links", nil) })
	cmd := family("link", "List the links between shards", list)
	cmd.Aliases = []string{"links"}
	return cmd
}

func linkRow(l topology.PlacedLink) []any {
	clusters, via, trip := l.FromCluster, []string(nil), ""
	if l.ToCluster != l.FromCluster {
		clusters += " to " + l.ToCluster
	}
	if l.Path != nil {
		if via = l.Path.Via; len(via) == 0 && l.Path.Reachable {
			trip = fmt.Sprintf("%.1f ms", l.Path.RoundTripMs)
		}
	}
	return []any{l.From, l.To, clusters, l.State, l.Backlog, l.Dropped, l.Gap, via, trip}
}

func shardCommand() *cobra.Command {
	view := listView[topology.PlacedShard]{"", "NAME,KIND,CLUSTER,LEADER,REPLICAS,PROBLEM", func(s topology.PlacedShard) []any {
		var nodes []string
		for _, r := range s.Replicas {
			nodes = append(nodes, r.Node)
		}
		return []any{s.Name, s.Kind, s.Cluster, s.Leader, nodes, s.Problem}
	}}
	list := &cobra.Command{Use: "list", Short: "List the homes and the gateways", Args: cobra.NoArgs}
	operate(list, func(o *operator, _ []string) error { return view.list(o, "/shards", nil) })
	cmd := family("shard", "List the homes and the gateways", list)
	cmd.Aliases = []string{"shards"}
	return cmd
}

var tableNames = []string{"ctable", "btable", "gtable"}

func tableCommand() *cobra.Command {
	show := &cobra.Command{
		Use: "show SHARD [ctable|btable|gtable]", Short: "Show the tables of a home or a gateway",
		Long: `Show a shard's tables. The cTable has what a home's own subscriptions want, the bTable what the
cluster's other shards do, and a gateway's gTable what the other clusters do.

A node's name stands for its home, and a cluster's for its gateway.`,
		Args: arguments(1, 2, "a shard, a node or a cluster", "belfry table show n1"),
	}
	shards := wordsOf(func(s topology.PlacedShard) []string { return []string{s.Name, s.Owner, s.Cluster} }, "/shards")
	cmd := family("table", "Show the tables by which shards route messages", operate(show, showTables).completing(shards, fixedWords(tableNames...)))
	cmd.Aliases = []string{"tables"}
	return cmd
}

type tableEntry struct {
	Table string `json:"table"`
	topology.Entry
}

func showTables(o *operator, args []string) error {
	names, all := tableNames, []tableEntry{}
	if len(args) > 1 {
		if names = []string{strings.ToLower(args[1])}; !slices.Contains(tableNames, names[0]) {
			return exitError{exitUsage, fmt.Errorf("%q is none of %s", args[1], textOf(tableNames))}
		}
	}
	for _, name := range names {
		entries, err := fetchAll[topology.Entry](o, http.MethodGet, "/shards/"+url.PathEscape(args[0])+"/"+name, nil, 0)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			all = append(all, tableEntry{name, entry})
		}
	}
	return listView[tableEntry]{"There are no entries.", "TABLE,PATTERN,TO,FILTER", func(e tableEntry) []any {
		pattern := cmp.Or(strings.Join(e.Patterns, " and "), "(all)")
		if e.Assumed {
			pattern = "(all, until it says)"
		}
		return []any{e.Table, pattern, e.Kind + " " + e.To, shortened(strings.Join(e.Filters, " and "))}
	}}.print(o, all, nil)
}
