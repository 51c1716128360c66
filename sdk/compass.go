package sdk

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/soap"
)

const (
	// A node is asked about its cluster this often, and sooner while a request waits for it or it suits badly.
	checkEvery, checkSooner = 10 * time.Second, time.Second
	// A node has this long to answer that, and once one has, the others have lateness more.
	probeTimeout, lateness = time.Second, 200 * time.Millisecond
	// A balancer may send a request to a node that is already known to be down. Then it is
	// given up after this long, and twice as long each time, in case it is only slow.
	suspectAfter = 5 * time.Second
)

// compass finds a node of a cluster that can serve. The client's own address
// is always preferred, since it may be a load balancer that hides the others.
type compass struct {
	client *Client
	// given is the root of the client's address.
	given string
	// turn is held while nodes are asked.
	turn chan struct{}

	mu      sync.Mutex
	bearing *bearing // nil until the broker has first answered
	checked time.Time
}

// bearing is where requests go. It never changes.
type bearing struct {
	// Guide is empty for a broker that is not Belfry. Its Home and Names stay those of the first
	// answer: repeats are known, order is kept, and a name is found again, in one home.
	soap.Guide
	root string
	// silent is the root that was left at the last check because it did not answer.
	silent string
	// moved says that root is not the one that the client was given.
	moved bool
	// makeshift says that a better node may be found soon.
	makeshift bool
}

func (b *bearing) clustered() bool { return b.moved || b.Size+len(b.Standby) > 1 }

func newCompass(c *Client, u url.URL) *compass {
	root, usual := strings.CutSuffix(u.Path, brokerPath)
	if u.Path, u.RawPath, u.RawQuery, u.Fragment = "", "", "", ""; usual {
		u.Path = root
	}
	return &compass{client: c, given: u.String(), turn: make(chan struct{}, 1)}
}

func (c *compass) current() (b *bearing, age time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bearing, time.Since(c.checked)
}

func (c *compass) set(b *bearing) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bearing, c.checked = b, time.Now()
}

// locate returns the bearing, or else how the first request for one has failed.
func (c *compass) locate(ctx context.Context) (*bearing, attempt) {
	if b, age := c.current(); b != nil {
		if (age > checkEvery && b.Overlay != "" || age > checkSooner && b.makeshift) && len(c.turn) == 0 {
			b = c.check(ctx, checkSooner)
		}
		return b, attempt{}
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, attempt{err: ctx.Err(), temporary: true}
	}
	if b, _ := c.current(); b != nil {
		return b, attempt{}
	}
	guide, failure := c.probe(ctx, c.given, "")
	if failure.temporary && (!failure.maybeStored || ctx.Err() != nil) {
		return nil, attempt{err: failure.err, temporary: true, after: failure.after}
	}
	// Another broker refuses the question. One that hangs up on it must be served too, but may yet be Belfry.
	b := &bearing{Guide: guide, root: c.given, makeshift: failure.temporary}
	c.set(b)
	return b, attempt{}
}

func (c *compass) probe(ctx context.Context, root, home string) (guide soap.Guide, a attempt) {
	address := withParameter(c.address(root, c.client.endpoint), soap.GuideParameter, "")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, withParameter(address, soap.HomeParameter, home), nil)
	if err != nil {
		return guide, attempt{err: err}
	}
	a = c.client.roundTrip(request, func(response *http.Response, body []byte) attempt {
		if response.StatusCode == http.StatusOK && json.Unmarshal(body, &guide) == nil {
			return attempt{}
		}
		return interpret(response, body)
	})
	return guide, a
}

// check looks for a better node, unless that has been done within some time.
func (c *compass) check(ctx context.Context, within time.Duration) *bearing {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
	}
	old, age := c.current()
	if age < within || ctx.Err() != nil {
		return old
	}
	answers := c.ask(ctx, old, old.root)
	if c.merit(old.root, answers) < leads && old.clustered() {
		others := slices.DeleteFunc(slices.Concat([]string{c.given}, old.Nodes, old.Standby), func(root string) bool {
			return root == old.root || strings.HasPrefix(c.given, "https:") && !strings.HasPrefix(root, "https:")
		})
		maps.Copy(answers, c.ask(ctx, old, others...))
	}
	b := bearing{Guide: old.Guide, root: old.root}
	for root := range answers {
		if c.merit(root, answers) > c.merit(b.root, answers) {
			b.root = root
		}
	}
	b.moved = b.root != c.given
	if guide, ok := answers[b.root]; ok {
		b.Guide, b.Home, b.Names = guide, old.Home, old.Names
	}
	if ctx.Err() != nil { // so their silence says nothing
		return old
	}
	if b.makeshift = b.Overlay == "" || b.clustered() && c.merit(b.root, answers) < leads; b.root != old.root {
		c.client.log.Info("moving to another node", "node", b.Node)
		if _, answered := answers[old.root]; !answered {
			b.silent = old.root
		}
	}
	c.set(&b)
	return &b
}

// How well a node suits.
const (
	silent = iota
	answering
	ready
	leads
	preferred
)

func (c *compass) merit(root string, answers map[string]soap.Guide) int {
	switch guide, answered := answers[root]; {
	case !answered:
		return silent
	case !guide.Ready:
		return answering
	case root == c.given:
		return preferred
	case guide.Node == guide.Leader:
		return leads
	}
	return ready
}

// ask returns the answers of some nodes, by their roots. A node may name an
// address that means something else from here, so it must be of the same overlay.
func (c *compass) ask(ctx context.Context, b *bearing, roots ...string) map[string]soap.Guide {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	answers := map[string]soap.Guide{}
	var mu sync.Mutex
	var probes sync.WaitGroup
	for _, root := range roots {
		probes.Go(func() {
			if guide, _ := c.probe(ctx, root, b.Home); guide.Overlay != "" && (guide.Overlay == b.Overlay || root == c.given) {
				time.AfterFunc(lateness, cancel)
				mu.Lock()
				defer mu.Unlock()
				answers[root] = guide
			}
		})
	}
	probes.Wait()
	return answers
}

var errAbandoned = errors.New("the node has stopped answering")

// watch returns a context for one request, which ends if its node hangs while another can serve. Try is 0 for one that may take any time.
func (c *compass) watch(ctx context.Context, b *bearing, try int) (watched context.Context, done func()) {
	if !b.clustered() {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	overdue := time.Now().Add(suspectAfter << min(max(try-1, 0), 4))
	timer := time.AfterFunc(checkSooner/2, func() {
		for ok := true; ok; ok = retry.Wait(ctx, checkSooner) == nil {
			now := c.check(ctx, checkSooner/2)
			// Behind a load balancer, a node that is down may be the one that has the request.
			suspect := func(node string) bool { return !slices.Contains(b.Down, node) || try > 0 && time.Now().After(overdue) }
			balanced := (now.Node != b.root || len(now.Nodes) == 1) && slices.ContainsFunc(now.Down, suspect)
			if balanced || now.root != b.root && (now.silent == b.root || len(c.ask(ctx, b, b.root)) == 0) {
				cancel(errAbandoned)
			}
		}
	})
	return ctx, func() { timer.Stop(); cancel(nil) }
}

// address returns one of the broker's addresses as it is at a node.
func (c *compass) address(root, address string) string {
	own := address == c.client.endpoint || address == c.client.pullPoints
	i := strings.LastIndex(address, "/wsn/")
	switch {
	case own && root != c.given:
		return root + brokerPath // which makes PullPoints too
	case own || i < 0 || strings.HasPrefix(address, root+"/"):
		return address
	}
	return root + address[i:]
}

func withParameter(address, name, value string) string {
	if strings.Contains(address, "?") {
		return address + "&" + name + "=" + url.QueryEscape(value)
	}
	return address + "?" + name + "=" + url.QueryEscape(value)
}
