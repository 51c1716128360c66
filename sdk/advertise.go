package sdk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// Advertisement offers an instance of a web service. Only Belfry has services.
type Advertisement struct {
	Service string
	// Address is where the broker is to call it. [Client.Serve] takes none.
	Address string
	// WSDL is a document without relative imports. If there is none, the broker asks the Address for ?wsdl.
	WSDL []byte
	// Description is any XML. It and the Attributes, such as "price", are what [Client.Discover] searches.
	Description string
	Attributes  map[string]string
	// Terms, unless nil, replace those of the whole service.
	Terms *Terms

	// Lease is how long the broker goes without a heartbeat before it drops the instance. The default is 15 seconds.
	Lease time.Duration
	// MaxInFlight is how many calls it takes at a time. It declines any more, and they go to another
	// instance. The default is no limit, or 16 for [Client.Serve].
	MaxInFlight int
	// Load returns the share of its capacity that is in use, from 0 to 1. It is asked for each heartbeat, and may be nil.
	Load func() float64
}

// Terms say how a service is called. Operations are named as in the WSDL or by their elements, or all by "*".
type Terms struct {
	// Policy is "balanced", which is the default, "nearest", "least-loaded", "fastest" or "cheapest".
	Policy string
	// Timeout bounds each try of a call. The default is 30 seconds.
	Timeout time.Duration
	// Idempotent operations are repeated at another instance, even if they may have been executed.
	Idempotent []string
	// ReadOnly operations are free of side effects. They are idempotent, and a workflow may call them in any order.
	ReadOnly []string
	// OneWay operations have no reply, and their calls wait while the service is down. Those of the WSDL need no naming.
	OneWay []string
	// Cache says for how long the replies to operations are given to equal calls.
	Cache map[string]time.Duration
	// Via has the intermediaries, in order: "archive", "compress", the names of services, or URLs.
	Via []string
	// Parallel is how many waiting calls are made at once. The default is 1, which keeps their order.
	Parallel int
}

// document says everything, so that nothing is left of the terms before.
func (t *Terms) document() *services.Terms {
	if t == nil {
		return nil
	}
	d := &services.Terms{
		Policy: cmp.Or(t.Policy, "balanced"), Timeout: cmp.Or(t.Timeout, 30*time.Second).String(), Parallel: cmp.Or(t.Parallel, 1),
		Idempotent: append([]string{}, t.Idempotent...), ReadOnly: append([]string{}, t.ReadOnly...),
		OneWay: append([]string{}, t.OneWay...), Via: append([]string{}, t.Via...),
		Cache: map[string]string{},
	}
	for operation, lifetime := range t.Cache {
		d.Cache[operation] = lifetime.String()
	}
	return d
}

// Instance is one that this process has advertised. As an [http.Handler] it wraps the service's own.
type Instance struct {
	client  *Client
	ad      Advertisement
	request services.Advertisement
	handler http.Handler

	inFlight atomic.Int64
	// admitted is replaced when the instance is advertised again.
	admitted    atomic.Pointer[services.Instance]
	advertising sync.Mutex

	done chan struct{}
	err  error
}

// Advertise offers a service at its Address, and keeps it on offer with heartbeats until ctx ends. It
// returns once the overlay knows of it, so listen first. Serve the Instance in place of handler: it
// answers the broker's probes, counts the calls for the heartbeats, and declines those that are too many.
// The handler is nil for a service that another program serves.
func (c *Client) Advertise(ctx context.Context, ad Advertisement, handler http.Handler) (*Instance, error) {
	if ad.Address == "" {
		return nil, fmt.Errorf("%w advertisement: it needs an Address, unless it is for Serve", ErrInvalid)
	}
	i, err := c.advertise(ctx, ad, "", cmp.Or(handler, http.NotFoundHandler()))
	if err == nil {
		go i.run(ctx, func(context.Context) {})
	}
	return i, err
}

func (c *Client) advertise(ctx context.Context, ad Advertisement, mailbox string, handler http.Handler) (*Instance, error) {
	description, err := xml.Mend(ad.WSDL, "")
	if err != nil {
		return nil, fmt.Errorf("%w WSDL: %w", ErrInvalid, err)
	} else if ad.MaxInFlight < 0 {
		return nil, fmt.Errorf("%w advertisement: MaxInFlight is negative", ErrInvalid)
	}
	ad.Lease = cmp.Or(ad.Lease, 15*time.Second)
	i := &Instance{client: c, ad: ad, handler: handler, done: make(chan struct{}), request: services.Advertisement{
		Service: ad.Service, Address: ad.Address, Mailbox: mailbox, WSDL: string(description), Description: ad.Description,
		Attributes: map[string]any{}, Lease: ad.Lease.String(), Heartbeats: true, Terms: ad.Terms.document(),
	}}
	for name, value := range ad.Attributes {
		i.request.Attributes[name] = value
	}
	if err := i.renew(ctx, nil); err != nil {
		return nil, fmt.Errorf("advertise %s: %w", ad.Service, err)
	}
	return i, nil
}

// renew advertises the instance, unless that has been done since the admission that has ended.
func (i *Instance) renew(ctx context.Context, ended *services.Instance) error {
	i.advertising.Lock()
	defer i.advertising.Unlock()
	if i.admitted.Load() != ended {
		return nil
	}
	admitted := new(services.Instance)
	err := i.client.api(ctx, http.MethodPost, func(b *bearing) string { return withParameter("/instances", soap.HomeParameter, b.Home) }, i.request, admitted)
	if err == nil {
		i.admitted.Store(admitted)
	}
	return err
}

// ID returns the one that the broker has given it.
func (i *Instance) ID() string { return i.admitted.Load().ID }

func (i *Instance) path(below string) func(*bearing) string {
	return at("/instances/" + url.PathEscape(i.ID()) + below)
}

// Wait returns once the context has ended, and the instance has been withdrawn. It says if that has failed, so that the lease must run out.
func (i *Instance) Wait() error {
	<-i.done
	return i.err
}

// run sends heartbeats until ctx ends. Beside them it runs serve, whose context ends once the instance has been withdrawn.
func (i *Instance) run(ctx context.Context, serve func(context.Context)) {
	defer close(i.done)
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	var server sync.WaitGroup
	defer server.Wait()
	defer stop()
	server.Go(func() { serve(serving) })
	for ok := true; ok; ok = retry.Wait(ctx, i.ad.Lease/3) == nil {
		admitted := i.admitted.Load()
		err := i.client.api(ctx, http.MethodPost, i.path("/heartbeat"), i.usage(), nil)
		if errors.Is(err, wsn.ResourceUnknown) { // its lease has run out
			err = i.renew(ctx, admitted)
		}
		if err != nil && ctx.Err() == nil {
			i.client.log.Warn("could not send a heartbeat", "service", i.ad.Service, "error", err)
		}
	}
	leaving, cancel := context.WithTimeout(serving, farewell)
	defer cancel()
	if err := i.client.api(leaving, http.MethodDelete, i.path(""), nil, nil); !errors.Is(err, wsn.ResourceUnknown) {
		i.err = err
	}
}

func (i *Instance) usage() services.Usage {
	u := services.Usage{InFlight: int(i.inFlight.Load()), Cores: runtime.GOMAXPROCS(0)}
	if i.ad.Load != nil {
		if load := i.ad.Load(); load > 0 { // which NaN is not
			u.Load = min(load, 1)
		}
	}
	return u
}

// ServeHTTP implements [http.Handler].
func (i *Instance) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet && r.Header.Get(services.ProbeHeader) != "" {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	defer i.inFlight.Add(-1)
	if inFlight := i.inFlight.Add(1); i.ad.MaxInFlight > 0 && inFlight > int64(i.ad.MaxInFlight) {
		http.Error(w, "the service is busy", http.StatusServiceUnavailable)
		return
	}
	i.handler.ServeHTTP(w, r)
}
