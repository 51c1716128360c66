// Package topology has the admin API's documents about the overlay, for the broker that writes
// them and the tools that read them. It is Belfry's own, and no part of the offered API.
package topology

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/broker/rest"
)

// Overlay is the one at /api/v1/topology.
type Overlay struct {
	Settled  bool       `json:"settled"`
	Name     string     `json:"overlay"`
	Manager  Shard      `json:"manager"`
	Clusters []*Cluster `json:"clusters"`
	Warnings []string   `json:"warnings,omitempty"`
}

// Cluster is one of its clusters.
type Cluster struct {
	Name   string  `json:"name"`
	Head   string  `json:"head"`
	Nodes  []Node  `json:"nodes"`
	Shards []Shard `json:"shards"`

	Routing   string `json:"routing"`
	Placement string `json:"placement"`
	// Lost says that it has no nodes, and its shards live elsewhere.
	Lost  bool   `json:"lost,omitempty"`
	Paths []Path `json:"paths,omitempty"`
}

// Path is the way to another cluster, as a head sees it.
type Path struct {
	To        string   `json:"to"`
	Reachable bool     `json:"reachable"`
	Via       []string `json:"via"`

	// The rest is of the direct link. Its state is up, suspected, down, forbidden, or none if neither end can dial.
	State          string  `json:"state"`
	RoundTripMs    float64 `json:"round_trip_ms"`
	JitterMs       float64 `json:"jitter_ms"`
	Loss           float64 `json:"loss"`
	BytesPerSecond int64   `json:"bytes_per_second"`
	CostMs         float64 `json:"cost_ms,omitempty"`
	Bandwidth      int64   `json:"bandwidth,omitempty"`
}

// Node is a member.
type Node struct {
	Name              string   `json:"name"`
	ID                string   `json:"id"`
	URL               string   `json:"url"`
	PeerAddress       string   `json:"peer_address,omitempty"`
	Roles             []string `json:"roles"`
	ManagerPriority   int32    `json:"manager_priority,omitempty"`
	OutboundOnly      bool     `json:"outbound_only,omitempty"`
	Home              string   `json:"home,omitempty"`
	Alive             bool     `json:"alive"`
	Draining          bool     `json:"draining"`
	Leaving           bool     `json:"leaving"`
	RequestsPerSecond uint32   `json:"requests_per_second"`
	DiskFull          bool     `json:"disk_full"`
}

// Shard is a Raft group. Its nodes go by their names.
type Shard struct {
	Name        string    `json:"name"`
	Kind        string    `json:"kind"`
	Owner       string    `json:"owner,omitempty"`
	Leader      string    `json:"leader"`
	Settled     bool      `json:"settled"`
	Degraded    bool      `json:"degraded"`
	Incarnation uint32    `json:"incarnation"`
	Problem     string    `json:"problem,omitempty"`
	Replicas    []Replica `json:"replicas"`
	Links       []Link    `json:"links,omitempty"`
}

// Replica is a shard's copy on one node.
type Replica struct {
	Node       string  `json:"node"`
	Voter      bool    `json:"voter"`
	CaughtUp   bool    `json:"caught_up"`
	Departing  bool    `json:"departing,omitempty"`
	Outside    bool    `json:"outside,omitempty"`
	LagSeconds float64 `json:"lag_seconds"`
}

// Link is the way from a shard to another.
type Link struct {
	To      string `json:"to"`
	Backlog int64  `json:"backlog"`
	Dropped int64  `json:"dropped"`
	Gap     int64  `json:"gap"`
}

// Nodes returns those of all clusters.
func (o Overlay) Nodes() (nodes []Node) {
	for _, c := range o.Clusters {
		nodes = append(nodes, c.Nodes...)
	}
	return nodes
}

// Shard returns the home or gateway of that name, or the zero Shard.
func (o Overlay) Shard(name string) Shard {
	for _, c := range o.Clusters {
		if i := slices.IndexFunc(c.Shards, func(s Shard) bool { return s.Name == name }); i >= 0 {
			return c.Shards[i]
		}
	}
	return Shard{}
}

// Fetch asks the node whose root is at a URL.
func Fetch(ctx context.Context, url string) (o Overlay, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	err = rest.Call(ctx, http.MethodGet, url+"/api/v1/topology", nil, &o)
	return o, err
}

// Settled reports whether that node says that the overlay has settled, with so many nodes alive.
func Settled(ctx context.Context, url string, alive int) bool {
	o, err := Fetch(ctx, url)
	return err == nil && o.Settled && len(slices.DeleteFunc(o.Nodes(), func(n Node) bool { return !n.Alive })) == alive
}
