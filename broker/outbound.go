package broker

import (
	"cmp"
	"net"
	"net/url"
	"sync/atomic"

	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/cluster/manager"
)

// Outbound governs the calls to addresses that clients give: to consumers, to
// publishers on demand, and to ReplyTo and FaultTo.
type Outbound struct {
	// Allow and Deny have addresses, CIDR ranges, host names, "*.domain" or "*", each
	// perhaps with ":port". Deny wins, and an empty Allow allows all. Link-local and
	// metadata addresses are denied unless Allow names them, and admin routes always.
	Allow, Deny []string
	// CAFile has authorities, in PEM, that are trusted beside the system's.
	CAFile string
	// Proxy is the URL of an HTTP proxy, or "none". NoProxy lists the hosts that are
	// called without it. The defaults are $HTTP_PROXY or $HTTPS_PROXY, and $NO_PROXY.
	Proxy, NoProxy string
	// Of the Destinations that match a call, only the narrowest applies.
	Destinations []Destination
}

// Destination says how some addresses are called. Its files are read again when they change.
type Destination struct {
	// To is a host, perhaps with a port, or the start of a URL. The host may be "*.domain".
	To string
	// CAFile has the only authorities that are trusted there. CertFile is the
	// broker's certificate, with its key unless that is in KeyFile.
	CAFile, CertFile, KeyFile string
	// User signs in by HTTP Basic, with the password in a file or an environment variable.
	User, PasswordFile, PasswordVariable string
	// Or else a file or a variable has a bearer token.
	BearerFile, BearerVariable string
	// Proxy is a URL, or "none", in place of Outbound's Proxy and NoProxy.
	Proxy string
}

func (b *Broker) newClient() (*outbound.Client, error) {
	o := b.config.Outbound
	config := outbound.Config{
		Allow: o.Allow, Deny: o.Deny, CAFile: o.CAFile, Proxy: o.Proxy, NoProxy: o.NoProxy,
		Timeout: b.config.Limits.PushTimeout, Dial: b.env.Dial, LookupHost: b.env.LookupHost, Doors: b.doorsOfOverlay(), Log: b.config.Log,
	}
	for _, d := range o.Destinations {
		config.Destinations = append(config.Destinations, outbound.Destination(d))
	}
	return outbound.New(config)
}

// doorsOfOverlay returns what says where the nodes' admin routes are. The roster lacks
// the port of a node that advertises a URL, which is most likely the same as ours.
func (b *Broker) doorsOfOverlay() func() []*url.URL {
	type known struct {
		roster *manager.Roster
		doors  []*url.URL
	}
	var latest atomic.Pointer[known]
	return func() []*url.URL {
		roster := b.node.Roster()
		if k := latest.Load(); k != nil && k.roster == roster {
			return k.doors
		}
		host, port, _ := net.SplitHostPort(b.address.String())
		doors := outbound.Doors(cmp.Or(b.addresses.Advertised, b.URL()), host, port)
		for _, node := range roster.GetNodes() {
			host, _, _ := net.SplitHostPort(node.Address)
			doors = append(doors, outbound.Doors(node.Url, host, port)...)
		}
		latest.Store(&known{roster, doors})
		return doors
	}
}
