package main

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/wsn/retry"
)

type catchupResult struct {
	BacklogMiB int `json:"backlog_mib"`
	// These three are of the last refilling, which is not crashed.
	Seconds    float64 `json:"seconds"`
	During     int     `json:"acknowledged_during"`
	MaxDelayS  float64 `json:"max_delay_s"`
	PeakRSSMiB int     `json:"peak_rss_mib"`
	// These are of the traffic, and Damaged counts what the new replica did not give back of the backlog.
	Lost      int `json:"lost"`
	Repeated  int `json:"repeated"`
	Reordered int `json:"reordered"`
	Damaged   int `json:"damaged"`
}

func catchupCommand() *cobra.Command {
	const least = 128 // or the refilling is over before it can be crashed
	var mib int
	cmd := command("catchup", "Wipe a node whose home has a large backlog, and crash its refilling at each end", belfry,
		func(ctx context.Context, l lab) (any, error) {
			if l.quick {
				mib = least
			}
			return catchup(ctx, l, max(mib, least))
		})
	cmd.Flags().IntVar(&mib, "mib", 2048, "size of the backlog; the disk needs five times as much")
	return cmd
}

func catchup(ctx context.Context, l lab, mib int) (any, error) {
	r, err := rig.Start(ctx, l.binary, 3, rig.PortsFrom(0), noEviction...)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	memory := watchMemory(ctx, r)
	defer memory()
	o, err := topology.Fetch(ctx, r.Nodes[0].URL)
	if err != nil {
		return nil, err
	}
	// A named subscription is kept by the first home, which is the founder's.
	victim := r.Named(o.Nodes()[0].Name)
	const messageBytes = 64 << 10
	progress("filling a backlog of %d MiB", mib)
	waiting, err := newBacklog(ctx, victim.URL, messageBytes)
	if err == nil {
		err = waiting.fill(ctx, mib<<20/messageBytes)
	}
	if err != nil {
		return nil, err
	}
	traffic, err := rig.StartTraffic(ctx, "catchup", r.URLs(), 5*time.Millisecond)
	if err != nil {
		return nil, err
	}
	result := &catchupResult{BacklogMiB: mib}
	if err := crashRefilling(ctx, r, victim, o.Nodes()[0].Home, mib); err != nil {
		return nil, err
	}
	if err := timeRefilling(ctx, r, traffic, result); err != nil {
		return nil, err
	}
	tally, err := traffic.Finish(ctx)
	result.Lost, result.Repeated, result.Reordered = tally.Lost, tally.Repeated, tally.Reordered
	progress("draining the backlog from the new replica")
	result.Damaged, result.PeakRSSMiB = waiting.drain(ctx), memory()
	if result.Damaged > 0 {
		err = errors.Join(err, errors.New("the backlog is damaged"))
	}
	return result, err
}

// crashRefilling wipes a node, and kills first it and then the sender in the middle of a transfer.
func crashRefilling(ctx context.Context, r *rig.Rig, victim *rig.Node, home string, mib int) error {
	victim.Kill()
	if err := errors.Join(os.RemoveAll(victim.Data), victim.Start()); err != nil {
		return err
	}
	for _, killSender := range []bool{false, true} {
		leader, err := midTransfer(ctx, victim, home, mib)
		if err != nil {
			return err
		}
		killed := victim
		if killSender {
			killed = r.Named(leader)
		}
		progress("killing %s while %s refills %s", killed.Name, leader, victim.Name)
		killed.Kill()
		if err := killed.Start(); err != nil {
			return err
		}
	}
	return nil
}

// midTransfer waits until a node's process has taken in a quarter of the backlog, and returns the sender.
func midTransfer(ctx context.Context, victim *rig.Node, home string, mib int) (leader string, err error) {
	for taken := 0.0; taken < float64(mib<<20/4); taken, _ = victim.Metric(ctx, "snapshot_received_bytes_total") {
		if err := retry.Wait(ctx, 10*time.Millisecond); err != nil {
			return "", err
		}
	}
	o, err := topology.Fetch(ctx, victim.URL)
	if err != nil {
		return "", err
	}
	if s := o.Shard(home); s.Leader != "" && s.Leader != victim.Name {
		return s.Leader, nil
	}
	return "", errors.New("the refilling was over before it could be crashed: try a larger --mib")
}

func timeRefilling(ctx context.Context, r *rig.Rig, traffic *rig.Traffic, result *catchupResult) error {
	if _, err := traffic.Flow(ctx); err != nil { // after the sender's death
		return err
	}
	began, before := time.Now(), traffic.Tally()
	refilling, refilled := context.WithCancel(ctx)
	var probing sync.WaitGroup
	probing.Go(func() {
		for refilling.Err() == nil {
			asked := time.Now()
			_, _ = traffic.Flow(ctx) // a standstill shows as a delay
			result.MaxDelayS = max(result.MaxDelayS, seconds(time.Since(asked)))
		}
	})
	err := r.Settle(ctx)
	result.Seconds, result.During = seconds(time.Since(began)), traffic.Tally().Acknowledged-before.Acknowledged
	refilled()
	probing.Wait()
	return err
}

// watchMemory returns what stops it, and gives the most that any node has had, in MiB.
func watchMemory(ctx context.Context, r *rig.Rig) (stop func() int) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	var peak int64
	watching.Go(func() {
		for retry.Wait(ctx, 200*time.Millisecond) == nil {
			for _, n := range r.Nodes {
				usage, _ := n.Usage() // or it is down
				peak = max(peak, usage.Peak)
			}
		}
	})
	return func() int {
		cancel()
		watching.Wait()
		return int(peak >> 20)
	}
}
