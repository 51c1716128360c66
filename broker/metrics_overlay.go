package broker

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belfry-mq/belfry/routing/netmap"
)

// overlayMetrics collects those whose labels come and go with shards and clusters.
type overlayMetrics struct{ *Broker }

// Describe has nothing to say in advance.
func (overlayMetrics) Describe(chan<- *prometheus.Desc) {}

func (b overlayMetrics) Collect(metrics chan<- prometheus.Metric) {
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, value)
	}
	roster := b.node.Roster()
	for name, status := range b.node.Statuses() {
		if backup := roster.OutsideBackup(roster.Group(name), status); backup != nil {
			labels := prometheus.Labels{"shard": name}
			gauge("outside_backup_lag_seconds", "How long ago the outside backup last had all that was committed.", float64(backup.LagMs)/1000, labels)
			gauge("outside_backup_lag_entries", "Commits that the outside backup lacks.", float64(backup.LagEntries), labels)
		}
	}
	for _, l := range host(b).Links() {
		if l.Gap > 0 {
			gauge("link_gap_messages", "Messages that another shard had taken, and its backup lacked when it took over.", float64(l.Gap), prometheus.Labels{"from": l.From, "to": l.To})
		}
	}
	flag := map[bool]float64{true: 1}
	for _, m := range b.node.Map.Measures() {
		labels := prometheus.Labels{"cluster": m.Cluster}
		gauge("cluster_reachable", "1 if some path to that cluster works.", flag[m.Reachable], labels)
		gauge("cluster_relays", "Clusters in between, on the path to it.", float64(len(m.Via)), labels)
		if !m.Direct {
			continue
		}
		gauge("cluster_link_up", "1 if the direct link to it works, and is trusted.", flag[netmap.State(m.State) == netmap.Up], labels)
		gauge("cluster_link_round_trip_seconds", "The median of the latest probes over that link.", time.Duration(m.RoundTrip).Seconds(), labels)
		gauge("cluster_link_jitter_seconds", "Their median deviation.", time.Duration(m.Jitter).Seconds(), labels)
		gauge("cluster_link_loss_ratio", "The share of them that was not answered.", m.Loss, labels)
		gauge("cluster_link_bytes_per_second", "What the head has sent over it lately.", float64(m.BytesPerSecond), labels)
	}
}
