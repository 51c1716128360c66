package faults

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/cmd/internal/rig/ledger"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// flags shorten the waits that a run would spend its time on. The long push time-out
// turns any delay by a consumer that hangs into a standstill.
var flags = []string{"--rebuild-after", "3s", "--retry-max", "500ms", "--stop-delay", "1ms", "--push-timeout", "1h"}

// overlay is a rig whose members come and go.
type overlay struct {
	*rig.Rig
	clusters []rig.Cluster

	mu      sync.Mutex
	members []*member
}

// ThreeOfThree is the usual overlay. One of its clusters is a star.
func ThreeOfThree() []rig.Cluster {
	clusters := rig.Clusters(3, 3)
	clusters[2].Flags = []string{"--routing", "star"}
	return clusters
}

func (s Schedule) flags() []string {
	switch {
	case s.Spread:
		return slices.Concat(flags, []string{"--placement", "spread"})
	case s.breaksMoves(): // whose steps are logged
		return slices.Concat(flags, []string{"--log-level", "debug"})
	}
	return flags
}

func startOverlay(ctx context.Context, binary string, clusters []rig.Cluster, flags []string, ports *rig.Ports) (*overlay, error) {
	r, err := rig.StartOverlay(ctx, binary, clusters, ports, flags...)
	if err != nil {
		return nil, err
	}
	o := &overlay{Rig: r, clusters: clusters}
	for _, n := range r.Nodes {
		o.members = append(o.members, &member{Node: n})
	}
	return o, nil
}

func (o *overlay) all() []*member {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.members)
}

func (o *overlay) clusterOf(one *member) []*member {
	return slices.DeleteFunc(o.all(), func(m *member) bool { return m.Cluster != one.Cluster })
}

func (o *overlay) add(cluster string) (*member, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	n, err := o.Add(o.clusters[slices.IndexFunc(o.clusters, func(c rig.Cluster) bool { return c.Name == cluster })])
	if err != nil {
		return nil, err
	}
	m := &member{Node: n}
	o.members = append(o.members, m)
	return m, n.Start()
}

func (o *overlay) forget(m *member) {
	_, _ = m.stop(os.Kill) // for good, whichever faults are healed later
	o.mu.Lock()
	defer o.mu.Unlock()
	o.Forget(m.Node)
	o.members = slices.DeleteFunc(o.members, func(other *member) bool { return other == m })
}

func (o *overlay) settle(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, ledger.Patience)
	defer cancel()
	return o.Settle(ctx)
}

// until tries something until it works.
func until(ctx context.Context, failure string, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, ledger.Patience)
	defer cancel()
	for {
		err := try()
		if err == nil {
			return nil
		}
		if retry.Wait(ctx, 50*time.Millisecond) != nil {
			return fmt.Errorf("%s: %w", failure, err)
		}
	}
}
