package workflow

import (
	"slices"
	"time"
)

// The states of a goal. Only a threshold has the last three.
const (
	Measuring = "measuring"
	Pursued   = "pursued"
	Met       = "met"
	Violated  = "violated"
	// Unreachable is Violated, when no agent has a better place.
	Unreachable = "unreachable"
)

// The causes of a move.
const (
	ForGoal     = "goal"
	ForPushBack = "push-back"
	ForPin      = "pin"
	ForDrain    = "drain"
	ForResume   = "resume"
	ForOperator = "operator"
	ForDeletion = "deletion"
)

// SLAFile is an SLA that is to be put in force.
type SLAFile struct {
	// SLA is YAML.
	SLA string `json:"sla" required:"true"`
}

// SLAReport says how a process does by its SLA, which it need not have, and where its agents are.
type SLAReport struct {
	Process string    `json:"process"`
	SLA     string    `json:"sla"`
	SetAt   time.Time `json:"set_at,omitzero"`
	Goal    string    `json:"goal"`
	// State is empty without a goal, or while the coordinator does not answer.
	State string    `json:"state"`
	Since time.Time `json:"since,omitzero"`
	// Cost is the running average for one instance.
	Cost      *Cost        `json:"cost,omitempty"`
	Threshold float64      `json:"threshold,omitempty"`
	Agents    []AgentPlace `json:"agents"`
	Branches  []Branch     `json:"branches"`
	Unreached []string     `json:"unreached,omitempty"`
}

// Cost is a weighted sum, and the same for people.
type Cost struct {
	Value float64 `json:"value"`
	Text  string  `json:"text"`
}

// AgentPlace says where an agent is, and why.
type AgentPlace struct {
	Agent string `json:"agent"`
	Node  string `json:"node"`
	// Origin is the node at which it began, which tells apart those of one name.
	Origin string `json:"origin"`
	// Pin is the name of a node or a cluster.
	Pin string `json:"pin,omitempty"`
	// Candidates has its local cost at the nodes that it has considered, the best first.
	Candidates []Candidate `json:"candidates"`
	LastMove   *AgentMove  `json:"last_move,omitempty"`
	// Hindrance says why it has not moved, if it should have.
	Hindrance string `json:"hindrance,omitempty"`
}

// Candidate is a place for an agent.
type Candidate struct {
	Node string `json:"node"`
	Cost Cost   `json:"cost"`
}

// AgentMove is one that has been made.
type AgentMove struct {
	At    time.Time `json:"at"`
	From  string    `json:"from"`
	Cause string    `json:"cause"`
	// Detail has the costs that caused it.
	Detail string `json:"detail,omitempty"`
}

// Branch counts how often one arm of an if, a pick or a loop has been taken.
type Branch struct {
	Line     int    `json:"line"`
	Activity string `json:"activity"`
	Arm      string `json:"arm"`
	Taken    int64  `json:"taken"`
}

// SumBranches adds up the counts of several homes, in the order of the lines.
func SumBranches(all []Branch) []Branch {
	sums := []Branch{}
	for _, b := range all {
		if i := slices.IndexFunc(sums, func(s Branch) bool { return s.Line == b.Line && s.Activity == b.Activity && s.Arm == b.Arm }); i >= 0 {
			sums[i].Taken += b.Taken
		} else {
			sums = append(sums, b)
		}
	}
	slices.SortStableFunc(sums, func(a, b Branch) int { return a.Line - b.Line })
	return sums
}

// Moved says what has come of an operator's order to move.
type Moved struct {
	// From has a node for each that has moved. A service has an agent for each home at which it has instances.
	From []string `json:"from"`
	// Stayed counts those that were there already.
	Stayed   int      `json:"stayed"`
	Refusals []string `json:"refusals,omitempty"`
}
