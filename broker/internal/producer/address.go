package producer

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/wsn/soap"
)

var portTwice = regexp.MustCompile(`^(https?://(?:\[[^\]]*\]|[^/:]*):\d+):\d+`)

// Reach returns where to send what is meant for an address that a producer has handed out,
// given one at which that has answered. rewrite is one of resource.Rewrites.
func Reach(handedOut, known, rewrite string) string {
	base, err := url.Parse(known)
	if err != nil {
		return known
	}
	u, err := base.Parse(Mend(handedOut))
	if err != nil || handedOut == "" || u.Scheme != "http" && u.Scheme != "https" {
		return known // its reference parameters, or the To header, may still name a subscription
	}
	u.User = nil
	switch {
	case rewrite == resource.RewriteAll:
		u.Scheme, u.Host = base.Scheme, base.Host
	case rewrite == resource.RewriteHost || u.Hostname() == "":
		host := strings.TrimSuffix(base.Host, ":"+base.Port())
		u.Host = strings.TrimSuffix(host+":"+u.Port(), ":")
	}
	if outbound.Check(u.String()) != nil || strings.HasPrefix(handedOut, soap.Anonymous) {
		return known
	}
	return u.String()
}

// Mend returns an address that has its port twice, with it once.
func Mend(handedOut string) string { return portTwice.ReplaceAllString(handedOut, "$1") }
