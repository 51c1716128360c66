// Package engine takes the steps of a process. A step changes the state that it is given, and says what
// is to be sent. It has no clock, disk or network, so that its host can commit each step as a whole.
// It is Belfry's own, and no part of the offered API.
package engine

import (
	"slices"
	"time"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/data"
	"github.com/belfry-mq/belfry/broker/workflow/plan"
)

// Program is one version of a process. It never changes.
type Program struct {
	*bpel.Process
	Plan    *plan.Plan
	Version int64
	// Timeout is 0 if an instance may last for ever.
	Timeout time.Duration
	Aborts  []*bpel.Expression
}

// World is what a step needs of its host.
type World interface {
	Now() time.Time
	// Bind chooses the seat of a partner link's agent, or with "" the coordinator's.
	Bind(agent string) *Seat
	// Address returns what the deployment says of one role of a partner link.
	Address(link *bpel.PartnerLink, myRole bool) string
}

// Output is what a step has to say. The calls that are to be made are in the state.
type Output struct {
	Letters []Letter
	Replies []Reply
	// These are set when an instance has ended: why, if it has failed, and the messages that it has not taken.
	Fault *data.Fault
	Left  []*Request
}

// Letter is a message for an agent.
type Letter struct {
	To *Seat
	*Message
}

// Reply answers a request with the parts of its output, or with a fault.
type Reply struct {
	Request string
	Parts   [][]byte
	Fault   *data.Fault
}

// stepBudget is how many activities a step may run. It then goes on by a message to itself, so that a loop holds up no other instance.
const stepBudget = 2000

// OperationOf returns what a Request for an activity has as its operation.
func OperationOf(a *bpel.Activity) string {
	return a.Message.Partner.MyRole.Name.String() + " " + a.Message.Operation.Name
}

// abortConditions adds a caller's, which may be nil, to the deployment's.
func (p *Program) abortConditions(a *Abort) []*bpel.Expression {
	if a == nil {
		return p.Aborts
	} else if x, err := p.AbortCondition(a.Condition, a.Namespaces); err == nil { // or it was checked against another version
		return append(slices.Clip(p.Aborts), x)
	}
	return p.Aborts
}

// include adds to a sorted set.
func include(set []int32, n int32) []int32 {
	if i, found := slices.BinarySearch(set, n); !found {
		return slices.Insert(set, i, n)
	}
	return set
}
