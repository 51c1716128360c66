package placement

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"maps"
	"math"
	"runtime"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/workflow/sla"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

const probeService, pingService = "placement-probe", "placement-ping"

const (
	estimateWithin = 3 * time.Second
	// readingLasts is how long all who ask share one measurement.
	readingLasts = time.Second
	// tries is how many are taken of a time, of which the least counts. The others have met a pause.
	tries = 3
)

// estimators has the latest readings. Its zero value is ready.
type estimators struct {
	mu       sync.Mutex
	readings map[string]*reading
	ahead    sync.Map // seconds, by home
}

type reading struct {
	at   time.Time
	take func() (float64, error)
}

// read returns what measure has lately said.
func (e *estimators) read(what string, measure func() (float64, error)) (float64, error) {
	e.mu.Lock()
	maps.DeleteFunc(e.readings, func(_ string, r *reading) bool { return time.Since(r.at) > readingLasts })
	if e.readings == nil {
		e.readings = map[string]*reading{}
	}
	if e.readings[what] == nil {
		e.readings[what] = &reading{time.Now(), sync.OnceValues(measure)}
	}
	r := e.readings[what]
	e.mu.Unlock()
	return r.take()
}

func (p *Placer) probed(ctx context.Context, _ *peer.Stream, probe *Probe) (*Estimate, error) {
	return p.estimate(ctx, probe), nil
}

// estimate runs the estimators that a probe names.
func (p *Placer) estimate(ctx context.Context, probe *Probe) *Estimate {
	ctx, cancel := context.WithTimeout(ctx, estimateWithin)
	defer cancel()
	e := &Estimate{Trips: map[string]float64{}, Onward: p.onward()}
	var mu sync.Mutex
	var running sync.WaitGroup
	run := func(wanted bool, what string, measure func() (float64, error), keep func(float64)) {
		if !wanted {
			return
		}
		running.Go(func() {
			if value, err := p.estimators.read(what, measure); err == nil {
				mu.Lock()
				defer mu.Unlock()
				keep(value)
			}
		})
	}
	for _, to := range probe.Trips[:min(len(probe.Trips), maxTrips)] {
		run(to != p.Name, to, func() (float64, error) { return p.trip(ctx, probe.Process, to) }, func(trip float64) { e.Trips[to] = trip })
	}
	run(probe.Load, "load", func() (float64, error) { return float64(p.Agents.Load()), nil }, func(load float64) { e.Load = load })
	run(probe.Busy, "busy", func() (float64, error) { return busy(ctx) }, func(share float64) { e.Busy = share })
	run(probe.Commit, "commit", func() (float64, error) {
		return quickest(func() error { return p.Shard.Do(new(shard.Command)) })
	}, func(took float64) { e.Commit = took })
	run(probe.Effort, "effort", effort, func(took float64) { e.Effort = took })
	running.Wait()
	return e
}

func quickest(do func() error) (float64, error) {
	least := math.Inf(1)
	for range tries {
		began := time.Now()
		if err := do(); err != nil {
			return 0, err
		}
		least = min(least, time.Since(began).Seconds())
	}
	return least, nil
}

// trip returns the time there and back to a home's leader, or that to connect to a URL.
func (p *Placer) trip(ctx context.Context, process, to string) (float64, error) {
	if sla.IsURL(to) {
		took, err := p.Client.Reach(ctx, to, estimateWithin)
		return took.Seconds(), err
	}
	stream, err := p.Node.Open(ctx, to, peer.Data, pingService)
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	p.spent(process, tries*(1+8))
	least, ahead := math.Inf(1), 0.0
	for range tries {
		began, theirs := p.Shard.Now(), make([]byte, 8)
		if _, err := stream.Write([]byte{0}); err != nil {
			return 0, err
		} else if _, err := io.ReadFull(stream, theirs); err != nil {
			return 0, err
		}
		if trip := p.Shard.Now().Sub(began).Seconds(); trip < least {
			least, ahead = max(trip, 0), time.Unix(0, int64(binary.BigEndian.Uint64(theirs))).Sub(began).Seconds()-trip/2
		}
	}
	p.estimators.ahead.Store(to, ahead)
	return least, nil
}

// pinged answers each byte with the time.
func (p *Placer) pinged(_ context.Context, stream *peer.Stream) {
	for range tries {
		if _, err := io.ReadFull(stream, []byte{0}); err != nil {
			return
		}
		_, _ = stream.Write(binary.BigEndian.AppendUint64(nil, uint64(p.Shard.Now().UnixNano()))) // or the next read fails
	}
}

// clocks returns how far those of some homes were ahead at their last pings.
func (e *estimators) clocks(homes []string) map[string]float64 {
	clocks := map[string]float64{}
	for _, at := range homes {
		if ahead, pinged := e.ahead.Load(at); pinged {
			clocks[at] = ahead.(float64)
		}
	}
	return clocks
}

var sampleXML = append(append([]byte("<list>"), bytes.Repeat([]byte(`<item key="value">some text</item>`), 500)...), "</list>"...)

// effort times some reading of XML, which is most of what an agent does.
func effort() (float64, error) {
	return quickest(func() error {
		_, err := xpath.Parse(sampleXML)
		return err
	})
}

// busy returns the share of its processors that the node uses for a moment.
func busy(ctx context.Context) (float64, error) {
	const moment = 500 * time.Millisecond
	before := processorSeconds()
	err := retry.Wait(ctx, moment)
	return (processorSeconds() - before) / moment.Seconds() / float64(runtime.GOMAXPROCS(0)), err
}

// processorSeconds asks the collector of metrics, which knows each system's way. It is 0 on one that has none.
func processorSeconds() float64 {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	families, _ := registry.Gather() // or it has only some
	for _, family := range families {
		if family.GetName() == "process_cpu_seconds_total" {
			return family.Metric[0].Counter.GetValue()
		}
	}
	return 0
}
