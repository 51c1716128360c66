package broker

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
)

// Overlay describes a node's place among others. A zero field means its default.
type Overlay struct {
	// Node and Cluster are names. They default to those that the node had before.
	// A new node is named after its host, and the manager chooses its cluster.
	Node, Cluster string
	// Routing is "mesh" or "star": how the homes of a new cluster reach each other.
	// The default is the cluster's way, or else mesh.
	Routing string
	// Roles has any of "access", "routing" and "manager". The default is all.
	Roles []string
	// ManagerPriority says which manager leads while it can: the highest.
	ManagerPriority int

	// PeerListen is the HOST:PORT for other nodes. Without it the node runs alone.
	// PeerAdvertise is where they find it, as HOST or HOST:PORT, if that is elsewhere.
	PeerListen, PeerAdvertise string
	// OutboundOnly says that no node of another cluster can dial this one, as behind NAT.
	// PeerProxy is the URL of an HTTP proxy through which it dials them.
	OutboundOnly bool
	PeerProxy    string
	// Token is the secret that all nodes of the overlay share.
	Token string
	// Join has peer addresses of other nodes. A name may stand for several.
	Join []string
	// Expect lets every node have the same Join: new nodes that find no overlay
	// there found one, once so many have met.
	Expect int

	// JoinTimeout is how long a new node tries to join, unless it has an Expect.
	JoinTimeout time.Duration
	// ElectionTimeout is how long a leader may be silent before it is replaced.
	ElectionTimeout time.Duration
	// StopDelay is how long a node that has peers goes on serving after it has
	// become unready in order to stop, so that load balancers can turn away.
	StopDelay time.Duration
}

// DefaultOverlay returns the Overlay of a node that is given none.
func DefaultOverlay() Overlay {
	var o Overlay
	_ = o.complete() // zero is never wrong
	return o
}

func (o *Overlay) complete() error {
	if len(o.Roles) == 0 {
		o.Roles = slices.Clone(manager.AllRoles)
	}
	_, proxyErr := o.proxy()
	problems := []error{
		proxyErr,
		new(manager.Node).AddRoles(o.Roles),
		fill("the time to join", &o.JoinTimeout, 15*time.Second),
		fill("the election time-out", &o.ElectionTimeout, cluster.DefaultElectionTimeout),
		fill("the delay of a stop", &o.StopDelay, time.Second),
	}
	check := func(wrong bool, format string, args ...any) {
		if wrong {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	for what, name := range map[string]string{"node": o.Node, "cluster": o.Cluster} {
		if name != "" {
			problems = append(problems, manager.CheckName(what, name))
		}
	}
	o.Join = slices.Clone(o.Join)
	for i, address := range o.Join {
		o.Join[i] = strings.TrimSpace(address)
		check(!isHostPort(o.Join[i]), "--join has %.80q, and not the HOST:PORT of a node's --peer-listen", address)
	}
	o.Routing = strings.ToLower(strings.TrimSpace(o.Routing))
	check(o.Routing != "" && o.Routing != manager.Mesh && o.Routing != manager.Star, "--routing is %.40q, and neither mesh nor star", o.Routing)
	alone := o.PeerListen == ""
	check(alone && (len(o.Join) > 0 || o.Expect > 0 || o.PeerAdvertise != ""), "--join, --expect and --peer-advertise need a --peer-listen, at which the others find this node")
	check(!alone && o.Token == "", "--peer-listen needs a --token-file, with a secret that all nodes of the overlay share")
	check(o.Expect < 0 || o.Expect > 1 && len(o.Join) == 0, "--expect is %d, and needs --join addresses at which to meet so many nodes", o.Expect)
	check(o.ManagerPriority < 0 || o.ManagerPriority > manager.MaxPriority, "--manager-priority is %d, and not from 0 to %d", o.ManagerPriority, manager.MaxPriority)
	check(o.ElectionTimeout < 50*time.Millisecond, "--election-timeout is %v, and less than 50ms", o.ElectionTimeout)
	return errors.Join(problems...)
}

func (o *Overlay) proxy() (*url.URL, error) {
	if o.PeerProxy == "" {
		return nil, nil
	}
	return peer.ParseProxy(o.PeerProxy)
}

func isHostPort(address string) bool {
	host, port, err := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(port, 10, 16)
	return err == nil && host != "" && number > 0 && len(address) < 270 && !strings.ContainsAny(host, "/ ")
}

// self returns the node as it wants to be in the roster.
func (b *Broker) self(peers net.Listener) (*manager.Node, error) {
	o := b.config.Overlay
	self := &manager.Node{Name: o.Node, Cluster: o.Cluster, Priority: int32(o.ManagerPriority), OutboundOnly: o.OutboundOnly}
	host := "127.0.0.1"
	if peers != nil {
		listening, port, _ := net.SplitHostPort(peers.Addr().String())
		if self.Address = o.PeerAdvertise; !isHostPort(self.Address) {
			self.Address = net.JoinHostPort(cmp.Or(strings.Trim(o.PeerAdvertise, "[]"), specific(listening), ownHost()), port)
		}
		host, _, _ = net.SplitHostPort(self.Address)
		if _, notIP := netip.ParseAddr(host); !isHostPort(self.Address) || specific(host) == "" || notIP != nil && strings.Contains(host, ":") {
			return nil, fmt.Errorf("--peer-advertise is %.80q, and no HOST or HOST:PORT that other nodes could dial", o.PeerAdvertise)
		}
	}
	listening, port, _ := net.SplitHostPort(b.address.String())
	self.Url = cmp.Or(b.addresses.Advertised, b.scheme()+net.JoinHostPort(cmp.Or(specific(listening), host), port))
	return self, self.AddRoles(o.Roles)
}

// specific returns "" for a host that stands for all of a machine's addresses.
func specific(host string) string {
	if ip, err := netip.ParseAddr(host); err == nil && ip.IsUnspecified() {
		return ""
	}
	return host
}

// ownHost guesses at the address by which others reach this machine.
func ownHost() string {
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			return network.IP.String()
		}
	}
	return "127.0.0.1"
}

func hostName() string {
	if name, _ := os.Hostname(); manager.CheckName("node", name) == nil {
		return name
	}
	return "belfry"
}
