// Package topology is the document at /api/v1/topology, for the broker that writes
// it and the tools that read it. It is Belfry's own, and no part of the offered API.
package topology

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// Overlay is the whole document.
type Overlay struct {
	Settled  bool       `json:"settled"`
	Name     string     `json:"overlay"`
	Manager  Shard      `json:"manager"`
	Clusters []*Cluster `json:"clusters"`
}

// Cluster is one of its clusters.
type Cluster struct {
	Name   string  `json:"name"`
	Head   string  `json:"head"`
	Nodes  []Node  `json:"nodes"`
	Shards []Shard `json:"shards"`
}

// Node is a member.
type Node struct {
	Name              string   `json:"name"`
	ID                string   `json:"id"`
	URL               string   `json:"url"`
	PeerAddress       string   `json:"peer_address,omitempty"`
	Roles             []string `json:"roles"`
	ManagerPriority   int32    `json:"manager_priority,omitempty"`
	Home              string   `json:"home,omitempty"`
	Alive             bool     `json:"alive"`
	Draining          bool     `json:"draining"`
	Leaving           bool     `json:"leaving"`
	RequestsPerSecond uint32   `json:"requests_per_second"`
	DiskFull          bool     `json:"disk_full"`
}

// Shard is a Raft group. Its nodes go by their names.
type Shard struct {
	Name     string    `json:"name"`
	Kind     string    `json:"kind"`
	Owner    string    `json:"owner,omitempty"`
	Leader   string    `json:"leader"`
	Settled  bool      `json:"settled"`
	Degraded bool      `json:"degraded"`
	Problem  string    `json:"problem,omitempty"`
	Replicas []Replica `json:"replicas"`
	Links    []Link    `json:"links,omitempty"`
}

// Replica is a shard's copy on one node.
type Replica struct {
	Node      string `json:"node"`
	Voter     bool   `json:"voter"`
	CaughtUp  bool   `json:"caught_up"`
	Departing bool   `json:"departing,omitempty"`
}

// Link is the way from a shard to another.
type Link struct {
	To      string `json:"to"`
	Backlog int64  `json:"backlog"`
}

// Nodes returns those of all clusters.
func (o Overlay) Nodes() (nodes []Node) {
	for _, c := range o.Clusters {
		nodes = append(nodes, c.Nodes...)
	}
	return nodes
}

var client = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// Fetch asks the node whose root is at a URL.
func Fetch(ctx context.Context, url string) (o Overlay, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/api/v1/topology", nil)
	if err != nil {
		return o, err
	}
	response, err := client.Do(request)
	if err != nil {
		return o, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return o, fmt.Errorf("%s answered %s", request.URL, response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&o)
	return o, err
}

// Settled reports whether that node says that the overlay has settled, with so many nodes alive.
func Settled(ctx context.Context, url string, alive int) bool {
	o, err := Fetch(ctx, url)
	return err == nil && o.Settled && len(slices.DeleteFunc(o.Nodes(), func(n Node) bool { return !n.Alive })) == alive
}
