package main

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/cmd/internal/rig/wire"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/wsn/retry"
)

const (
	deadline = time.Second
	// The consumer, or else the link, can take half of the 100 events a second.
	slowConsumer       = 20 * time.Millisecond
	thinLink, thinWait = 1_000_000 / 8, 200 * time.Millisecond
	eventBytes         = thinLink / 50
	oneClass           = "classes: [{name: all, weight: 1, deadline: 1s}]"
)

var overloadRates = [classCount]float64{10, 10, 40, 40}

type edorResult struct {
	// An EDOR is the share of the critical events that the consumer had finished with within the deadline.
	CriticalEDOR float64 `json:"critical_edor"`
	FifoEDOR     float64 `json:"fifo_edor"`
	// LowShare is LowFraction over LowEntitled, which are both of all that was delivered.
	LowShare    float64 `json:"low_share"`
	LowFraction float64 `json:"low_fraction"`
	LowEntitled float64 `json:"low_entitled"`
	// The broker is told how thin the link is, by link-bandwidth, except for WanEDORUntold.
	WanEDOR       float64 `json:"wan_edor"`
	WanFifoEDOR   float64 `json:"wan_fifo_edor"`
	WanEDORUntold float64 `json:"wan_edor_untold"`
	// The share that was delivered during the run shows how real the overload was.
	Delivered    float64 `json:"delivered"`
	WanDelivered float64 `json:"wan_delivered"`
	Critical     int     `json:"critical_events"`
	Seconds      float64 `json:"seconds"`
}

func edorCommand() *cobra.Command {
	return command("edor", "Overload a consumer, and a thin link, twofold, and count the critical events that are on time", belfry, runEDOR)
}

func runEDOR(ctx context.Context, l lab) (any, error) {
	length := time.Minute
	if l.quick {
		length = 15 * time.Second
	}
	slow, fifo := &overload{rules: byUrgency}, &overload{rules: oneClass}
	told := []string{"--link-bandwidth", "c1/c2=115kB"} // a little under what it carries
	wan, wanFifo := &overload{rules: byUrgency, thin: true, flags: told}, &overload{rules: oneClass, thin: true, flags: told}
	untold := &overload{rules: byUrgency, thin: true}
	runs, ctx := errgroup.WithContext(ctx)
	ports := rig.PortsFrom(0)
	for _, o := range []*overload{slow, fifo, wan, wanFifo, untold} {
		o.length = length
		runs.Go(func() error { return o.run(ctx, l, ports) })
	}
	if err := runs.Wait(); err != nil {
		return nil, err
	}
	published, delivered := slow.counts()
	r := edorResult{
		CriticalEDOR: slow.edor(), FifoEDOR: fifo.edor(), WanEDOR: wan.edor(), WanFifoEDOR: wanFifo.edor(), WanEDORUntold: untold.edor(),
		LowFraction: delivered[low] / sum(delivered), LowEntitled: entitled(published, sum(delivered))[low] / sum(delivered),
		Delivered: slow.deliveredShare(), WanDelivered: wan.deliveredShare(), Critical: int(published[critical]), Seconds: length.Seconds(),
	}
	r.LowShare = r.LowFraction / r.LowEntitled
	return r, nil
}

// overload is one run, from a publisher in one cluster to a consumer in another.
type overload struct {
	events
	rules  string
	flags  []string
	thin   bool
	length time.Duration
}

func (o *overload) run(ctx context.Context, l lab, ports *rig.Ports) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	clusters, work := rig.Clusters(2, 1), slowConsumer
	if o.thin {
		work, o.padding = 0, eventBytes
		ways := []wire.Way{wire.Bottleneck(thinLink, thinWait), wire.Bottleneck(thinLink, thinWait)}
		for i := range clusters {
			link := wire.Link{Out: ways[i], Back: ways[1-i], PacketBytes: 1460}
			proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { link.Connect(ctx, w, r) }))
			defer proxy.Close()
			clusters[i].Flags = []string{"--peer-proxy", proxy.URL, "--outbound-only=false"}
		}
	}
	o.add(0, overloadRates, o.length, func(*rand.Rand) time.Duration { return work })
	r, err := rig.StartOverlay(ctx, l.binary, clusters, ports, o.flags...)
	if err != nil {
		return err
	}
	defer r.Close()
	if err := prioritise(ctx, r, o.rules); err != nil {
		return err
	}
	_, stop, err := o.subscribe(ctx, r.Nodes[1], 1)
	if err != nil {
		return err
	}
	defer stop()
	if err := retry.Wait(ctx, 2*time.Second); err != nil { // as rules come well before the alarms, and new classes dial their own connections
		return err
	}
	if err := o.publish(ctx, r.Nodes[0]); err != nil {
		return err
	}
	return retry.Wait(ctx, deadline)
}

func (o *overload) edor() float64 {
	var all, onTime float64
	for _, e := range o.list {
		if e.class == critical {
			if all++; e.answered > 0 && e.answered-e.published <= deadline {
				onTime++
			}
		}
	}
	return onTime / all
}

// counts returns the events of each class, and those that were delivered while publishing went on.
func (o *overload) counts() (published, delivered [classCount]float64) {
	for _, e := range o.list {
		if published[e.class]++; e.answered > 0 && e.answered <= o.length {
			delivered[e.class]++
		}
	}
	return published, delivered
}

func (o *overload) deliveredShare() float64 {
	published, delivered := o.counts()
	return sum(delivered) / sum(published)
}

// entitled shares out a capacity by the default weights. What a class does not want goes to the others.
func entitled(wanted [classCount]float64, capacity float64) (shares [classCount]float64) {
	const step = 0.001
	classes := sched.DefaultClasses().List
	for level := step; sum(shares) < min(capacity, sum(wanted)); level += step {
		for i, class := range classes {
			shares[i] = min(wanted[i], level*float64(class.Weight))
		}
	}
	return shares
}

func sum(values [classCount]float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}
