package manager

import (
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/cluster"
)

// Leader is the manager during one term of this replica's leadership.
type Leader struct {
	machine *Machine
	leader  *cluster.Leader
	// deciding keeps two changes that are each right from being wrong together.
	deciding sync.Mutex
}

// Decide commits the command that decide makes of the state, unless that changes
// nothing. The command comes with a copy of the roster, to be changed in place.
func (l *Leader) Decide(decide func(*State, *Command) error) (*State, error) {
	l.deciding.Lock()
	defer l.deciding.Unlock()
	state := l.machine.state.Load()
	command := &Command{Roster: proto.CloneOf(state.Roster)}
	if err := decide(state, command); err != nil {
		return nil, err
	}
	if proto.Equal(command.Roster, state.Roster) && !state.RulesChangedBy(command) {
		return state, nil
	}
	err := l.commit(command)
	return l.machine.state.Load(), err
}
