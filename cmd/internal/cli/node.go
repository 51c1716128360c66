package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/wsn/retry"
)

func nodeCommand() *cobra.Command {
	remove := orderCommand("remove", "Move a node's replicas to others, and lock it out for good", http.MethodDelete, "", "is being removed", "has been removed")
	remove.Flags().Bool("force", false, "also if that gives up shards that only it has, with all that they hold")
	cmd := family("node", "List, drain and remove nodes", listNodesCommand(),
		orderCommand("drain", "Have a node hand over what it leads, and send clients to others", http.MethodPost, "/drain", "is being drained", "is drained"),
		orderCommand("resume", "Undo the draining of a node", http.MethodPost, "/resume", "is resuming", "has resumed"), remove)
	cmd.Aliases = []string{"nodes"}
	return cmd
}

var nodeNames = wordsOf(func(m topology.Member) []string { return []string{m.Name} }, "/nodes")

func listNodesCommand() *cobra.Command {
	view := listView[topology.Member]{"", "NAME,CLUSTER,STATE,HEAD,ROLES,HOME,REQUESTS/S,URL", func(m topology.Member) []any {
		return []any{m.Name, m.Cluster, stateOfNode(m.Node), m.Head, m.Roles, m.Home, m.RequestsPerSecond, m.URL}
	}}
	cmd := &cobra.Command{Use: "list", Short: "List the nodes of all clusters", Args: cobra.NoArgs}
	return operate(cmd, func(o *operator, _ []string) error { return view.list(o, "/nodes", nil) }).cmd
}

func stateOfNode(n topology.Node) []string {
	states := []string{"down"}
	if n.Alive {
		states[0] = "up"
	}
	if n.Leaving {
		states = append(states, "leaving")
	} else if n.Draining {
		states = append(states, "drained")
	}
	if n.DiskFull {
		states = append(states, "disk full")
	}
	return states
}

func orderCommand(verb, about, method, below, begun, finished string) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " NODE", Short: about, Args: oneArgument("a node", "belfry node "+verb+" n2")}
	wait := new(time.Duration)
	durationFlag(cmd.Flags(), wait, "wait", 0, "wait up to this `duration` for the overlay to settle")
	return operate(cmd, func(o *operator, args []string) error {
		query := url.Values{}
		if force, _ := cmd.Flags().GetBool("force"); force { // which only a removal has
			query.Set("force", "true")
		}
		path, before := "/nodes/"+url.PathEscape(args[0])+below, topology.Overlay{}
		if *wait > 0 && method == http.MethodDelete {
			if err := o.get("/topology", &before); err != nil {
				return err
			}
		}
		if err := o.call(method, path, query, nil, new(struct{})); err != nil {
			return err
		} else if *wait <= 0 {
			return o.done(map[string]any{"node": args[0], "settled": false}, "The node %s %s. --wait would wait for that.", args[0], begun)
		}
		o.avoid(args[0], before.Nodes())
		if err := o.awaitSettled(*wait); err != nil {
			return fmt.Errorf("the node %s %s, but %w", args[0], begun, err)
		}
		return o.done(map[string]any{"node": args[0], "settled": true}, "The node %s %s.", args[0], finished)
	}).completing(nodeNames)
}

// avoid turns to another node if --url is that of one which is about to end.
func (o *operator) avoid(name string, nodes []topology.Node) {
	root, _ := o.root() // it has worked before
	ending := slices.ContainsFunc(nodes, func(n topology.Node) bool { return n.URL == root && (n.Name == name || n.ID == name) })
	if i := slices.IndexFunc(nodes, func(n topology.Node) bool { return n.Alive && !n.Leaving && n.URL != root }); ending && i >= 0 {
		o.root = func() (string, error) { return nodes[i].URL, nil }
	}
}

func (o *operator) awaitSettled(patience time.Duration) error {
	ctx, cancel := context.WithTimeout(o.cmd.Context(), patience)
	defer cancel()
	for {
		var overlay topology.Overlay
		if err := o.get("/topology", &overlay); err != nil {
			return err
		} else if overlay.Settled && !slices.ContainsFunc(overlay.Nodes(), func(n topology.Node) bool { return n.Leaving }) {
			return nil
		}
		shards := overlay.Shards()
		all := len(shards)
		o.progress.set("%d of %d shards have settled", len(slices.DeleteFunc(shards, func(s topology.PlacedShard) bool { return !s.Settled })), all)
		stop := o.progress.during(o.cmd.ErrOrStderr())
		err := retry.Wait(ctx, 250*time.Millisecond)
		if stop(); err != nil {
			return errors.New(`the overlay has not settled yet: see "belfry status"`)
		}
	}
}
