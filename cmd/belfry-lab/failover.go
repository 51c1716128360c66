package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/wsn/retry"
)

type failoverResult struct {
	MedianS      float64 `json:"median_s"`
	MaxS         float64 `json:"max_s"`
	Lost         int     `json:"lost"`
	Repeated     int     `json:"repeated"`
	Reordered    int     `json:"reordered"`
	Acknowledged int     `json:"acknowledged"`
	Kills        int     `json:"kills"`
	ManagerKills int     `json:"manager_leader_kills"`
}

func failoverCommand() *cobra.Command {
	var kills int
	cmd := command("failover", "Kill each of three nodes in turn under load, and time the outages",
		func(ctx context.Context, l lab) (any, error) {
			if l.quick {
				kills = min(kills, 6)
			}
			if kills < 1 {
				return nil, errors.New("--kills must be at least 1")
			}
			return failover(ctx, l, kills)
		})
	cmd.Flags().IntVar(&kills, "kills", 30, "how often to kill a node")
	return cmd
}

// failover takes an outage to last from the kill until every subscriber has had,
// from every publisher, a message that was sent after it.
func failover(ctx context.Context, l lab, kills int) (any, error) {
	r, err := rig.Start(ctx, l.binary, 3, rig.PortsFrom(0))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	traffic, err := rig.StartTraffic(ctx, "failover", r.URLs(), 0)
	if err != nil {
		return nil, err
	}
	result, outages := failoverResult{Kills: kills}, make([]time.Duration, kills)
	for i := range outages {
		victim := r.Nodes[i%len(r.Nodes)]
		before, err := topology.Fetch(ctx, victim.URL)
		if err != nil {
			return nil, err
		}
		if before.Manager.Leader == victim.Name {
			result.ManagerKills++
		}
		outage, err := killAndRestore(ctx, r, victim, traffic)
		if err != nil {
			return nil, fmt.Errorf("after killing %s: %w", victim.Name, err)
		}
		outages[i] = outage
		progress("killed %s: back after %.2f s", victim.Name, seconds(outage))
	}
	tally, err := traffic.Finish(ctx)
	slices.Sort(outages)
	result.MedianS, result.MaxS = seconds((outages[(kills-1)/2]+outages[kills/2])/2), seconds(outages[kills-1])
	result.Lost, result.Repeated, result.Reordered, result.Acknowledged = tally.Lost, tally.Repeated, tally.Reordered, tally.Acknowledged
	if tally.Lost+tally.Repeated+tally.Reordered > 0 {
		err = errors.Join(err, errors.New("messages were lost, repeated or reordered"))
	}
	return result, err
}

func killAndRestore(ctx context.Context, r *rig.Rig, victim *rig.Node, traffic *rig.Traffic) (time.Duration, error) {
	if err := retry.Wait(ctx, time.Second); err != nil { // of undisturbed load
		return 0, err
	}
	killed := time.Now()
	victim.Kill()
	back, err := traffic.Flow(ctx)
	if err == nil {
		err = victim.Start()
	}
	if err == nil {
		err = r.Settle(ctx)
	}
	return back.Sub(killed), err
}
