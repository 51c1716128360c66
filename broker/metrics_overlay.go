package broker

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belfry-mq/belfry/routing/netmap"
)

var (
	ofOverlay descriptions

	backupLag        = ofOverlay.add("outside_backup_lag_seconds", "How long ago the outside backup last had all that was committed.", "shard")
	backupLacks      = ofOverlay.add("outside_backup_lag_entries", "Commits that the outside backup lacks.", "shard")
	linkGap          = ofOverlay.add("link_gap_messages", "Messages that another shard had taken, and its backup lacked when it took over.", "from", "to")
	clusterReachable = ofOverlay.add("cluster_reachable", "1 if some path to that cluster works.", "cluster")
	clusterRelays    = ofOverlay.add("cluster_relays", "Clusters in between, on the path to it.", "cluster")
	clusterLinkUp    = ofOverlay.add("cluster_link_up", "1 if the direct link to it works, and is trusted.", "cluster")
	clusterRoundTrip = ofOverlay.add("cluster_link_round_trip_seconds", "The median of the latest probes over that link.", "cluster")
	clusterJitter    = ofOverlay.add("cluster_link_jitter_seconds", "Their median deviation.", "cluster")
	clusterLoss      = ofOverlay.add("cluster_link_loss_ratio", "The share of them that was not answered.", "cluster")
	clusterRate      = ofOverlay.add("cluster_link_bytes_per_second", "What the head has sent over it lately.", "cluster")
)

// overlayMetrics collects those whose labels come and go with shards and clusters.
type overlayMetrics struct{ *Broker }

func (overlayMetrics) Describe(to chan<- *prometheus.Desc) { ofOverlay.describe(to) }

func (b overlayMetrics) Collect(metrics chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	roster := b.node.Roster()
	for name, status := range b.node.Statuses() {
		if backup := roster.OutsideBackup(roster.Group(name), status); backup != nil {
			gauge(backupLag, float64(backup.LagMs)/1000, name)
			gauge(backupLacks, float64(backup.LagEntries), name)
		}
	}
	for _, l := range host(b).Links() {
		if l.Gap > 0 {
			gauge(linkGap, float64(l.Gap), l.From, l.To)
		}
	}
	flag := map[bool]float64{true: 1}
	for _, m := range b.node.Map.Measures() {
		gauge(clusterReachable, flag[m.Reachable], m.Cluster)
		gauge(clusterRelays, float64(len(m.Via)), m.Cluster)
		if !m.Direct {
			continue
		}
		gauge(clusterLinkUp, flag[netmap.State(m.State) == netmap.Up], m.Cluster)
		gauge(clusterRoundTrip, time.Duration(m.RoundTrip).Seconds(), m.Cluster)
		gauge(clusterJitter, time.Duration(m.Jitter).Seconds(), m.Cluster)
		gauge(clusterLoss, m.Loss, m.Cluster)
		gauge(clusterRate, float64(m.BytesPerSecond), m.Cluster)
	}
}
