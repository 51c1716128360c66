package outbound

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/wsn/secret"
)

// Destination is broker.Destination, which describes it.
type Destination struct {
	To                                   string
	CAFile, CertFile, KeyFile            string
	User, PasswordFile, PasswordVariable string
	BearerFile, BearerVariable           string
	Proxy                                string
}

// scope is the URLs that a destination stands for. What is zero matches all.
type scope struct {
	scheme string
	// name is a pattern, unless there is an ip.
	name string
	ip   netip.Addr
	port uint16
	path string // escaped, and with no slash at its end
}

var errScope = errors.New("write HOST[:PORT] or http[s]://HOST[:PORT][/PATH], with no user name or query; a HOST may be *.DOMAIN")

func parseScope(text string) (s scope, err error) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "//" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "" && usualPorts[u.Scheme] == "" || u.User != nil || strings.ContainsAny(text, "?#") || climbs(u.Path) || strings.Contains(u.Path, "*") {
		return s, errScope
	}
	s.scheme, s.path = u.Scheme, strings.TrimRight(u.EscapedPath(), "/")
	if port := cmp.Or(u.Port(), usualPorts[u.Scheme]); port != "" {
		if s.port, err = parsePort(port); err != nil {
			return s, err
		}
	}
	if s.ip, err = netip.ParseAddr(u.Hostname()); err != nil {
		if s.name, err = parsePattern(u.Hostname()); err != nil || s.name == "*" {
			return s, errScope
		}
	}
	return s, nil
}

// climbs reports whether some server would take a path to lead out of the folder in which it begins.
func climbs(path string) bool {
	return strings.Contains(path, "..") || strings.Contains(loosely(path), "..")
}

func (s scope) has(u *url.URL, t target) bool {
	if s.scheme != "" && s.scheme != u.Scheme || s.port != 0 && s.port != t.port || s.ip != t.ip || !matchesName(s.name, t.name) {
		return false
	}
	if s.path == "" {
		return true
	}
	_, ok := below(u.EscapedPath(), s.path)
	return ok && !climbs(u.Path)
}

// narrowerFirst orders by host, then by path, port and scheme.
func narrowerFirst(a, b *route) int {
	wild := func(r *route) int { return strings.Count(r.name, "*") }
	return cmp.Or(wild(a)-wild(b), len(b.name)-len(a.name), len(b.path)-len(a.path), int(b.port)-int(a.port), len(b.scheme)-len(a.scheme))
}

// route is how the URLs of one scope are called.
type route struct {
	scope
	proxy chooser
	*watched
}

// addRoutes gives the client a route for each destination, and one for the rest.
func (c *Client) addRoutes() error {
	proxy, proxyErr := usualProxy(c.config.Proxy, c.config.NoProxy)
	usual, err := watch(Destination{}, c.config.CAFile, c.config.Log)
	if err != nil {
		return errors.Join(proxyErr, fmt.Errorf("--outbound-ca: %w", err))
	}
	c.usual = &route{proxy: proxy, watched: usual}
	problems := []error{proxyErr}
	for _, d := range c.config.Destinations {
		if err := c.addRoute(d); err != nil {
			problems = append(problems, fmt.Errorf("the destination %.100q: %w", secret.Hide(d.To), err))
		}
	}
	slices.SortStableFunc(c.routes, narrowerFirst)
	return errors.Join(problems...)
}

func (c *Client) addRoute(d Destination) (err error) {
	r := &route{proxy: c.usual.proxy}
	if r.scope, err = parseScope(d.To); err != nil {
		return err
	}
	if slices.ContainsFunc(c.routes, func(other *route) bool { return other.scope == r.scope }) {
		return errors.New("it is given twice")
	}
	proxy, err := parseProxy("its proxy", d.Proxy)
	if err = cmp.Or(err, d.check()); err != nil {
		return err
	}
	if d.Proxy != "" {
		r.proxy = func(*url.URL) *url.URL { return proxy }
	}
	if r.watched, err = watch(d, c.config.CAFile, c.config.Log); err == nil {
		c.routes = append(c.routes, r)
	}
	return err
}

func (d Destination) check() error {
	secrets := slices.DeleteFunc([]string{d.PasswordFile, d.PasswordVariable, d.BearerFile, d.BearerVariable}, func(s string) bool { return s == "" })
	switch {
	case len(secrets) > 1:
		return errors.New("give only one of password-file, password-variable, bearer-file and bearer-variable")
	case (d.User == "") != (d.PasswordFile+d.PasswordVariable == ""):
		return errors.New("a user goes with a password-file or a password-variable")
	case strings.Contains(d.User, ":"):
		return errors.New("HTTP Basic allows no colon in a user's name")
	case d.KeyFile != "" && d.CertFile == "":
		return errors.New("a key needs a cert")
	}
	return nil
}

func (c *Client) routeTo(u *url.URL, t target) *route {
	for _, r := range c.routes {
		if r.has(u, t) {
			return r
		}
	}
	return c.usual
}
