package access

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// ParseRanges reads addresses and CIDR ranges.
func ParseRanges(texts []string) (ranges []netip.Prefix, err error) {
	for _, text := range texts {
		r, err := netip.ParsePrefix(strings.TrimSpace(text))
		if one, oneErr := netip.ParseAddr(strings.TrimSpace(text)); oneErr == nil {
			r, err = plain(one).Prefix(plain(one).BitLen())
		}
		if err != nil || r.Addr().Is4In6() {
			return nil, fmt.Errorf("%.80q is neither an address nor a range, such as 10.1.0.0/16", text)
		}
		ranges = append(ranges, r.Masked())
	}
	return ranges, nil
}

func plain(a netip.Addr) netip.Addr { return a.Unmap().WithZone("") }

func parseAddress(text string) netip.Addr {
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		return plain(withPort.Addr())
	}
	address, _ := netip.ParseAddr(text) // or it is in no range
	return plain(address)
}

func (g *Gate) isProxy(address netip.Addr) bool {
	return slices.ContainsFunc(g.Proxies, func(r netip.Prefix) bool { return r.Contains(address) })
}

// locate returns where a request comes from. If that is through a listed proxy, it also
// gives the request the scheme and host that the client used.
func (g *Gate) locate(r *http.Request) netip.Addr {
	source := parseAddress(r.RemoteAddr)
	if r.URL.Scheme = "http"; r.TLS != nil {
		r.URL.Scheme = "https"
	}
	if !g.isProxy(source) {
		return source
	}
	if hosts := listed(r, "X-Forwarded-Host"); len(hosts) > 0 {
		r.Host = hosts[len(hosts)-1]
	}
	if schemes := listed(r, "X-Forwarded-Proto"); len(schemes) > 0 && schemes[len(schemes)-1] == "https" {
		r.URL.Scheme = "https"
	}
	// Each proxy adds its own client at the end. What stands before a stranger is that stranger's word.
	for _, hop := range slices.Backward(listed(r, "X-Forwarded-For")) {
		if source = parseAddress(hop); !g.isProxy(source) {
			break
		}
	}
	return source
}

func listed(r *http.Request, header string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(r.Header[header], ","), ",", " "))
}

var crossOrigin http.CrossOriginProtection

// checkBrowser keeps another site's page from using a visitor's place on the network, or the
// credentials that its browser remembers.
func checkBrowser(r *http.Request) error {
	if crossOrigin.Check(r) != nil || operates(r) && !slices.Contains([]string{"", "none", "same-origin"}, r.Header.Get("Sec-Fetch-Site")) {
		return errors.New("a page of another site may not send requests here")
	}
	return nil
}

// operates reports whether a request is for more than SOAP or the console's files.
func operates(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, "/api/v1") || r.URL.Path == "/metrics"
}

// privateDomains are those in which nobody on the internet can register a name.
var privateDomains = []string{".localhost", ".local", ".internal", ".home.arpa", ".svc"}

// checkHost is for a request without credentials. A site can point its own name at this node,
// and its page is then of the same origin. SOAP clients use any name, but send no Origin.
func (g *Gate) checkHost(r *http.Request) error {
	if !operates(r) && r.Header.Get("Origin") == "" {
		return nil
	}
	host := strings.ToLower(strings.TrimSuffix((&url.URL{Host: r.Host}).Hostname(), "."))
	if !strings.Contains(host, ".") || parseAddress(host).IsValid() || slices.Contains(g.Hosts, host) ||
		slices.ContainsFunc(privateDomains, func(domain string) bool { return strings.HasSuffix(host, domain) }) {
		return nil
	}
	return fmt.Errorf("the broker is not known as %.100q: sign in, or start it with --allow-host and that name", host)
}
