package broker

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/push"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// metrics is a node's registry. Nothing reads it before the node serves.
type metrics struct {
	registry *prometheus.Registry
	// registerer puts "belfry_" before each name.
	registerer prometheus.Registerer
	pushes     *prometheus.CounterVec
}

func newMetrics(b *Broker) *metrics {
	m := &metrics{registry: prometheus.NewRegistry(), pushes: push.NewCounter()}
	m.registerer = prometheus.WrapRegistererWithPrefix("belfry_", m.registry)
	m.registerer.MustRegister(m.pushes, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	tally := func(name, help string, of func(*mailbox.Tally) int64) {
		m.registerer.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "messages_" + name + "_total", Help: help},
			func() float64 { return float64(of(b.shard.Summary().Tally)) }))
	}
	tally("delivered", "Copies that consumers have taken.", (*mailbox.Tally).GetDelivered)
	tally("dead_lettered", "Copies that consumers have rejected.", (*mailbox.Tally).GetDeadLettered)
	tally("expired", "Copies that waited longer than message-lifetime.", (*mailbox.Tally).GetExpired)
	tally("evicted", "Copies removed to keep mailbox-quota or disk-budget.", (*mailbox.Tally).GetEvicted)
	tally("discarded", "Copies that were waiting when their subscription or PullPoint ended.", (*mailbox.Tally).GetDiscarded)

	counts := func() (counts home.Counts) {
		if t := b.term.Load(); t != nil {
			counts = t.home.Counts()
		}
		return counts
	}
	m.gauge("subscriptions", "Subscriptions.", func() int64 { return counts().Subscriptions })
	m.gauge("pullpoints", "PullPoints.", func() int64 { return counts().PullPoints })
	m.gauge("registrations", "Registrations of publishers.", func() int64 { return counts().Registrations })
	m.gauge("backlog_messages", "Copies that wait in mailboxes, dead letters included.", func() int64 { return b.shard.Summary().Count })
	m.gauge("backlog_bytes", "What those copies count against their quotas.", func() int64 { return b.shard.Summary().Bytes })
	m.gauge("data_bytes", "Size of the data folder.", func() int64 { return b.store.Size() })
	m.gauge("disk_free_bytes", "Free space on the data folder's disk.", func() int64 { free, _ := b.disk.volume(); return free })
	return m
}

func (m *metrics) watchDoor(d *door) {
	m.gauge("connections", "Open connections from clients.", d.count.Load)
}

func (m *metrics) gauge(name, help string, value func() int64) {
	m.registerer.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) }))
}
