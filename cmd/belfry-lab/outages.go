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

func failoverCommand() *cobra.Command {
	return outages{
		clusters: rig.Clusters(1, 3), quickKills: 6,
		victim: func(o topology.Overlay, turn int) string { return o.Nodes()[turn%3].Name },
	}.command("failover", "Kill each of three nodes in turn under load, and time the outages")
}

func headsCommand() *cobra.Command {
	return outages{
		clusters: rig.Clusters(3, 3), quickKills: 4, pause: 5 * time.Millisecond,
		victim: func(o topology.Overlay, turn int) string { return o.Clusters[turn%3].Head },
	}.command("heads", "Kill the head of each of three clusters in turn under load, and time the outages")
}

// outages kills nodes under the load of three clients, who are spread evenly. An
// outage lasts from the kill until every subscriber has had, from every publisher,
// a message that was sent after it.
type outages struct {
	clusters   []rig.Cluster
	quickKills int
	// pause is that of each publisher between its messages.
	pause  time.Duration
	victim func(o topology.Overlay, turn int) (name string)
}

type outagesResult struct {
	MedianS      float64 `json:"median_s"`
	MaxS         float64 `json:"max_s"`
	Lost         int     `json:"lost"`
	Repeated     int     `json:"repeated"`
	Reordered    int     `json:"reordered"`
	Acknowledged int     `json:"acknowledged"`
	Kills        int     `json:"kills"`
	ManagerKills int     `json:"manager_leader_kills"`
}

func (o outages) command(name, about string) *cobra.Command {
	var kills int
	cmd := command(name, about, belfry, func(ctx context.Context, l lab) (any, error) {
		if l.quick {
			kills = min(kills, o.quickKills)
		}
		if kills < 1 {
			return nil, errors.New("--kills must be at least 1")
		}
		return o.measure(ctx, l, kills)
	})
	cmd.Flags().IntVar(&kills, "kills", 30, "how often to kill a node")
	return cmd
}

func (o outages) measure(ctx context.Context, l lab, kills int) (any, error) {
	r, err := rig.StartOverlay(ctx, l.binary, o.clusters, rig.PortsFrom(0))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	urls, third := r.URLs(), len(r.Nodes)/3
	traffic, err := rig.StartTraffic(ctx, "outages", []string{urls[0], urls[third], urls[2*third]}, o.pause)
	if err != nil {
		return nil, err
	}
	result, lengths := outagesResult{Kills: kills}, make([]time.Duration, kills)
	for turn := range lengths {
		before, err := topology.Fetch(ctx, urls[0])
		if err != nil {
			return nil, err
		}
		victim := r.Named(o.victim(before, turn))
		if before.Manager.Leader == victim.Name {
			result.ManagerKills++
		}
		if lengths[turn], err = killAndRestore(ctx, r, victim, traffic); err != nil {
			return nil, fmt.Errorf("after killing %s: %w", victim.Name, err)
		}
		progress("killed %s: back after %.2f s", victim.Name, seconds(lengths[turn]))
	}
	tally, err := traffic.Finish(ctx)
	slices.Sort(lengths)
	result.MedianS, result.MaxS = seconds((lengths[(kills-1)/2]+lengths[kills/2])/2), seconds(lengths[kills-1])
	result.Lost, result.Repeated, result.Reordered, result.Acknowledged = tally.Lost, tally.Repeated, tally.Reordered, tally.Acknowledged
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
