package rig

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/wsn/retry"
)

const settleWithin = 10 * time.Minute

// Settle returns when every node says that the overlay has them all, and has settled.
func (r *Rig) Settle(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, settleWithin)
	defer cancel()
	for _, asked := range r.Nodes {
		for !topology.Settled(ctx, asked.URL, len(r.Nodes)) {
			if err := r.allRunning(); err != nil {
				return err
			}
			if err := retry.Wait(ctx, 20*time.Millisecond); err != nil {
				return fmt.Errorf("the overlay has not settled at %s: %w", asked.Name, err)
			}
		}
	}
	return nil
}

func (r *Rig) allRunning() error {
	for _, n := range r.Nodes {
		if err := n.stopped(); err != nil {
			return err
		}
	}
	return nil
}

// stopped returns the end of its log, if the node is not running.
func (n *Node) stopped() error {
	if n.Running() {
		return nil
	}
	log, _ := os.ReadFile(n.Log)
	return fmt.Errorf("the node %s has stopped:\n%s", n.Name, log[max(0, len(log)-2000):])
}
