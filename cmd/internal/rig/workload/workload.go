// Package workload is the clients of one run of the fault suite: publishers of
// several kinds, subscribers that stay, and others that come and go.
package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/cmd/internal/rig/ledger"
	"github.com/belfry-mq/belfry/sdk"
)

// Workload runs until its context ends.
type Workload struct {
	*ledger.Ledger
	// Each of these counts the faults that want it so. The consumers that they
	// strike are one that pulls and one that is pushed to.
	LosingReplies, SlowConsumers, DeadConsumers atomic.Int32
	// Churn has visitors come and go from now on.
	Churn func()

	fail func(error)
	// wanted is how many more messages must be acknowledged.
	wanted  atomic.Int64
	sites   []site
	stayers []stayer
	// busy has the publishers and the visitors, and serving the rest.
	busy, serving sync.WaitGroup
	stop          context.CancelFunc
}

// site is where a client is. The publisher of the same index is there too.
type site struct {
	topology.Node
	cluster string
	client  *sdk.Client
}

// Start returns once messages flow. Whatever goes wrong later, other than with a message, is told to fail.
func Start(ctx context.Context, seed uint64, messages int, overlay topology.Overlay, fail func(error)) (*Workload, error) {
	w, dice := &Workload{fail: fail}, rand.New(rand.NewPCG(seed, 1))
	w.wanted.Store(int64(messages))
	transport := &http.Transport{MaxIdleConnsPerHost: 16}
	context.AfterFunc(ctx, transport.CloseIdleConnections)
	web := &http.Client{Transport: lossy{transport, w}}
	for _, c := range overlay.Clusters {
		for _, n := range c.Nodes {
			client, err := rig.NewClient(n.URL, sdk.WithHTTPClient(web))
			if err != nil {
				return w, err
			}
			w.sites = append(w.sites, site{n, c.Name, client})
		}
	}
	slices.SortFunc(w.sites, func(a, b site) int { return strings.Compare(a.Name, b.Name) })
	dice.Shuffle(len(w.sites), func(i, j int) { w.sites[i], w.sites[j] = w.sites[j], w.sites[i] })
	w.sites = append(w.sites, w.sites[0]) // for the plain publisher
	w.Ledger = ledger.New(fmt.Sprint("run", seed), len(w.sites))

	var pacing context.Context
	pacing, w.stop = context.WithCancel(ctx)
	if err := w.startStayers(ctx, dice); err != nil {
		return w, err
	}
	w.startPublishers(ctx, pacing, web, dice)
	w.Churn = func() { w.busy.Go(func() { w.churn(ctx, pacing, dice) }) }
	return w, w.Flows(ctx)
}

// Flows waits until new messages get from every publisher to every subscriber that
// stays, but for those in some clusters, and consumers that are slow or dead.
func (w *Workload) Flows(ctx context.Context, except ...string) error {
	var publishers []*ledger.Publisher
	for i, p := range w.Publishers {
		if !slices.Contains(except, w.sites[i].cluster) {
			publishers = append(publishers, p)
		}
	}
	ailing := w.SlowConsumers.Load()+w.DeadConsumers.Load() > 0
	return w.Flow(ctx, publishers, w.staying(func(s stayer) bool { return !slices.Contains(except, s.cluster) && (!s.frail || !ailing) }))
}

// String says where the publishers are.
func (w *Workload) String() string {
	var places []string
	for i, s := range w.sites {
		places = append(places, fmt.Sprintf("%d at %s (%s)", i+1, s.Name, s.Home))
	}
	return "publishers " + strings.Join(places, ", ")
}

// Enough reports whether as many messages are acknowledged as Start was asked for.
func (w *Workload) Enough() bool { return w.wanted.Load() <= 0 }

// Busy reports whether a message is in flight.
func (w *Workload) Busy() bool { return w.InFlight(w.staying(func(stayer) bool { return true })) }

// Finish stops the publishers and the churn, and waits for what is on its way.
func (w *Workload) Finish(ctx context.Context) error {
	w.stop()
	w.busy.Wait()
	return w.Drain(ctx, w.staying(func(stayer) bool { return true })...)
}

// Wait returns when the context has ended, and the subscribers have left.
func (w *Workload) Wait() {
	w.busy.Wait()
	w.serving.Wait()
}

func pick[T any](dice *rand.Rand, among []T) T { return among[dice.IntN(len(among))] }

func split(dice *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(dice.Uint64(), 0)) }
