package admin

import (
	"net/http"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/health"
	"github.com/belfry-mq/belfry/broker/status"
	"github.com/belfry-mq/belfry/broker/topology"
)

// Health is what the status needs of the node.
type Health = health.Reporter

func (a api) healthRoutes() []route {
	return []route{{
		method: http.MethodGet, path: "/status", needs: access.ReadOnly, handle: a.status, gives: status.Status{},
		about: "What is wrong in the overlay and what to do, the worst first. It answers within seconds, whatever is down.",
	}}
}

func (a api) status(r *http.Request) (any, error) {
	reports := make(chan []*health.Report, 1)
	go func() { reports <- a.Health.Gather(r.Context()) }()
	overlay, err := a.topology(r)
	if err != nil {
		return nil, err
	}
	result := health.Diagnose(overlay.(topology.Overlay), <-reports)
	result.Version = a.Version
	return result, nil
}
