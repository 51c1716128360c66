package outbound

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

// ErrDenied is the error of a call that the guard has stopped. Nothing was sent.
var ErrDenied = errors.New("the broker may not call")

// guard holds the operator's lists.
type guard struct{ allow, deny rules }

// offLimits is denied, but for what the allow list names inside one of these ranges.
// So to allow all of a range does not allow the metadata services in it.
var offLimits = []struct {
	what   string
	ranges []netip.Prefix
}{
	{"a cloud's metadata service", ranges(
		"169.254.169.254/32", "fe80::a9fe:a9fe/128", // most clouds
		"169.254.170.2/32", "169.254.170.23/32", "fd00:ec2::254/128", "fd00:ec2::23/128", // Amazon
		"168.63.129.16/32",                         // Azure
		"fd20:ce::254/128",                         // Google
		"100.100.100.200/32",                       // Alibaba
		"192.0.0.192/32", "fd00:c1::a9fe:a9fe/128", // Oracle
	)},
	{"link-local", ranges("169.254.0.0/16", "fe80::/10")},
	{"unspecified", ranges("0.0.0.0/8", "::/128")},
	{"for multicast or broadcast", ranges("224.0.0.0/4", "ff00::/8", "255.255.255.255/32")},
}

func ranges(texts ...string) (list []netip.Prefix) {
	for _, text := range texts {
		list = append(list, netip.MustParsePrefix(text))
	}
	return list
}

// checkName says if t is ruled out whatever it resolves to.
func (g *guard) checkName(t target) error {
	if r := g.deny.find(t); r != nil {
		return denied(t, netip.Addr{}, "is on the deny list, as "+r.text)
	}
	mayMatch := func(r rule) bool { return r.addresses.IsValid() && r.hasPort(t.port) }
	if len(g.allow) > 0 && g.allow.find(t) == nil && !slices.ContainsFunc(g.allow, mayMatch) {
		return denied(t, netip.Addr{}, "is not on the allow list")
	}
	return nil
}

// check says if t is ruled out at one of its addresses.
func (g *guard) check(t target, ip netip.Addr) error {
	forms := formsOf(ip)
	if r := g.deny.find(t, forms...); r != nil {
		return denied(t, ip, "is on the deny list, as "+r.text)
	}
	for _, kind := range offLimits {
		for _, within := range kind.ranges {
			if i := slices.IndexFunc(forms, within.Contains); i >= 0 && !g.excepts(within, forms[i], t.port) {
				return denied(t, ip, "is "+kind.what)
			}
		}
	}
	if len(g.allow) > 0 && g.allow.find(t, plain(ip)) == nil {
		return denied(t, ip, "is not on the allow list")
	}
	return nil
}

func (g *guard) excepts(within netip.Prefix, ip netip.Addr, port uint16) bool {
	return slices.ContainsFunc(g.allow, func(r rule) bool {
		return r.addresses.Contains(ip) && r.addresses.Bits() >= within.Bits() && r.hasPort(port)
	})
}

func denied(t target, ip netip.Addr, why string) error {
	if t.name != "" && ip.IsValid() {
		return fmt.Errorf("%w %v: its address %v %s", ErrDenied, t, ip, why)
	}
	return fmt.Errorf("%w %v: it %s", ErrDenied, t, why)
}

var (
	// endInIPv4 has the compatible and translated forms, and those of NAT64.
	endInIPv4 = ranges("::/96", "::ffff:0:0:0/96", "64:ff9b::/96", "64:ff9b:1::/48")
	sixToFour = netip.MustParsePrefix("2002::/16")
	teredo    = netip.MustParsePrefix("2001::/32")
)

// formsOf returns an address, and the IPv4 addresses to which a gateway may take it.
func formsOf(ip netip.Addr) []netip.Addr {
	ip = plain(ip)
	forms, b := []netip.Addr{ip}, ip.As16()
	if ip.Is4() || ip.IsLoopback() {
		return forms
	}
	isatap := b[8]&^2 == 0 && b[9] == 0 && b[10] == 0x5e && b[11] == 0xfe
	if isatap || slices.ContainsFunc(endInIPv4, func(p netip.Prefix) bool { return p.Contains(ip) }) {
		forms = append(forms, netip.AddrFrom4([4]byte(b[12:])))
	}
	if sixToFour.Contains(ip) {
		forms = append(forms, netip.AddrFrom4([4]byte(b[2:6])))
	} else if teredo.Contains(ip) {
		forms = append(forms, netip.AddrFrom4([4]byte{^b[12], ^b[13], ^b[14], ^b[15]}))
	}
	return forms
}
