package soap

// The query parameters by which a client finds its way in a cluster of Belfry's.
const (
	// HomeParameter makes the address of an endpoint that of one home.
	HomeParameter = "home"
	// GuideParameter makes a GET of the NotificationBroker return a Guide, as JSON.
	GuideParameter = "nodes"
)

// Guide tells a client where else it can be served.
type Guide struct {
	Overlay string `json:"overlay"`
	// Home is the one that was asked about, or else that of the node that answers.
	Home string `json:"home"`
	// Names is the home that keeps the named resources of that home's cluster.
	Names string `json:"names,omitempty"`
	// Ready says that the node can reach that home, and is not about to stop.
	Ready bool `json:"ready"`
	// These are root URLs: of the node that answers, of the one that leads the
	// home, if any does, and of the access nodes of that home's cluster.
	Node   string   `json:"node"`
	Leader string   `json:"leader,omitempty"`
	Nodes  []string `json:"nodes"`
	// Standby has those of other clusters, where the home would go on if its own were lost.
	Standby []string `json:"standby,omitempty"`
	// Size counts the nodes behind Nodes, and Down names those that seem dead.
	Size int      `json:"size"`
	Down []string `json:"down,omitempty"`
}
