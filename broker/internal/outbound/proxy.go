package outbound

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/belfry-mq/belfry/cluster/peer"
)

// noProxy stands in the place of a proxy's URL.
const noProxy = "none"

// chooser returns the proxy for a URL, or nil. One proxy is always the same pointer.
type chooser func(*url.URL) *url.URL

func direct(*url.URL) *url.URL { return nil }

func parseProxy(what, text string) (*url.URL, error) {
	if text == "" || text == noProxy {
		return nil, nil
	}
	proxy, err := peer.ParseProxy(text)
	if err != nil {
		return nil, fmt.Errorf("%s is neither %q nor of the form http[s]://[USER:PASSWORD@]HOST[:PORT]", what, noProxy)
	}
	return proxy, nil
}

// usualProxy takes from the environment what it is not given.
func usualProxy(proxy, exceptions string) (chooser, error) {
	env := httpproxy.FromEnvironment()
	forHTTP, err := parseProxy("--outbound-proxy", proxy)
	forHTTPS := forHTTP
	if proxy == "" {
		var other error
		forHTTP, err = parseProxy("$HTTP_PROXY", env.HTTPProxy)
		forHTTPS, other = parseProxy("$HTTPS_PROXY", env.HTTPSProxy)
		if err = errors.Join(err, other); err != nil {
			err = fmt.Errorf("%w; to ignore it, give --outbound-proxy %s", err, noProxy)
		}
	}
	if forHTTP == nil && forHTTPS == nil {
		return direct, err
	}
	// It is asked only whether to use a proxy, and so needs no real one.
	wanted := (&httpproxy.Config{HTTPProxy: "proxy", HTTPSProxy: "proxy", NoProxy: cmp.Or(exceptions, env.NoProxy)}).ProxyFunc()
	return func(u *url.URL) *url.URL {
		if some, _ := wanted(u); some == nil {
			return nil
		} else if u.Scheme == "https" {
			return forHTTPS
		}
		return forHTTP
	}, err
}

// leftToProxy reports whether a proxy may be given t as it is. A name could resolve to
// anything there, so it takes the operator's word. For others, it gets a checked address.
func (c *Client) leftToProxy(t target) bool { return t.name == "" || c.guard.allow.names(t) }

func (w way) advise(err error) error {
	if err == nil || w.proxy == nil {
		return err
	}
	return fmt.Errorf("%w (a proxy is given a host's name only if that is on the allow list)", err)
}

// checkForProxy is the guard for a target that is left to a proxy, which may choose any
// of its addresses. A name need not resolve here, where there may be no DNS.
func (c *Client) checkForProxy(ctx context.Context, t target, adminRoute string) error {
	return c.verdicts.get(question{t, adminRoute}, func() error {
		if err := c.checkUnresolved(t, adminRoute); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), briefLookup) // others will rely on it
		defer cancel()
		ips, _ := c.resolve(ctx, t)
		_, denial := c.sift(ctx, t, ips, adminRoute)
		return denial
	})
}

// verdicts saves a look-up for each request, since a connection to a proxy serves
// many targets. All are forgotten when they are too many or too old.
type verdicts struct {
	mu    sync.Mutex
	known map[question]func() error
	since time.Time
}

type question struct {
	target
	adminRoute string
}

const maxVerdicts, verdictLifetime = 4096, 30 * time.Second

func (v *verdicts) get(q question, judge func() error) error {
	v.mu.Lock()
	if len(v.known) >= maxVerdicts || time.Since(v.since) > verdictLifetime {
		v.known, v.since = map[question]func() error{}, time.Now()
	}
	verdict := v.known[q]
	if verdict == nil {
		verdict = sync.OnceValue(judge)
		v.known[q] = verdict
	}
	v.mu.Unlock()
	return verdict()
}
