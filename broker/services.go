package broker

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/belfry-mq/belfry/broker/internal/service"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/xml"
)

func (b *Broker) newServices(home string) *service.Services {
	return service.New(service.Config{
		Name: home, Node: b.node, Client: b.client, Rules: b.rulesInForce, Work: b.calls, Tab: b.soap.Tab,
		MaxReplyBytes: b.config.Limits.RequestBytes, XML: b.xmlLimits(), Random: b.random, Log: b.config.Log,
	})
}

func (b *Broker) xmlLimits() xml.Limits {
	limits := b.config.Limits
	return xml.Limits{Depth: limits.Depth, Attributes: limits.Attributes, Namespaces: limits.Namespaces}
}

// instanceMetrics counts the instances of the homes that the node leads.
type instanceMetrics struct{ *Broker }

var instancesMetric = prometheus.NewDesc("service_instances", "Instances of services, by their state.", []string{"state"}, nil)

func (instanceMetrics) Describe(to chan<- *prometheus.Desc) { to <- instancesMetric }

func (m instanceMetrics) Collect(to chan<- prometheus.Metric) {
	m.collectStates(to, instancesMetric, func(t *term) map[string]int { return t.services.States() },
		services.Up, services.Down, services.Lapsed, services.Denied)
}
