package backup

import (
	"slices"
	"time"
)

// Summary says what a backup holds.
type Summary struct {
	Overlay string    `json:"overlay"`
	TakenAt time.Time `json:"taken_at"`
	// Version is the release that took it.
	Version string `json:"version"`
	Bytes   int64  `json:"bytes"`
	// Clusters has those that had shards.
	Clusters      []string `json:"clusters"`
	Nodes         int      `json:"nodes"`
	Shards        int      `json:"shards"`
	Subscriptions int64    `json:"subscriptions"`
	PullPoints    int64    `json:"pullpoints"`
	Registrations int64    `json:"registrations"`
	// Messages counts the copies that wait, dead letters and links included.
	Messages int64 `json:"messages"`
	// Warnings says what a node that starts from it now would drop.
	Warnings []string `json:"warnings,omitempty"`
}

func (x *Header) summary(bytes int64) Summary {
	s := Summary{
		Overlay: x.State.Roster.Overlay, TakenAt: time.UnixMilli(x.TakenAt).UTC(), Version: x.Version, Bytes: bytes,
		Clusters: []string{}, Nodes: len(x.State.Roster.Nodes), Shards: len(x.Shards),
	}
	for i, g := range x.groups() {
		if !slices.Contains(s.Clusters, g.Cluster) {
			s.Clusters = append(s.Clusters, g.Cluster)
		}
		s.Subscriptions += x.Shards[i].Subscriptions
		s.PullPoints += x.Shards[i].PullPoints
		s.Registrations += x.Shards[i].Registrations
		s.Messages += x.Shards[i].Messages
	}
	return s
}
