package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/wsn/services"
)

type servicesResult struct {
	// Of so many calls, some have failed, and the broker has repeated others after the kill.
	Calls    int `json:"calls"`
	Failed   int `json:"failed"`
	Repeated int `json:"repeated"`
	// The slow instance's share of the calls, from many callers and from one.
	SlowShare      float64 `json:"slow_share"`
	SlowShareAlone float64 `json:"slow_share_alone"`
	DirectMs       float64 `json:"direct_ms"`
	AddedMs        float64 `json:"added_ms"`
	Advertisements int     `json:"advertisements"`
	DiscoverMs     float64 `json:"discover_ms"`
}

// servicesRun is one node, with instances that come and go.
type servicesRun struct {
	*rig.Lone
	servicesResult
	calls int
}

const (
	callers   = 16
	usualCall = 2 * time.Millisecond
)

func servicesCommand() *cobra.Command {
	return command("services", "Kill and slow the instances of a service, and time the proxy and discovery", belfry, func(ctx context.Context, l lab) (any, error) {
		n, err := rig.StartLone(ctx, l.binary, rig.PortsFrom(0))
		if err != nil {
			return nil, err
		}
		defer n.Close()
		r := &servicesRun{Lone: n, calls: 30_000, servicesResult: servicesResult{Advertisements: 10_000}}
		if l.quick {
			r.calls, r.Advertisements = 3000, 1000
		}
		for _, step := range []func(context.Context) error{r.killOne, r.slowOne, r.timeProxy, r.timeDiscovery} {
			if err := step(ctx); err != nil {
				return nil, err
			}
		}
		if r.Failed > 0 || r.Repeated == 0 || max(r.SlowShare, r.SlowShareAlone) >= 0.15 {
			err = errors.New("calls have failed, the kill has hit none, or the slow instance has had too many")
		}
		return r.servicesResult, err
	})
}

func (r *servicesRun) advertise(ctx context.Context, ad services.Advertisement) (string, error) {
	body, _ := json.Marshal(ad) // it has nothing that JSON lacks
	var made services.Instance
	err := rest.Call(ctx, http.MethodPost, r.URL+"/api/v1/instances", body, &made)
	return made.ID, err
}

// offer starts an instance for each time that a call is to take, and returns them with their ids, until stop is called.
func (r *servicesRun) offer(ctx context.Context, service string, takes ...time.Duration) (all []*instance, ids []string, stop func(), err error) {
	stop = func() {
		for _, i := range all {
			i.kill()
		}
	}
	for _, d := range takes {
		i, err := startInstance(ctx, d)
		if err != nil {
			return all, nil, stop, err
		}
		all = append(all, i)
		id, err := r.advertise(ctx, services.Advertisement{Service: service, Address: i.url, Terms: &services.Terms{Idempotent: []string{"echo"}}})
		if ids = append(ids, id); err != nil {
			return all, nil, stop, err
		}
	}
	return all, ids, stop, nil
}

// load makes calls from some callers, and counts them by the instance that has answered, or under "" if they have failed.
func (r *servicesRun) load(ctx context.Context, service string, callers, calls int, before func(number int)) map[string]int {
	counts := map[string]int{}
	var next atomic.Int64
	var mu sync.Mutex
	var calling sync.WaitGroup
	for range callers {
		calling.Go(func() {
			for number := int(next.Add(1)); number <= calls && ctx.Err() == nil; number = int(next.Add(1)) {
				before(number)
				id, err := echo(ctx, r.URL+services.Path+service, number)
				mu.Lock()
				if err != nil {
					if id = ""; counts[id] == 0 {
						progress("%v", err)
					}
				}
				counts[id]++
				mu.Unlock()
			}
		})
	}
	calling.Wait()
	return counts
}

func (r *servicesRun) killOne(ctx context.Context) error {
	progress("killing one of three instances under %d callers", callers)
	all, ids, stop, err := r.offer(ctx, "killed", usualCall, usualCall, usualCall)
	defer stop()
	if err != nil {
		return err
	}
	counts := r.load(ctx, "killed", callers, r.calls, func(number int) {
		if number == r.calls/2 {
			all[0].kill()
		}
	})
	var killed services.Instance
	if err := rest.Call(ctx, http.MethodGet, r.URL+"/api/v1/instances/"+ids[0], nil, &killed); err != nil {
		return err
	}
	r.Calls, r.Failed, r.Repeated = r.calls, counts[""], int(killed.Figures.Failures)
	return nil
}

func (r *servicesRun) slowOne(ctx context.Context) error {
	progress("making one of three ten times slower")
	_, ids, stop, err := r.offer(ctx, "slowed", 10*usualCall, usualCall, usualCall)
	defer stop()
	if err != nil {
		return err
	}
	share := func(callers, calls int) float64 {
		counts := r.load(ctx, "slowed", callers, calls, func(int) {})
		r.Calls, r.Failed = r.Calls+calls, r.Failed+counts[""]
		return math.Round(1000*float64(counts[ids[0]])/float64(calls)) / 1000
	}
	r.SlowShareAlone, r.SlowShare = share(1, r.calls/10), share(callers, r.calls)
	return nil
}

// timeProxy takes turns between calls to an instance and the same through the node.
func (r *servicesRun) timeProxy(ctx context.Context) error {
	progress("timing calls with and without the proxy")
	all, _, stop, err := r.offer(ctx, "timed", 0)
	defer stop()
	if err != nil {
		return err
	}
	var times [2][]float64
	for number := range r.calls / 3 {
		began := time.Now()
		if _, err := echo(ctx, [...]string{all[0].url, r.URL + services.Path + "timed"}[number%2], number); err != nil {
			return err
		}
		times[number%2] = append(times[number%2], float64(time.Since(began).Microseconds()))
	}
	r.DirectMs, r.AddedMs = median(times[0])/1000, (median(times[1])-median(times[0]))/1000
	return nil
}

// timeDiscovery asks for one in a hundred of the advertisements, with another query each time.
func (r *servicesRun) timeDiscovery(ctx context.Context) error {
	progress("searching %d advertisements", r.Advertisements)
	all, _, stop, err := r.offer(ctx, "found", 0)
	defer stop()
	if err != nil {
		return err
	}
	err = forEach(ctx, r.Advertisements, func(ctx context.Context, number int) error {
		_, err := r.advertise(ctx, services.Advertisement{
			Service: fmt.Sprint("bar", number/10), Address: fmt.Sprint(all[0].url, number), Lease: "1h", Attributes: map[string]any{"price": number % 7},
			Description: fmt.Sprintf(`<menu><name>Bar %d</name><softdrinks><name>tonic</name><price>0.50</price></softdrinks>`+
				`<softdrinks><name>cola</name><price>%d</price></softdrinks><pizza size="large"><price>9</price></pizza></menu>`, number, 1+number%100),
		})
		return err
	})
	var times []float64
	for price := 1; price <= 25 && err == nil; price++ {
		query := url.Values{"filter": {fmt.Sprintf("/menu/softdrinks[price > %d.80 and price < %d] and $price < 7", price, price+2)}, "limit": {"1000"}}
		var found rest.Page[services.Instance]
		began := time.Now()
		err = rest.Call(ctx, http.MethodGet, r.URL+"/api/v1/instances?"+query.Encode(), nil, &found)
		if times = append(times, float64(time.Since(began).Microseconds())); err == nil && len(found.Items) != r.Advertisements/100 {
			err = fmt.Errorf("a search has found %d, and not %d", len(found.Items), r.Advertisements/100)
		}
	}
	if err == nil {
		r.DiscoverMs = median(times) / 1000
	}
	return err
}
