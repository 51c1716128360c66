package outbound

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/belfry-mq/belfry/wsn/secret"
)

// rule is one entry of the allow list or the deny list.
type rule struct {
	text string
	// It has either addresses, or a name: "host", "*.domain" or "*".
	addresses           netip.Prefix
	name                string
	firstPort, lastPort uint16
}

type rules []rule

func parseRules(flag string, texts []string) (list rules, err error) {
	for _, text := range texts {
		r, wrong := parseRule(strings.TrimSpace(text))
		if wrong != nil {
			err = errors.Join(err, fmt.Errorf("%s has %.80q: %w", flag, secret.Hide(text), wrong))
		}
		list = append(list, r)
	}
	return list, err
}

var errRule = errors.New("write an address, a range such as 10.0.0.0/8, a host name or *.DOMAIN, and perhaps :PORT or :PORT-PORT")

func parseRule(text string) (r rule, err error) {
	r = rule{text: text, firstPort: 1, lastPort: math.MaxUint16}
	host, ports, hasPorts := splitPorts(text)
	if hasPorts {
		if r.firstPort, r.lastPort, err = parsePorts(ports); err != nil {
			return r, errRule
		}
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		ip = plain(ip)
		r.addresses = netip.PrefixFrom(ip, ip.BitLen())
		return r, nil
	}
	if r.addresses, err = netip.ParsePrefix(host); err == nil {
		if r.addresses = r.addresses.Masked(); r.addresses.Addr().Is4In6() {
			r.addresses = netip.PrefixFrom(r.addresses.Addr().Unmap(), r.addresses.Bits()-96)
		}
		return r, nil
	}
	if r.name, err = parsePattern(host); err != nil {
		return r, errRule
	}
	r.name = strings.TrimSuffix(r.name, ".")
	return r, nil
}

// splitPorts takes the last colon of an IPv6 address, unless it is in brackets, as part of it.
func splitPorts(text string) (host, ports string, found bool) {
	if host, ports, err := net.SplitHostPort(text); err == nil {
		return host, ports, true
	}
	if colon, slash := strings.LastIndex(text, ":"), strings.Index(text, "/"); 0 <= slash && slash < colon {
		return text[:colon], text[colon+1:], true
	}
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	return text, "", false
}

func parsePorts(text string) (first, last uint16, err error) {
	from, to, isRange := strings.Cut(text, "-")
	if first, err = parsePort(from); err != nil || !isRange {
		return first, first, err
	}
	if last, err = parsePort(to); err == nil && last < first {
		err = errRule
	}
	return first, last, err
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%.20q is no port", text)
	}
	return uint16(port), nil
}

// parsePattern reads "host", "*.domain" or "*".
func parsePattern(text string) (string, error) {
	if text == "*" {
		return text, nil
	}
	domain, wild := strings.CutPrefix(text, "*.")
	name, err := parseName(domain)
	if wild {
		name = "*." + name
	}
	return name, err
}

func matchesName(pattern, name string) bool {
	if suffix, wild := strings.CutPrefix(pattern, "*"); wild {
		return strings.HasSuffix(name, suffix)
	}
	return pattern == name
}

func (r rule) hasPort(port uint16) bool { return r.firstPort <= port && port <= r.lastPort }

// find returns the first rule that t's name or one of ips meets, or nil.
func (list rules) find(t target, ips ...netip.Addr) *rule {
	for i, r := range list {
		named := r.name != "" && matchesName(r.name, strings.TrimSuffix(t.name, "."))
		if r.hasPort(t.port) && (named || slices.ContainsFunc(ips, r.addresses.Contains)) {
			return &list[i]
		}
	}
	return nil
}

// names reports whether t is on the list by its own name or domain.
func (list rules) names(t target) bool {
	return slices.ContainsFunc(list, func(r rule) bool { return r.name != "*" && rules{r}.find(t) != nil })
}
