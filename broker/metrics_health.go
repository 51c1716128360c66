package broker

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/belfry-mq/belfry/broker/internal/health"
)

var (
	ofHealth descriptions

	peerUp           = ofHealth.add("peer_up", "1 unless that node of this cluster seems dead from here.", "peer")
	shardLed         = ofHealth.add("shard_led", "For each shard that this node keeps, the manager included: 1 if it leads it.", "shard")
	diskFull         = ofHealth.add("disk_full", "1 while the node refuses messages for lack of disk.")
	tlsEnd           = ofHealth.add("tls_certificate_end_seconds", "When the certificate of the client port ends, since 1970.")
	consumersFailing = ofHealth.add("consumers_failing", "Subscriptions whose last push has failed.")
	publishersQuiet  = ofHealth.add("publishers_quiet", "Registered publishers that have sent nothing for quiet-after.")
	deadLetters      = ofHealth.add("dead_letters", "Dead letters that wait.")
	backlogOldest    = ofHealth.add("backlog_oldest_seconds", "How long the oldest message has waited for a consumer.")
	linkOldest       = ofHealth.add("link_oldest_seconds", "How long the oldest message has waited for another shard.")
)

// healthMetrics collects those that say what is wrong.
type healthMetrics struct{ *Broker }

func (healthMetrics) Describe(to chan<- *prometheus.Desc) { ofHealth.describe(to) }

func (b healthMetrics) Collect(metrics chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	flag, roster, led := map[bool]float64{true: 1}, b.node.Roster(), b.node.Statuses()
	for _, n := range roster.NodesOf(b.node.Self().GetCluster()) {
		if !n.Leaving && !n.Draining {
			gauge(peerUp, flag[!b.node.Dead(n.Id)], n.Name)
		}
	}
	for _, g := range roster.Groups {
		if g.Uses(b.node.Network.ID) {
			gauge(shardLed, flag[led[g.Name] != nil], g.Name)
		}
	}
	if ends := b.clientCertificateEnd(); !ends.IsZero() {
		gauge(tlsEnd, float64(ends.Unix()))
	}
	var failing, quiet, dead, oldest, oldestInLink int64
	for _, c := range b.metrics.watches.Checkups() {
		failing, quiet, dead = failing+c.Count(health.ConsumerFailing), quiet+c.Count(health.PublisherQuiet), dead+c.DeadLetters
		oldest, oldestInLink = max(oldest, c.OldestMs), max(oldestInLink, c.OldestInLinkMs)
	}
	gauge(diskFull, flag[b.disk.isFull()])
	gauge(consumersFailing, float64(failing))
	gauge(publishersQuiet, float64(quiet))
	gauge(deadLetters, float64(dead))
	gauge(backlogOldest, float64(oldest)/1000)
	gauge(linkOldest, float64(oldestInLink)/1000)
}
