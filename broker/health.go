package broker

import (
	"context"

	"github.com/belfry-mq/belfry/broker/internal/admin"
	"github.com/belfry-mq/belfry/broker/internal/health"
)

func (b *Broker) health() admin.Health {
	return admin.Health{Node: b.node, Watches: &b.metrics.watches, Clock: &b.metrics.clock, Certificates: b.certificates}
}

// watchShard runs while the node leads a shard.
func (b *Broker) watchShard(_ context.Context, t *term) (stop func()) {
	return b.metrics.watches.Start(health.Config{
		Node: b.node, Leader: t.leader, Exchange: t.Exchange, Home: t.home, Pushers: t.pushers, OwnHome: b.relay.Own, Rules: b.rulesInForce,
		Services: t.services.Troubles, Partners: t.agents.Troubles, Goals: t.placer.Troubles, Sources: t.sources.Troubles,
	})
}

// watchOverlay runs while the node does.
func (b *Broker) watchOverlay(ctx context.Context) { b.health().Serve(ctx) }

func (b *Broker) certificates() []health.Certificate {
	signed, ends := b.node.Certificate()
	all := []health.Certificate{{For: "its peers", Signed: signed, Ends: ends, Advice: "the manager renews it: see that it has a leader, and that the node reaches it"}}
	if b.tls != nil {
		config, _ := b.tls.current(nil) // it has been read once
		leaf := config.Certificates[0].Leaf
		all = append(all, health.Certificate{For: "clients", Signed: leaf.NotBefore, Ends: leaf.NotAfter, Advice: "replace its files, which the node reads again by itself"})
	}
	return all
}
