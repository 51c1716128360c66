package outbound

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/belfry-mq/belfry/cluster/peer"
)

const (
	dialTimeout = 10 * time.Second
	// briefLookup bounds a look-up that a call can do without.
	briefLookup = 2 * time.Second
	// headStart is how long an address is tried alone, before the next joins in.
	headStart = 300 * time.Millisecond
	// maxAddresses is as many of a name's addresses as are tried.
	maxAddresses = 16
)

func (c *Client) resolve(ctx context.Context, t target) (ips []netip.Addr, err error) {
	if t.name == "" {
		return []netip.Addr{t.ip}, nil
	}
	texts, err := c.config.LookupHost(ctx, t.name)
	for _, text := range texts {
		if ip, err := netip.ParseAddr(text); err == nil {
			ips = append(ips, ip)
		}
	}
	if len(ips) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("%s has no address", t.name))
	}
	return ips, nil
}

// sift returns those of t's addresses that may be called, and why the first of the others may not.
func (c *Client) sift(ctx context.Context, t target, ips []netip.Addr, adminRoute string) (allowed []string, denial error) {
	doors := c.doorsTo(adminRoute, t.port)
	if len(doors) > 0 {
		doors = c.withAddresses(ctx, doors)
	}
	for _, ip := range ips {
		if err := cmp.Or(c.guard.check(t, ip), checkDoors(doors, t, ip)); err != nil {
			denial = cmp.Or(denial, err)
		} else if len(allowed) < maxAddresses {
			allowed = append(allowed, netip.AddrPortFrom(ip.Unmap(), t.port).String())
		}
	}
	return allowed, denial
}

// dial connects to an address that it has checked, and never to a name, which
// could resolve to another by then.
func (c *Client) dial(ctx context.Context, w way, t target) (net.Conn, error) {
	if err := c.checkUnresolved(t, w.adminRoute); err != nil {
		return nil, err
	}
	dial := peer.Dialer(c.config.Dial)
	if w.proxy != nil {
		if dial = dial.Through(w.proxy); c.leftToProxy(t) {
			if err := c.checkForProxy(ctx, t, w.adminRoute); err != nil {
				return nil, err
			}
			return dial(ctx, "tcp", t.String())
		}
	}
	ips, err := c.resolve(ctx, t)
	if err != nil {
		return nil, w.advise(err)
	}
	allowed, denial := c.sift(ctx, t, ips, w.adminRoute)
	if len(allowed) == 0 {
		return nil, denial
	}
	conn, err := dialAny(ctx, dial, allowed)
	return conn, w.advise(err)
}

// checkUnresolved says what can be said of t without a look-up.
func (c *Client) checkUnresolved(t target, adminRoute string) error {
	err := c.guard.checkName(t)
	if t.name == "" {
		err = c.guard.check(t, t.ip)
	}
	return cmp.Or(err, checkDoors(c.doorsTo(adminRoute, t.port), t, t.ip))
}

// dialAny returns the first connection to be made. The error is that of the first address.
func dialAny(ctx context.Context, dial peer.Dialer, addresses []string) (net.Conn, error) {
	if len(addresses) == 1 {
		return dial(ctx, "tcp", addresses[0])
	}
	failed := make(chan struct{})
	first := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			close(failed)
		}
		return conn, err
	}
	rest := func(ctx context.Context, _, _ string) (net.Conn, error) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-failed:
		case <-time.After(headStart):
		}
		return dialAny(ctx, dial, addresses[1:])
	}
	return peer.Dialer(first).Either(rest)(ctx, "tcp", addresses[0])
}
