package soapapi

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/broker/internal/reliable"
	"github.com/belfry-mq/belfry/broker/internal/source"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// chooseHome returns the home that is to carry out the call.
func (c *call) chooseHome() (string, error) {
	r, otherwise := c.config.Relay, c.config.Relay.Own
	if relay.Arrived(c.ctx) { // it has been chosen
		return "", nil
	}
	if id := c.id(); id != "" {
		return r.Holder(c.ctx, id)
	} else if id := c.sequenceID(); id != "" {
		return r.Named(c.ctx, reliable.HomeOf(id), r.Own)
	}
	definition, known := c.config.Rules().Sources[c.source()]
	if c.source() != "" && !known {
		return "", httpFault{source.Unknown(c.source()), http.StatusNotFound}
	}
	if request, ok := c.Body.(*soap.Subscribe); ok {
		if id, ok := home.PullPointAt(request.Consumer.Address, r.Node.Roster().Overlay); ok {
			return r.Holder(c.ctx, id)
		}
	}
	if known {
		return definition.HomeIn(r.Node.Roster()), nil
	}
	_, notify := c.Body.(*soap.Notify)
	named := home.NameQuestion(c.ctx, c.Body)
	if named != nil || notify && c.Header.Session.ID != "" || c.Header.Reliable != nil {
		otherwise = r.First
	}
	name, err := c.homeAskedFor(c.request, otherwise)
	if err != nil || named == nil {
		return name, err
	}
	return r.Keeper(c.ctx, name, named)
}

func (a *API) homeAskedFor(r *http.Request, otherwise func() (string, error)) (string, error) {
	if r.URL.RawQuery == "" {
		return otherwise()
	}
	return a.config.Relay.Named(r.Context(), r.URL.Query().Get(soap.HomeParameter), otherwise)
}

// forwarded returns the call as it is sent on to another node.
func (c *call) forwarded(path string) *http.Request {
	header := http.Header{relay.BaseHeader: {c.config.Base(c.request)}}
	if pressure := home.PressureOf(c.ctx); pressure > 0 {
		header.Set(pressureHeader, strconv.FormatFloat(pressure, 'g', -1, 64))
	}
	for _, name := range []string{"Content-Type", "Soapaction", "Accept-Encoding"} {
		header[name] = c.request.Header[name]
	}
	return &http.Request{
		Method: http.MethodPost, URL: &url.URL{Host: "peer", Path: path}, Header: header,
		Body: io.NopCloser(bytes.NewReader(c.doc)), ContentLength: int64(len(c.doc)),
	}
}

// guiding adds ?nodes to an endpoint.
func (a *API) guiding(endpoint http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || !r.URL.Query().Has(soap.GuideParameter) {
			endpoint(w, r)
			return
		}
		if err := a.config.Gate.Require(r, access.Client); err != nil {
			(&call{API: a, ctx: r.Context(), request: r}).refuse(w, err)
			return
		}
		guide, err := a.guide(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(w).Encode(guide) // it fails only if the client has gone
	}
}

func (a *API) guide(r *http.Request) (*soap.Guide, error) {
	node := a.config.Relay.Node
	name, err := a.homeAskedFor(r, a.config.Relay.Own)
	if err != nil {
		return nil, err
	}
	leader, err := a.config.Relay.Leader(r.Context(), name)
	roster := node.Roster()
	guide := &soap.Guide{
		Overlay: roster.Overlay, Home: name, Ready: err == nil && a.config.Available() == nil,
		Node: node.Self().GetUrl(), Leader: roster.Node(leader).GetUrl(),
	}
	g := roster.Group(name)
	if g == nil { // it has just been given up
		return guide, nil
	}
	guide.Names, _ = a.config.Relay.FirstOf(g.Cluster) // there is that one at least
	refuges := map[string]bool{}
	for _, id := range g.Hosted() {
		refuges[roster.Node(cluster.NodeOf(id)).GetCluster()] = true
	}
	for _, n := range roster.Nodes {
		switch {
		case !n.Access || n.Leaving:
		case n.Cluster == g.Site():
			if guide.Size++; node.Dead(n.Id) {
				guide.Down = append(guide.Down, n.Name)
			}
			guide.Nodes = including(guide.Nodes, n.Url)
		case refuges[n.Cluster]:
			guide.Standby = including(guide.Standby, n.Url)
		}
	}
	return guide, nil
}

func including(urls []string, url string) []string {
	if slices.Contains(urls, url) {
		return urls
	}
	return append(urls, url)
}
