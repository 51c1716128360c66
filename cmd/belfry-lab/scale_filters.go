package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"syscall"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// fewCustomers is how many get orders while two nodes are compared.
const fewCustomers = 10

// scaleFilters gives each of many customers a subscription to its own orders, which are all on one topic.
func scaleFilters(ctx context.Context, r *scaleRun) error {
	c := newCustomers()
	defer c.Close()
	many, err := r.start(ctx)
	if err != nil {
		return err
	}
	making, err := spend(many, func() error { return c.subscribe(ctx, many, r.Size) })
	if err != nil {
		return err
	}
	r.Costs.set("subscribe_cpu_us", microsecondsEach(making.CPU, r.Size))
	if err := many.Restart(ctx, syscall.SIGKILL); err != nil {
		return err
	}
	r.Figures.set("restart_s", seconds(many.ReadyAfter))
	if err := c.compare(ctx, r, many); err != nil {
		return err
	}
	each, err := c.order(ctx, many, r.Size, r.Size)
	r.Costs.set("message_to_each_cpu_us", microsecondsEach(each.CPU, r.Size))
	r.Figures.set("peak_mib", mebibytes(max(making.Peak, each.Peak)))
	r.Costs.set("peak_bytes", float64(max(making.Peak, each.Peak))/float64(r.Size))
	return err
}

// compare sends the same orders, in turns, to a node that has only the customers whom they are for.
func (c *customers) compare(ctx context.Context, r *scaleRun, many *rig.Lone) error {
	few, err := r.start(ctx)
	if err != nil {
		return err
	}
	if err := c.subscribe(ctx, few, fewCustomers); err != nil {
		return err
	}
	orders := 15_000
	if r.quick {
		orders = 500
	}
	rates, cpu, err := r.inTurns([]*rig.Lone{few, many}, func(n *rig.Lone) (rate float64, messages int, err error) {
		took, err := c.order(ctx, n, orders, fewCustomers)
		return float64(orders) / took.elapsed.Seconds(), orders, err
	})
	if err != nil {
		return err
	}
	r.Figures.set("delivered_per_s", rates[1])
	r.atLeast("rate_vs_ten", rates[1]/rates[0], 0.67)
	r.Costs.set("message_cpu_us", cpu[1])
	return nil
}

// customers is the consumers of all subscriptions. Each has its number for a path.
type customers struct {
	*httptest.Server
	placed int

	mu      sync.Mutex
	awaited map[string]string // paths, by payload
	arrived int
	stray   error
}

type pathKey struct{}

func newCustomers() *customers {
	c := &customers{awaited: map[string]string{}}
	consumer := sdk.NewConsumer(c.receive)
	c.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		consumer.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), pathKey{}, r.URL.Path)))
	}))
	return c
}

func (c *customers) receive(ctx context.Context, m wsn.Message) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if path := ctx.Value(pathKey{}); c.awaited[string(m.Payload.XML)] != path {
		c.stray = fmt.Errorf("the customer %s has got %s", path, m.Payload.XML)
	}
	delete(c.awaited, string(m.Payload.XML))
	c.arrived++
	return nil
}

var orderFilters = []string{
	"s:customer = 'c%d'", "'c%d' = shop:customer and shop:total > 0", `boolean(//s:order[s:customer = "c%d"])`, "@account = %d",
}

func (c *customers) subscribe(ctx context.Context, n *rig.Lone, count int) error {
	return forEach(ctx, count, func(ctx context.Context, number int) error {
		return subscribeAt(ctx, n, "orders", c.URL+"/"+strconv.Itoa(number), soap.Query{
			Text: fmt.Sprintf(orderFilters[number%len(orderFilters)], number), Namespaces: map[string]string{"s": "urn:shop", "shop": "urn:shop"},
		})
	})
}

// order publishes for the first so many customers, one message a request, and waits until each has got its own.
func (c *customers) order(ctx context.Context, n *rig.Lone, orders, among int) (spent, error) {
	const form = `<order xmlns="urn:shop" account="%d"><customer>c%[1]d</customer><number>%d</number><total>12.50</total></order>`
	first := c.placed
	c.placed += orders
	return spend(n, func() error {
		if err := forEach(ctx, orders, func(ctx context.Context, number int) error {
			payload := fmt.Sprintf(form, number%among, first+number)
			c.mu.Lock()
			c.awaited[payload] = "/" + strconv.Itoa(number%among)
			c.mu.Unlock()
			return notifyAt(ctx, n, sdk.XML("orders", []byte(payload)))
		}); err != nil {
			return err
		}
		return awaitCount(ctx, "deliveries", c.placed, func() (int, error) {
			c.mu.Lock()
			defer c.mu.Unlock()
			return c.arrived, c.stray
		})
	})
}
