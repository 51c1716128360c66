package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/cmd/internal/rig/partner"
	"github.com/belfry-mq/belfry/cmd/internal/rig/wire"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// A is at the far site, and free. B takes long, and is pinned with the coordinator. Once the link is slow, an
// instance is still within the threshold at A, and over it from B on. So only a push-back can move A.
const threshold, timeOfB, slowDelay = 700 * time.Millisecond, 400 * time.Millisecond, 200 * time.Millisecond

type recovery struct {
	Recovered bool `json:"threshold_recovered"`
	// RecoveryS is from the slowing of the link to the broker's word that the goal is met again.
	RecoveryS float64 `json:"recovery_s"`
	// ResponseMs has what a caller sees before, while the goal is broken, and after.
	ResponseMs [3]float64 `json:"response_ms"`
	Threshold  overhead   `json:"threshold"`
}

func (r *recovery) run(ctx context.Context, l lab) error {
	ctx, end := context.WithCancel(ctx)
	var delay atomic.Int64
	way := func(context.Context, int) time.Time { return time.Now().Add(time.Duration(delay.Load())) }
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		wire.Link{Out: way, Back: way, PacketBytes: 64 << 10}.Connect(ctx, w, r)
	}))
	defer proxy.Close()
	defer end()
	sites, err := rig.StartOverlay(ctx, l.binary, rig.Clusters(2, 1), rig.PortsFrom(0), "--peer-proxy", proxy.URL, "--outbound-only=false", "--placement", "isolated")
	if err != nil {
		return err
	}
	defer sites.Close()
	tasks := httptest.NewServer(partner.Service(func(m partner.Message) (string, bool) {
		return partner.Text("done"), retry.Wait(ctx, map[string]time.Duration{"/B": timeOfB}[m.Path]) == nil
	}))
	defer tasks.Close()
	u := partner.Echoing("ask", []string{"A", "B"}, partner.Ask("A", "$in", "A")+partner.Ask("B", "$A", "out"),
		fmt.Sprintf("partners: {A: {address: '%s/A', node: n2}, B: '%[1]s/B'}", tasks.URL))
	u.SLA = fmt.Sprintf("goal: response time under %v\npins: {coordinator: n1, B: n1}", threshold)
	p, err := partner.Deploy(ctx, sites.Nodes[0].URL, u)
	if err != nil {
		return err
	}
	var latest atomic.Int64
	var callers sync.WaitGroup
	defer callers.Wait()
	defer end()
	callers.Go(func() {
		for retry.Wait(ctx, 200*time.Millisecond) == nil {
			callers.Go(func() {
				sent := time.Now()
				if reply, err := partner.Call(ctx, p.Address, "ask", partner.Text("1")); err == nil && reply.Status == http.StatusOK {
					latest.Store(time.Since(sent).Milliseconds())
				}
			})
		}
	})
	var report workflow.SLAReport
	var slowed time.Time
	for i, state := range []string{workflow.Met, workflow.Violated, workflow.Met} {
		err := within(ctx, time.Minute, "the goal to be "+state, func() (bool, error) {
			err := rest.Call(ctx, http.MethodGet, sites.Nodes[0].URL+"/api/v1"+workflow.Path+p.Name+"/sla", nil, &report)
			return report.State == state, err
		})
		if r.ResponseMs[i] = float64(latest.Load()); err != nil {
			return err
		}
		if progress("the goal is %s, and a call takes %v ms", state, r.ResponseMs[i]); i == 0 {
			slowed = time.Now()
			delay.Store(int64(slowDelay))
		}
	}
	a := report.Agents[0]
	r.RecoveryS = seconds(report.Since.Sub(slowed))
	r.Recovered = a.LastMove != nil && a.LastMove.Cause == workflow.ForPushBack && r.ResponseMs[2] < float64(threshold.Milliseconds())
	_, err = r.Threshold.read(ctx, sites, p.Name)
	return err
}
