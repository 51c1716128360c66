// Package status has the admin API's document about what is wrong, for the broker that writes
// it and the tools that read it. It is Belfry's own, and no part of the offered API.
package status

// Status is the one at /api/v1/status.
type Status struct {
	// OK says that there are no problems, not even warnings.
	OK      bool   `json:"ok"`
	Version string `json:"version"`
	// Problems has the worst first.
	Problems []Problem `json:"problems"`
	Counts   Counts    `json:"counts"`
}

// The severities.
const (
	// Error is for messages that do not flow or are being lost, and for parts that are down.
	Error = "error"
	// Warning is for what may come to that.
	Warning = "warning"
)

// Problem is something that is wrong, and what to do about it.
type Problem struct {
	Severity string `json:"severity"`
	// Kind is for scripts, as in "consumer-failing".
	Kind   string `json:"kind"`
	What   string `json:"what"`
	Advice string `json:"advice"`
	// Resource is where the API has more, below its root.
	Resource string `json:"resource,omitempty"`
}

// Counts leaves out what the shards that are down have.
type Counts struct {
	Clusters      int   `json:"clusters"`
	Nodes         int   `json:"nodes"`
	NodesAlive    int   `json:"nodes_alive"`
	Subscriptions int64 `json:"subscriptions"`
	PullPoints    int64 `json:"pullpoints"`
	Registrations int64 `json:"registrations"`
	// Backlog is the copies that wait for a consumer or a link.
	Backlog     int64 `json:"backlog"`
	DeadLetters int64 `json:"dead_letters"`
}
