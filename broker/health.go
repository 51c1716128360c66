package broker

import (
	"context"

	"github.com/belfry-mq/belfry/broker/internal/admin"
)

func (b *Broker) health() admin.Health { return admin.Health{} }

// watchShard runs while the node leads a shard.
func (b *Broker) watchShard(context.Context, *term) (stop func()) { return func() {} }

// watchOverlay runs while the node does.
func (b *Broker) watchOverlay(context.Context) {}
