package soapapi

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/belfry-mq/belfry/wsn/soap"
)

type metrics struct {
	requests, refused  *prometheus.CounterVec
	seconds            *prometheus.HistogramVec
	published, repeats prometheus.Counter
	underWay           prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer, bytesInFlight func() int64) *metrics {
	add := promauto.With(registry)
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "bytes_in_flight", Help: "Memory held by SOAP requests and replies."},
		func() float64 { return float64(bytesInFlight()) })
	return &metrics{
		underWay: add.NewGauge(prometheus.GaugeOpts{Name: "soap_requests_in_flight", Help: "SOAP requests under way, long polls included."}),
		requests: add.NewCounterVec(prometheus.CounterOpts{
			Name: "soap_requests_total", Help: "SOAP requests, by operation and HTTP status.",
		}, []string{"operation", "status"}),
		refused: add.NewCounterVec(prometheus.CounterOpts{
			Name: "class_refused_requests_total", Help: "Notify requests refused for load or disk, by the class of their most urgent message.",
		}, []string{"class"}),
		seconds: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "soap_request_seconds", Help: "Time to answer a SOAP request.", Buckets: prometheus.ExponentialBuckets(0.00025, 2, 16),
		}, []string{"operation"}),
		published: add.NewCounter(prometheus.CounterOpts{Name: "messages_published_total", Help: "Messages accepted from publishers."}),
		repeats: add.NewCounter(prometheus.CounterOpts{
			Name: "messages_repeated_total", Help: "Messages dropped because they had been here before.",
		}),
	}
}

func (m *metrics) observe(request soap.Body, status int, took time.Duration) {
	operation := "unknown" // never a name that the client chose
	if _, raw := request.(*soap.Raw); request != nil && !raw {
		operation = request.Operation()
	}
	m.requests.WithLabelValues(operation, strconv.Itoa(status)).Inc()
	m.seconds.WithLabelValues(operation).Observe(took.Seconds())
}
