package sdk

import (
	"context"
	"net/http"
	"net/url"

	"github.com/belfry-mq/belfry/wsn/services"
)

// Query asks for instances of services. All that it sets must hold.
type Query struct {
	Service string
	// Match is a regular expression for the service's name, the address, an attribute as NAME=VALUE, or the description.
	Match string
	// Filter is XPath that must be true of the description. Each attribute is a variable, as in "/menu/pizza and $price < 2".
	Filter     string
	Namespaces map[string]string
	// Selector is a condition as in [WithSelector], over the attributes and service: "region = 'eu' AND price < 2".
	Selector string
	// Scope is "node", "cluster" or "overlay", which is the default: how far from the client's node to look.
	Scope string
}

// Offer is an instance that is up.
type Offer struct {
	// ID names it for [WithInstance].
	ID, Service string
	// Address is empty for one that is served from a mailbox.
	Address       string
	Node, Cluster string
	Description   string
	Attributes    map[string]string
}

// Discover returns the instances that a query selects, among the services that the account may call or serve.
func (c *Client) Discover(ctx context.Context, q Query) (offers []Offer, err error) {
	query := url.Values{"service": {q.Service}, "match": {q.Match}, "filter": {q.Filter}, "selector": {q.Selector}, "scope": {q.Scope}, "limit": {"1000"}}
	for prefix, space := range q.Namespaces {
		query.Add("ns", prefix+"="+space)
	}
	for {
		var page struct {
			Items []services.Instance
			Next  string
		}
		if err := c.api(ctx, http.MethodGet, at("/instances?"+query.Encode()), nil, &page); err != nil {
			return nil, err
		}
		for _, i := range page.Items {
			offers = append(offers, Offer{i.ID, i.Service, i.Address, i.Node, i.Cluster, i.Description, i.Attributes})
		}
		if page.Next == "" {
			return offers, nil
		}
		query.Set("after", page.Next)
	}
}
