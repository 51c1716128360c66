package admin

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
)

const (
	statsService = "stats"
	statsTimeout = 2 * time.Second
)

// NodeStats is what one node knows: what it has accepted since it started, and the counts of the shards that it leads.
type NodeStats struct {
	Published int64
	Shards    map[string]ShardStats
}

// ShardStats counts copies of messages. It is replicated, so a change of leader makes nothing jump.
type ShardStats struct {
	Delivered    int64                 `json:"delivered"`
	DeadLettered int64                 `json:"dead_lettered"`
	Expired      int64                 `json:"expired"`
	Evicted      int64                 `json:"evicted"`
	Backlog      int64                 `json:"backlog"`
	BacklogBytes int64                 `json:"backlog_bytes"`
	Classes      map[string]ClassStats `json:"classes"`
}

// ClassStats counts the copies of one class.
type ClassStats struct {
	OnTime  int64 `json:"on_time"`
	Late    int64 `json:"late"`
	Lost    int64 `json:"lost"`
	Waiting int64 `json:"waiting"`
}

// Add adds other to s.
func (s *ClassStats) Add(other ClassStats) {
	*s = ClassStats{s.OnTime + other.OnTime, s.Late + other.Late, s.Lost + other.Lost, s.Waiting + other.Waiting}
}

func (s *ShardStats) add(other ShardStats) {
	s.Delivered += other.Delivered
	s.DeadLettered += other.DeadLettered
	s.Expired += other.Expired
	s.Evicted += other.Evicted
	s.Backlog += other.Backlog
	s.BacklogBytes += other.BacklogBytes
	for name, class := range other.Classes {
		class.Add(s.Classes[name])
		s.Classes[name] = class
	}
}

// overlayStats has the parts beside the sums, since a sum falls when a part is missing: rates are to be taken of the parts.
type overlayStats struct {
	At        time.Time  `json:"at"`
	Published int64      `json:"published"`
	Total     ShardStats `json:"total"`
	// Classes has their names, the most urgent first.
	Classes     []string              `json:"classes"`
	PublishedBy map[string]int64      `json:"published_by_node"`
	Shards      map[string]ShardStats `json:"shards"`
	// Silent has the nodes that have not answered.
	Silent []string `json:"silent_nodes"`
}

// ShareStats has a node tell the others what read returns, until stop is called.
func ShareStats(node *overlay.Node, read func() NodeStats) (stop func()) {
	return node.Network.Serve(statsService, peer.Answering(func(context.Context, *peer.Stream, *emptypb.Empty) (*wrapperspb.BytesValue, error) {
		doc, err := json.Marshal(read())
		return wrapperspb.Bytes(doc), err
	}))
}

func (a api) statsRoutes() []route {
	return []route{{
		method: http.MethodGet, path: "/stats", needs: access.ReadOnly, handle: a.stats, gives: overlayStats{},
		about: "The counters of the whole overlay, without those of the nodes that do not answer.",
	}}
}

func (a api) stats(r *http.Request) (any, error) {
	all := overlayStats{
		At: a.Now(), Total: ShardStats{Classes: map[string]ClassStats{}},
		PublishedBy: map[string]int64{}, Shards: map[string]ShardStats{}, Silent: []string{},
	}
	for _, class := range a.Rules().Classes().List {
		all.Classes = append(all.Classes, class.Name)
	}
	nodes := a.Node.Roster().Nodes
	answers := make([]*NodeStats, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() { answers[i] = a.statsOf(r.Context(), node) })
	}
	asking.Wait()
	for i, answer := range answers {
		if answer == nil {
			all.Silent = append(all.Silent, nodes[i].Name)
			continue
		}
		all.Published += answer.Published
		all.PublishedBy[nodes[i].Name] = answer.Published
		maps.Copy(all.Shards, answer.Shards) // so a shard that is being handed over counts once
	}
	for _, shard := range all.Shards {
		all.Total.add(shard)
	}
	slices.Sort(all.Silent)
	return all, nil
}

// statsOf returns nil if the node does not answer.
func (a api) statsOf(ctx context.Context, node *manager.Node) *NodeStats {
	patience := statsTimeout
	if a.Node.Dead(node.Id) { // it may be back, but is not worth waiting for
		patience /= 10
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	doc, stats := new(wrapperspb.BytesValue), new(NodeStats)
	if a.Node.Network.Call(ctx, node.Id, peer.Control, statsService, new(emptypb.Empty), doc) != nil || json.Unmarshal(doc.Value, stats) != nil {
		return nil
	}
	return stats
}
