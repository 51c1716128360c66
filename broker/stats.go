package broker

import (
	"context"

	"github.com/belfry-mq/belfry/broker/internal/admin"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// shareStats lets every node ask this one for its part of the admin API's /stats.
func (b *Broker) shareStats(context.Context) error {
	stop := admin.ShareStats(b.node, b.stats)
	b.undo = append(b.undo, func() error { stop(); return nil })
	return nil
}

func (b *Broker) stats() admin.NodeStats {
	stats := admin.NodeStats{Shards: map[string]admin.ShardStats{}}
	for _, t := range b.shards.terms() {
		stats.Shards[t.Name] = b.shardStats(t.leader.Mailboxes.Summary())
	}
	families, _ := b.metrics.registry.Gather() // it returns all that has not failed
	for _, family := range families {
		if family.GetName() == "belfry_messages_published_total" {
			stats.Published = int64(family.Metric[0].GetCounter().GetValue())
		}
	}
	return stats
}

func (b *Broker) shardStats(s *mailbox.Summary) admin.ShardStats {
	tally, classes := s.GetTally(), b.rulesInForce().Classes()
	stats := admin.ShardStats{
		Delivered: tally.GetDelivered(), DeadLettered: tally.GetDeadLettered(), Expired: tally.GetExpired(), Evicted: tally.GetEvicted(),
		Backlog: s.Count, BacklogBytes: s.Bytes, Classes: map[string]admin.ClassStats{},
	}
	for lane, score := range s.Scores {
		name := classes.List[classes.Index(sched.Lane(lane))].Name
		class := admin.ClassStats{OnTime: score.GetOnTime(), Late: score.GetLate(), Lost: score.GetLost(), Waiting: score.GetWaiting()}
		class.Add(stats.Classes[name])
		stats.Classes[name] = class
	}
	return stats
}
