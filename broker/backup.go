package broker

import (
	"github.com/belfry-mq/belfry/broker/backup"
	"github.com/belfry-mq/belfry/broker/internal/admin"
)

func (b *Broker) backup() admin.Backup { return admin.Backup{} }

// offerBackup runs while the node leads a shard.
func (b *Broker) offerBackup(t *term) (stop func()) {
	return backup.Offer(b.node, t.leader, t.Exchange, t.home)
}
