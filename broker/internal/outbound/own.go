package outbound

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// adminPaths are a node's admin routes.
var adminPaths = []string{"/api/v1", "/metrics"}

// adminRoute returns the start of a path, up to and with the admin route that it
// would be at one of the overlay's nodes, or "". Others may have such paths too.
func (c *Client) adminRoute(path string) string {
	loose := loosely(path)
	if lower := strings.ToLower(path); !mentionsAdmin(lower) && !mentionsAdmin(loose) {
		return ""
	}
	for _, spelling := range []string{clean(strings.ToLower(path)), clean(loose)} {
		for _, door := range c.config.Doors() {
			for _, admin := range adminPaths {
				if rest, ok := below(spelling, strings.ToLower(door.Path)); ok {
					if _, ok = below(rest, admin); ok {
						return strings.ToLower(door.Path) + admin
					}
				}
			}
		}
	}
	return ""
}

func mentionsAdmin(path string) bool {
	return strings.Contains(path, "api") || strings.Contains(path, "metrics")
}

// doorsTo returns the hosts at which that admin route is, on one port.
func (c *Client) doorsTo(adminRoute string, port uint16) (doors []target) {
	if adminRoute == "" {
		return nil
	}
	for _, door := range c.config.Doors() {
		rest, ok := below(adminRoute, strings.ToLower(door.Path))
		if t, err := targetOf(door); ok && slices.Contains(adminPaths, rest) && err == nil && t.port == port && !slices.Contains(doors, t) {
			doors = append(doors, t)
		}
	}
	return doors
}

// withAddresses adds what the names among doors resolve to. One that does not is left as it is.
func (c *Client) withAddresses(ctx context.Context, doors []target) []target {
	ctx, cancel := context.WithTimeout(ctx, briefLookup)
	defer cancel()
	found := make([][]netip.Addr, len(doors))
	var lookups sync.WaitGroup
	for i, door := range doors {
		lookups.Go(func() { found[i], _ = c.resolve(ctx, door) })
	}
	lookups.Wait()
	for _, ip := range slices.Concat(found...) {
		doors = append(doors, target{ip: ip})
	}
	return doors
}

// checkDoors says if t, perhaps at a known address, is one of doors. A node on
// this machine is taken to listen at all of the machine's addresses.
func checkDoors(doors []target, t target, ip netip.Addr) error {
	if len(doors) == 0 {
		return nil
	}
	forms, machine := formsOf(ip), machineAddresses()
	isLocal := func(ip netip.Addr) bool {
		return ip.IsLoopback() || ip.IsUnspecified() || slices.Contains(machine, plain(ip))
	}
	local := t.isLocalhost() || slices.ContainsFunc(forms, isLocal)
	for _, door := range doors {
		sameName := t.name != "" && strings.TrimSuffix(t.name, ".") == strings.TrimSuffix(door.name, ".")
		if sameName || ip.IsValid() && slices.Contains(forms, plain(door.ip)) || local && (door.isLocalhost() || isLocal(door.ip)) {
			return denied(t, ip, "is one of the broker's own nodes, and the path is an admin route")
		}
	}
	return nil
}

func machineAddresses() (ips []netip.Addr) {
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			ips = append(ips, plain(prefix.Addr()))
		}
	}
	return ips
}

// Doors returns the URLs at which a node's routes may begin, given the one that it
// hands out, and host, at which it may listen on port.
func Doors(handedOut, host, port string) []*url.URL {
	public, err := url.Parse(handedOut)
	if err != nil {
		return nil
	}
	direct := func(port, path string) *url.URL {
		return &url.URL{Scheme: public.Scheme, Host: net.JoinHostPort(host, port), Path: path}
	}
	if public.Path == "" {
		return []*url.URL{public, direct(port, ""), direct(public.Port(), "")}
	}
	// The rest of that host is not the node's, and the node takes its paths with or without the prefix.
	return []*url.URL{public, direct(port, ""), direct(port, public.Path)}
}
