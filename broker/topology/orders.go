package topology

// Visit is a probe's way to one shard, and from there on. The reply of /api/v1/trace is one.
type Visit struct {
	Shard   string `json:"shard"`
	Kind    string `json:"kind"`
	Cluster string `json:"cluster"`
	// Hops has the relays since the shard before, and then the node that leads this one.
	Hops []Hop `json:"hops"`
	// Waiting counts the messages that wait for this shard at the one before.
	Waiting       int64   `json:"waiting"`
	Error         string  `json:"error,omitempty"`
	CommitMs      float64 `json:"commit_ms"`
	Subscriptions int64   `json:"subscriptions"`
	Next          []Visit `json:"next,omitempty"`
}

// Hop is a node on the way, and the round trip to it from the one before.
type Hop struct {
	Node        string  `json:"node"`
	Cluster     string  `json:"cluster"`
	RoundTripMs float64 `json:"round_trip_ms"`
}

// Succession is the reply to the loss of a cluster, and to the recovery of the manager.
type Succession struct {
	Shards []Successor `json:"shards"`
}

// Successor says what has become of one group.
type Successor struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Outcome is "promoted" from a backup, "kept" by a majority elsewhere, or "given up".
	Outcome string `json:"outcome"`
	// Node has the backup that was promoted, and Cluster is where the group lives now.
	Node    string `json:"node,omitempty"`
	Cluster string `json:"cluster,omitempty"`
}
