package service

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/routing/balance"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/services"
)

// Scope is how far from a home instances are looked for. The zero value is the whole overlay.
type Scope string

// The narrower scopes.
const (
	ThisNode    Scope = "node"
	ThisCluster Scope = "cluster"
)

// ParseScope reads one, or returns a fault.
func ParseScope(text string) (Scope, error) {
	switch scope := Scope(text); scope {
	case ThisNode, ThisCluster:
		return scope, nil
	case "", "overlay":
		return "", nil
	}
	return "", wsn.Faultf("the scope is %.40q, and none of node, cluster and overlay", text)
}

// Choice is what a caller says about the instance that it wants.
type Choice struct {
	Policy   balance.Policy
	Scope    Scope
	Instance string
	// PriceSeconds is how much further an instance may be for a price that is lower by 1.
	PriceSeconds float64
	// hearsay says that another home makes the calls, so that only the notices know their times.
	hearsay bool
}

// ChoiceIn reads the query of a service's address, or returns a fault.
func ChoiceIn(query url.Values) (c Choice, err error) {
	if c.Scope, err = ParseScope(query.Get("scope")); err == nil && query.Get("policy") != "" {
		c.Policy, err = balance.Parse(query.Get("policy"))
	}
	c.Instance = query.Get("instance")
	return c, blameSender(err)
}

// Query is the inverse of ChoiceIn. It begins with "?", unless it is empty.
func (c Choice) Query() string {
	query := url.Values{"policy": {string(c.Policy)}, "scope": {string(c.Scope)}, "instance": {c.Instance}}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return strings.TrimSuffix("?"+query.Encode(), "?")
}

// place is where a home is, seen from this one.
type place struct {
	node, cluster string
	scope         Scope // the narrowest that has it
	distance      time.Duration
	down          bool
}

// acrossCluster stands for the round trip between two nodes of a cluster, which nobody measures.
const acrossCluster = 500 * time.Microsecond

// view judges instances at one moment, and looks each home up once.
type view struct {
	*Services
	places map[string]place
}

func (s *Services) view() view { return view{s, map[string]place{}} }

func (v view) place(home string) place {
	p, known := v.places[home]
	if known {
		return p
	}
	node := v.config.Node
	roster := node.Roster()
	own, g := roster.Group(v.config.Name), roster.Group(home)
	if g == nil || own == nil { // it has just been given up
		return place{down: true}
	}
	p = place{node: roster.Node(g.Owner).GetName(), cluster: g.Site(), scope: ThisNode}
	if g.Site() != own.Site() {
		p.scope, p.distance = "", 2*acrossCluster+node.Map.Cost(g.Site())
	} else if g.Owner != own.Owner {
		p.scope, p.distance = ThisCluster, acrossCluster
	}
	p.down = home != v.config.Name && node.Down(home)
	v.places[home] = p
	return p
}

func (v view) within(e *entry, scope Scope) bool {
	narrowest := v.place(e.home).scope
	return scope == "" || narrowest == scope || narrowest == ThisNode
}

func (v view) state(e *entry) string {
	switch {
	case !v.config.Rules().Accounts.Account(access.Owner(e.Owner)).MayServe(e.Service):
		return services.Denied
	case v.place(e.home).down:
		return services.Unreachable
	case e.Health.GetLapsed():
		return services.Lapsed
	case e.Health.GetFailure() != "":
		return services.Down
	}
	return services.Up
}

// offered returns the instances of a service that a choice allows, whatever their states.
func (v view) offered(service string, c Choice) []*entry {
	return slices.DeleteFunc(v.directory.instances(service), func(e *entry) bool { return !v.within(e, c.Scope) || c.Instance != "" && c.Instance != e.Id })
}

// live returns those of them that are up.
func (v view) live(service string, c Choice) []*entry {
	return slices.DeleteFunc(v.offered(service, c), func(e *entry) bool { return v.state(e) != services.Up })
}

// choose returns one that has not been tried, or nil, and whether that is the last. One that is set aside is the last resort.
func (s *Services) choose(c *contract, choice Choice, tried []string) (chosen *entry, last bool) {
	v, now := s.view(), time.Now()
	var entries [2][]*entry
	var weighed [2][]balance.Instance
	for _, e := range v.live(c.name, choice) {
		if slices.Contains(tried, e.Id) {
			continue
		}
		i, rank := balance.Instance{Distance: v.place(e.home).distance, Trip: millis(e.Health.GetTripMs()), Price: e.price}, 0
		if choice.PriceSeconds > 0 { // one without a price comes last
			i.Distance += time.Duration(min(e.price*choice.PriceSeconds, 1e9) * float64(time.Second))
		}
		if e.standing.weigh(now, &i) {
			rank = 1
		}
		if choice.hearsay {
			i.Took = millis(e.Health.GetTookMs())
		}
		entries[rank], weighed[rank] = append(entries[rank], e), append(weighed[rank], i)
	}
	for rank, among := range entries {
		if len(among) > 0 {
			return among[cmp.Or(choice.Policy, c.policy()).Choose(weighed[rank], rand.Float64())], len(entries[0])+len(entries[1]) == 1
		}
	}
	return nil, true
}
