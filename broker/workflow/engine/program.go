// Package engine takes the steps of a process. A step changes the state that it is given, and says what
// is to be sent. It has no clock, disk or network, so that its host can commit each step as a whole.
// It is Belfry's own, and no part of the offered API.
package engine

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/data"
	"github.com/belfry-mq/belfry/broker/workflow/plan"
	"github.com/belfry-mq/belfry/wsn/units"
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
	// Branches counts those that have been taken.
	Branches map[Branch]int64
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

// A step goes on by a message to itself when it has run so many activities, or for so long. So a loop holds up no other instance.
const stepActivities, stepTime = 2000, 20 * time.Millisecond

type budget struct {
	world World
	began time.Time
	used  int
}

func (b *budget) spent() bool {
	return b.used >= stepActivities || b.used > 0 && b.world.Now().Sub(b.began) > stepTime
}

// MaxStateBytes bounds an Instance, and a Run. Each is one record, whose commit holds up its shard.
const MaxStateBytes = 32 << 20

// oversize returns the fault for a state that is too large, or nil.
func oversize(state proto.Message) *data.Fault {
	if proto.Size(state) <= MaxStateBytes {
		return nil
	}
	return data.Fatal("limitExceeded", "the instance would keep more than the limit of %s", units.Bytes(MaxStateBytes))
}

// mishap turns a panic into the end of one instance. It would otherwise stop the node at each start.
func mishap(recovered any) *data.Fault {
	if recovered == nil {
		return nil
	}
	return data.Fatal("internalError", "%.300v", recovered)
}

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
