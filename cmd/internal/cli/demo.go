package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/wsn/retry"
)

const maxDemoNodes = 9

type demo struct {
	example      string
	nodes, port  int
	restartAfter time.Duration

	printing sync.Mutex
	out      io.Writer
}

func demoCommand() *cobra.Command {
	d := new(demo)
	cmd := &cobra.Command{
		Use:   "demo [route|loan]",
		Short: "Run a cluster on this machine, with sample traffic",
		Long:  "Run a cluster of real processes on loopback, with sample traffic, until Ctrl-C.\nIts data is in a temporary folder, which is deleted then.\nWith the name of an example, it runs that workflow and its services in place of the traffic.",
		Args: func(cmd *cobra.Command, args []string) error {
			if d.nodes < 1 || d.nodes > maxDemoNodes {
				return fmt.Errorf("--nodes is %d, and not from 1 to %d", d.nodes, maxDemoNodes)
			} else if len(args) > 1 || cobra.OnlyValidArgs(cmd, args) != nil {
				return fmt.Errorf("name one of the examples, %s, or none", strings.Join(cmd.ValidArgs, " and "))
			}
			return nil
		},
		ValidArgs: slices.Sorted(maps.Keys(workflowDemos)),
		RunE: func(cmd *cobra.Command, args []string) error {
			d.out, d.example = cmd.OutOrStdout(), strings.Join(args, "")
			if err := d.run(cmd.Context()); cmd.Context().Err() == nil {
				return err
			}
			d.printf("Stopped the nodes, and deleted their data.\n")
			return nil
		},
	}
	cmd.Flags().IntVar(&d.nodes, "nodes", 3, "how many nodes to run")
	cmd.Flags().IntVar(&d.port, "port", 8470, "the first of the ports to use, of which those that are taken are skipped")
	durationFlag(cmd.Flags(), &d.restartAfter, "restart-after", 15*time.Second, "how long a node that has been killed stays down")
	return cmd
}

func (d *demo) printf(format string, args ...any) {
	d.printing.Lock()
	defer d.printing.Unlock()
	fmt.Fprintf(d.out, format, args...)
}

func (d *demo) run(ctx context.Context) (err error) {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	d.printf("Starting a cluster of %d...\n", d.nodes)
	r, err := rig.Start(ctx, binary, d.nodes, rig.PortsFrom(d.port))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	ctx, stop := context.WithCancel(ctx)
	var keepers sync.WaitGroup
	defer keepers.Wait()
	defer stop()
	d.printf("\n")
	for _, n := range r.Nodes {
		d.printf("  %s  %s  process %d  log %s\n", n.Name, n.URL, n.Process().Pid, n.Log)
		keepers.Go(func() { d.keep(ctx, n) })
	}
	if d.example != "" {
		return d.runWorkflow(ctx, r)
	}
	traffic, err := rig.StartTraffic(ctx, "demo", r.URLs(), 500*time.Millisecond)
	if err != nil {
		return err
	}
	d.introduce(r)
	for retry.Wait(ctx, 5*time.Second) == nil {
		t := traffic.Tally()
		d.printf("%d published, %d delivered, %d lost, %d repeated, %d out of order\n", t.Acknowledged, t.Delivered, t.Lost, t.Repeated, t.Reordered)
	}
	return nil
}

func (d *demo) introduce(r *rig.Rig) {
	first, last := r.Nodes[0], r.Nodes[len(r.Nodes)-1]
	d.printf(`
Each node has a publisher of numbered messages, and a subscriber that checks them all.
In another terminal, try:

  %[1]s sub 'demo/*' --url %[2]s
  %[1]s pub demo/hello 'Hello, cluster' --url %[3]s
  curl %[3]s/api/v1/topology
  kill -9 %[4]d    # with three nodes or more, the others take over from %[5]s

Ctrl-C stops everything.

`, os.Args[0], first.URL, last.URL, first.Process().Pid, first.Name)
}

// keep starts a node again whenever it has ended.
func (d *demo) keep(ctx context.Context, n *rig.Node) {
	for {
		select {
		case <-n.Exited():
		case <-ctx.Done():
			return
		}
		d.printf("%s has stopped, and will be back in %v.\n", n.Name, d.restartAfter)
		if retry.Wait(ctx, d.restartAfter) != nil {
			return
		}
		if err := n.Start(); err != nil {
			d.printf("%s cannot start: %v\n", n.Name, err)
			return
		}
		d.printf("%s is back, as process %d.\n", n.Name, n.Process().Pid)
	}
}
