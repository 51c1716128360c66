package broker

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/belfry-mq/belfry/broker/internal/health"
	"github.com/belfry-mq/belfry/broker/internal/link"
	"github.com/belfry-mq/belfry/broker/internal/push"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// metrics is a node's registry. Nothing reads it before the node is a member.
type metrics struct {
	registry *prometheus.Registry
	// registerer puts "belfry_" before each name.
	registerer prometheus.Registerer
	pushes     *prometheus.CounterVec
	links      *link.Metrics
	forwarded  prometheus.Counter
	// watches has those of the shards that the node leads. The status reads them too.
	watches health.Watches
	clock   health.Clock
}

func newMetrics(b *Broker) *metrics {
	m := &metrics{registry: prometheus.NewRegistry(), pushes: push.NewCounter()}
	m.registerer = prometheus.WrapRegistererWithPrefix("belfry_", m.registry)
	m.clock.Now, m.clock.Log = b.env.Now, b.config.Log
	m.links = link.NewMetrics(m.registerer)
	m.forwarded = prometheus.NewCounter(prometheus.CounterOpts{Name: "forwarded_requests_total", Help: "Requests passed on to the node that leads their home."})
	m.registerer.MustRegister(m.pushes, m.forwarded, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	tally := func(name, help string, of func(*mailbox.Tally) int64) {
		m.registerer.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "messages_" + name + "_total", Help: help}, func() float64 {
			return b.keptSummaries().sum(func(s *mailbox.Summary) int64 { return of(s.Tally) })
		}))
	}
	tally("delivered", "Copies that consumers have taken.", (*mailbox.Tally).GetDelivered)
	tally("dead_lettered", "Copies that consumers have rejected.", (*mailbox.Tally).GetDeadLettered)
	tally("expired", "Copies that waited longer than their lifetime.", (*mailbox.Tally).GetExpired)
	tally("evicted", "Copies removed to keep mailbox-quota or disk-budget.", (*mailbox.Tally).GetEvicted)
	tally("discarded", "Copies that were waiting when their subscription or PullPoint ended.", (*mailbox.Tally).GetDiscarded)
	tally("superseded", "Copies that have given way to a newer one, on topics of which only the latest is kept.", (*mailbox.Tally).GetSuperseded)
	tally("resent", "Dead letters that were put back in their mailboxes.", (*mailbox.Tally).GetResent)
	tally("purged", "Dead letters that somebody has removed.", (*mailbox.Tally).GetPurged)

	led := func(name, help string, terms func() []*term, of func(*term) int64) {
		m.gauge(name, help, func() (sum int64) {
			for _, t := range terms() {
				sum += of(t)
			}
			return sum
		})
	}
	homes, shards := b.shards.homes, b.shards.terms
	led("homes_led", "Homes that this node leads, which the gauges of resources sum up.", homes, func(*term) int64 { return 1 })
	led("subscriptions", "Subscriptions.", homes, func(t *term) int64 { return t.home.Counts().Subscriptions })
	led("pullpoints", "PullPoints.", homes, func(t *term) int64 { return t.home.Counts().PullPoints })
	led("registrations", "Registrations of publishers.", homes, func(t *term) int64 { return t.home.Counts().Registrations })
	led("backlog_messages", "Copies that wait in mailboxes, dead letters and links included.", shards, func(t *term) int64 { return t.leader.Mailboxes.Summary().Waiting() })
	led("backlog_bytes", "What those copies count against their quotas.", shards, func(t *term) int64 { return t.leader.Mailboxes.Summary().WaitingBytes() })
	led("archived_messages", "Messages in the topics' archives.", shards, func(t *term) int64 { return t.leader.Mailboxes.Summary().Archived })
	led("archived_bytes", "What those count against their sizes.", shards, func(t *term) int64 { return t.leader.Mailboxes.Summary().ArchivedBytes })
	m.registerer.MustRegister(overlayMetrics{b}, classMetrics{b}, healthMetrics{b}, instanceMetrics{b}, processMetrics{b}, sourceStates{b})
	m.registerer.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "snapshot_received_bytes_total", Help: "What has come in to fill replicas that were empty or far behind."},
		func() float64 { return float64(b.store.Received()) }))
	m.registerer.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "clock_offset_seconds", Help: "How far the node's clock is ahead of the others'."},
		func() float64 { return m.clock.Offset().Seconds() }))
	m.gauge("data_bytes", "Size of the data folder.", func() int64 { return b.store.Size() })
	m.gauge("disk_free_bytes", "Free space on the data folder's disk.", func() int64 { free, _ := b.disk.volume(); return free })
	m.gauge("certificate_end_seconds", "When the node's certificate ends, since 1970.", func() int64 { _, ends := b.node.Certificate(); return ends.Unix() })
	return m
}

// summaries has those of a node's replicas, by the name of their shard.
type summaries map[string][]*mailbox.Summary

// keptSummaries has a shard's counters shown by one node, whoever leads, so that a failover makes none jump.
func (b *Broker) keptSummaries() summaries {
	kept := summaries{}
	for _, r := range b.shards.all() {
		if b.node.Roster().Group(r.name).Keeper() == b.node.Network.ID {
			kept[r.name] = append(kept[r.name], r.Summary())
		}
	}
	return kept
}

// sum takes a counter from the further of two replicas of one shard.
func (all summaries) sum(counter func(*mailbox.Summary) int64) (sum float64) {
	for _, replicas := range all {
		var count int64
		for _, s := range replicas {
			count = max(count, counter(s))
		}
		sum += float64(count)
	}
	return sum
}

func (m *metrics) watchDoor(d *door) {
	m.gauge("connections", "Open connections from clients.", d.count.Load)
}

func (m *metrics) gauge(name, help string, value func() int64) {
	m.registerer.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) }))
}

// descriptions has the metrics of a collector whose labels come and go.
type descriptions []*prometheus.Desc

func (d *descriptions) add(name, help string, labels ...string) *prometheus.Desc {
	desc := prometheus.NewDesc(name, help, labels, nil)
	*d = append(*d, desc)
	return desc
}

func (d descriptions) describe(to chan<- *prometheus.Desc) {
	for _, desc := range d {
		to <- desc
	}
}

// collectStates sums up counts by state over the homes that the node leads. The usual states show even at 0.
func (b *Broker) collectStates(to chan<- prometheus.Metric, desc *prometheus.Desc, of func(*term) map[string]int, usual ...string) {
	counts := map[string]int{}
	for _, state := range usual {
		counts[state] = 0
	}
	for _, t := range b.shards.homes() {
		for state, count := range of(t) {
			counts[state] += count
		}
	}
	for state, count := range counts {
		to <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(count), state)
	}
}
