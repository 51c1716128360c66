package soapapi

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/broker/internal/soapapi/wsdl"
)

// The endpoints' own paths.
const (
	brokerPath    = "/wsn/NotificationBroker"
	pullPointPath = "/wsn/CreatePullPoint"
)

// Addresses says where clients find the endpoints.
type Addresses struct {
	// Advertised begins every address that is handed out. If it is empty, the
	// host that the client used does.
	Advertised string
	// These are further paths of the two endpoints.
	BrokerPaths, PullPointPaths []string
}

// Complete checks the addresses, and puts them in the form in which they are compared.
func (a *Addresses) Complete() error {
	if a.Advertised != "" {
		u, err := url.Parse(a.Advertised)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(a.Advertised, "?#") {
			return fmt.Errorf("the advertised URL is %q, and not of the form http[s]://HOST[:PORT][/PREFIX]", a.Advertised)
		}
		a.Advertised = strings.TrimRight(u.String(), "/")
	}
	taken := map[string]*[]string{brokerPath: &a.BrokerPaths, pullPointPath: &a.PullPointPaths}
	for _, list := range []*[]string{&a.BrokerPaths, &a.PullPointPaths} {
		*list = slices.Clone(*list)
		for i, text := range *list {
			cleaned := path.Clean("/" + text)
			if reservedPath.MatchString(cleaned) || cmp.Or(taken[cleaned], list) != list {
				return fmt.Errorf("the path %q is in use", text)
			} else if strings.ContainsAny(text, "?#{}") || strings.Contains(text, "://") {
				return fmt.Errorf("%q is not a plain path, such as /services/Broker", text)
			}
			(*list)[i], taken[cleaned] = cleaned, list
		}
	}
	return nil
}

// IsBroker reports whether a path, just as it is, is one of the broker's endpoint.
func (a *Addresses) IsBroker(path string) bool {
	return path == brokerPath || slices.Contains(a.BrokerPaths, path)
}

var reservedPath = regexp.MustCompile(`^/(healthz|readyz|metrics|console|api/v1|onvif|wsn/(events|sources|subscriptions|pullpoints|registrations|acknowledgements))(/|$)`)

// Normalize passes requests on with their paths as routes have them: without
// needless slashes, and without the advertised prefix, which a proxy may or may
// not have taken off. A redirect would not do, since it turns a POST into a GET.
func (a *Addresses) Normalize(router *mux.Router, next http.Handler) http.Handler {
	advertised, _ := url.Parse(a.Advertised)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/") { // as in "OPTIONS *"
			r.URL.Path = "/"
		}
		r.URL.Path = path.Clean(r.URL.Path)
		if rest, ok := strings.CutPrefix(r.URL.Path+"/", advertised.Path+"/"); ok && advertised.Path != "" {
			if match := new(mux.RouteMatch); !router.Match(r, match) || match.MatchErr != nil {
				r.URL.Path = path.Clean("/" + rest)
			}
		}
		next.ServeHTTP(w, r)
	})
}

// Shortcut is router, but finds the broker's endpoint without it. A search copies the request twice, which each Notify would pay for.
func (a *Addresses) Shortcut(router *mux.Router) http.Handler {
	var broker mux.RouteMatch
	router.Match(&http.Request{Method: http.MethodPost, URL: &url.URL{Path: brokerPath}}, &broker)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.IsBroker(r.URL.Path) {
			broker.Handler.ServeHTTP(w, r)
		} else {
			router.ServeHTTP(w, r)
		}
	})
}

// Base returns the start of the addresses that are handed out in reply to r.
func (a *Addresses) Base(r *http.Request) string {
	switch {
	case relay.Arrived(r.Context()):
		return r.Header.Get(relay.BaseHeader)
	case a.Advertised != "":
		return a.Advertised
	case r.Host == "": // HTTP/1.0
		return r.URL.Scheme + "://" + r.Context().Value(http.LocalAddrContextKey).(net.Addr).String()
	}
	return r.URL.Scheme + "://" + r.Host
}

// asksForWSDL also returns the value of that parameter.
func asksForWSDL(r *http.Request) (value string, asked bool) {
	if r.Method == http.MethodPost {
		return "", false
	}
	for name, values := range r.URL.Query() {
		if strings.EqualFold(name, "wsdl") || strings.EqualFold(name, "singleWsdl") {
			return values[0], true
		}
	}
	return "", false
}

// described adds ?wsdl to an endpoint, which is that of a service in the WSDL.
func (a *API) described(service string, endpoint http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, asked := asksForWSDL(r); !asked {
			endpoint(w, r)
			return
		}
		base := a.config.Base(r)
		addresses := map[string]string{
			"NotificationBroker": base + brokerPath, "CreatePullPoint": base + pullPointPath, "NotificationConsumer": base + brokerPath,
			"PausableSubscriptionManager": base + home.SubscriptionPath + "ID", "PullPoint": base + home.PullPointPath + "ID",
			"PublisherRegistrationManager": base + home.RegistrationPath + "ID",
		}
		addresses[service] = base + (&url.URL{Path: r.URL.Path}).EscapedPath()
		w.Header().Set("Content-Type", "text/xml; charset=utf-8")
		_ = wsdl.Write(w, service, addresses) // it fails only if the client has gone
	}
}
