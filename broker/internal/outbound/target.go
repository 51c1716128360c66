package outbound

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/belfry-mq/belfry/wsn/secret"
)

// target is the host and port of a URL, in the form in which they are compared.
type target struct {
	// It has either a name or an ip.
	name string
	ip   netip.Addr
	port uint16
}

var usualPorts = map[string]string{"http": "80", "https": "443"}

func targetOf(u *url.URL) (target, error) {
	return parseTarget(u.Hostname(), cmp.Or(u.Port(), usualPorts[u.Scheme]))
}

func parseTarget(host, port string) (t target, err error) {
	if t.port, err = parsePort(port); err != nil {
		return t, err
	}
	if t.ip, err = netip.ParseAddr(host); err != nil {
		t.name, err = parseName(host)
	}
	return t, err
}

func (t target) host() string {
	if t.name != "" {
		return t.name
	}
	return t.ip.String()
}

func (t target) String() string { return net.JoinHostPort(t.host(), strconv.Itoa(int(t.port))) }

func (t target) isLocalhost() bool {
	name := strings.TrimSuffix(t.name, ".")
	return t.ip.IsLoopback() || name == "localhost"
}

// parseName returns a host name as it is dialled, in lower case. It refuses
// those like 0x7f.1, which some resolvers and proxies take for addresses.
func parseName(host string) (name string, err error) {
	if name = host; strings.ContainsFunc(host, func(c rune) bool { return c >= utf8.RuneSelf }) {
		name, err = idna.Lookup.ToASCII(host)
	}
	name = strings.ToLower(name)
	labels := strings.TrimSuffix(name, ".")
	last := labels[strings.LastIndex(labels, ".")+1:]
	numeric := strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") && strings.Trim(last[2:], "0123456789abcdef") == ""
	if err != nil || numeric || name[0] == '.' || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		return "", fmt.Errorf("%.80q is neither a host name nor an IP address in its usual form", host)
	}
	return name, nil
}

// plain returns an address as ranges have it.
func plain(ip netip.Addr) netip.Addr { return ip.WithZone("").Unmap() }

var pathParameters = regexp.MustCompile(`;[^/]*`)

// loosely returns a path as the most lenient of servers and proxies would read it,
// but for its dot segments.
func loosely(p string) string {
	for range 3 {
		if again, err := url.PathUnescape(p); err == nil {
			p = again
		}
	}
	if strings.Contains(p, ";") {
		p = pathParameters.ReplaceAllString(p, "")
	}
	return strings.ToLower(strings.ReplaceAll(p, `\`, "/"))
}

func clean(p string) string { return path.Clean("/" + p) }

// below reports whether p begins with the whole segments of prefix, and returns the rest.
func below(p, prefix string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(p, prefix)
	return rest, ok && (rest == "" || rest[0] == '/')
}

// Check says why no request could ever be sent to address, if that is so.
func Check(address string) error {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return fmt.Errorf("%q is not an http or https URL", secret.Hide(address))
	case u.User != nil:
		return fmt.Errorf("%q holds a user name, which would not be sent", u.Redacted())
	case u.Hostname() == "www.w3.org" || u.Hostname() == "schemas.xmlsoap.org":
		return fmt.Errorf("%q is a name from WS-Addressing, and no place to send to", address)
	}
	return nil
}
