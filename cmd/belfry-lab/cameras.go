package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/cmd/internal/rig/camera"
	"github.com/belfry-mq/belfry/wsn/retry"
)

type camerasResult struct {
	Cameras int `json:"cameras"`
	Clients int `json:"clients"`
	Events  int `json:"events"`
	// Lost and Repeated are sums over the clients.
	Lost     int `json:"lost"`
	Repeated int `json:"repeated"`
	// UpstreamSubscriptions counts all that the cameras have ever given.
	UpstreamSubscriptions int     `json:"upstream_subscriptions"`
	RSSMiB                int     `json:"rss_mib"`
	Cores                 float64 `json:"cores"`
	// The delays are from a camera to a client.
	DelayMs    float64 `json:"delay_ms"`
	DelayP99Ms float64 `json:"delay_p99_ms"`
}

// camerasRun is one node, its cameras and its clients.
type camerasRun struct {
	*rig.Lone
	camerasResult
	fleet   []*camera.Camera
	seconds int
	began   time.Time
}

func camerasCommand() *cobra.Command {
	return command("cameras", "Follow a fleet of simulated cameras for some ONVIF clients", belfry, func(ctx context.Context, l lab) (any, error) {
		r := &camerasRun{camerasResult: camerasResult{Cameras: 1000, Clients: 20}, seconds: 60}
		if l.quick {
			r.Cameras, r.seconds = 100, 5
		}
		defer r.close()
		if err := r.start(ctx, l); err != nil {
			return nil, err
		} else if err := r.run(ctx); err != nil {
			return nil, err
		}
		if r.Lost+r.Repeated > 0 || r.UpstreamSubscriptions != r.Cameras || r.RSSMiB >= 300 {
			return r.camerasResult, errors.New("events were lost or repeated, a camera has not had exactly one subscription, or the node has taken 300 MiB")
		}
		return r.camerasResult, nil
	})
}

func (r *camerasRun) close() {
	if r.Lone != nil {
		_ = r.Close() // it has been measured
	}
	for _, c := range r.fleet {
		c.Close()
	}
}

// start returns when the node follows all. Half of them want HTTP Digest.
func (r *camerasRun) start(ctx context.Context, l lab) (err error) {
	progress("subscribing to %d cameras", r.Cameras)
	dir, config := filepath.Dir(l.binary), []byte("sources:\n")
	for i := range r.Cameras {
		c, err := camera.Start(camera.Config{User: "admin", Password: "secret", Habits: camera.Habit(i%2) * camera.Digest})
		if err != nil {
			return err
		}
		c.Set("none", "false")
		r.fleet, config = append(r.fleet, c), fmt.Appendf(config, "  c%d: {url: %q, user: admin, password-file: password}\n", i, c.URL)
	}
	err = errors.Join(os.WriteFile(filepath.Join(dir, "password"), []byte("secret"), 0o600), os.WriteFile(filepath.Join(dir, "belfry.yaml"), config, 0o600))
	if err != nil {
		return err
	} else if r.Lone, err = rig.StartLone(ctx, l.binary, rig.PortsFrom(0), "--config", filepath.Join(dir, "belfry.yaml")); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for told := 0.0; err == nil && told < float64(r.Cameras); {
		told, err = r.Metric(ctx, "source_events_total")
		err = cmp.Or(err, retry.Wait(ctx, 100*time.Millisecond))
	}
	return err
}

func (r *camerasRun) run(ctx context.Context) error {
	progress("sending an event a second from each, for %d s, to %d clients", r.seconds, r.Clients)
	r.Events = r.Cameras * r.seconds
	clients, pulling := make([]*cameraClient, r.Clients), new(errgroup.Group)
	for i := range clients {
		clients[i] = &cameraClient{camerasRun: r, got: make([]bool, r.Events)}
		if err := clients[i].subscribe(ctx); err != nil {
			return err
		}
	}
	before, err := r.Usage()
	r.began = time.Now()
	for _, c := range clients {
		pulling.Go(func() error { return c.pull(ctx) })
	}
	for number := 0; number < r.Events && retry.Wait(ctx, time.Until(r.due(number))) == nil; number++ {
		r.fleet[number%r.Cameras].Set("none", fmt.Sprint("#", number))
	}
	err = cmp.Or(pulling.Wait(), err)
	after, usageErr := r.Usage()
	r.RSSMiB, r.Cores = int(after.Peak>>20), math.Round(100*float64(after.CPU-before.CPU)/float64(time.Since(r.began)))/100
	var delays []float64
	for _, c := range clients {
		r.Lost, r.Repeated, delays = r.Lost+r.Events-len(c.delays), r.Repeated+c.repeated, append(delays, c.delays...)
	}
	for _, c := range r.fleet {
		r.UpstreamSubscriptions += c.Tally().Made
	}
	if slices.Sort(delays); len(delays) > 0 {
		r.DelayMs, r.DelayP99Ms = delays[len(delays)/2], delays[len(delays)*99/100]
	}
	return cmp.Or(err, usageErr)
}

func (r *camerasRun) due(number int) time.Time {
	return r.began.Add(time.Duration(number) * time.Second / time.Duration(r.Cameras))
}
