package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/belfry-mq/belfry/store"
)

// The two ways in which a proposal fails.
var (
	// ErrNotLeader means that the command was not carried out, and never will be.
	ErrNotLeader = errors.New("this node does not lead at the moment")
	// ErrOutcomeUnknown means that the command may have been carried out.
	ErrOutcomeUnknown = errors.New("this node stopped leading before the outcome was known")
)

// Leader proposes commands during one term.
type Leader struct {
	raft *raft.Raft
	term uint64
	// resign ends Machine.Lead. Any failed proposal calls it, so a machine
	// never has to work out whether its memory still agrees with its state.
	resign context.CancelFunc
}

// Propose appends a command and its parts to the log. It returns the log index
// and the machine's result, once a quorum has synced the command and this
// replica has applied it.
func (l *Leader) Propose(command []byte, parts [][]byte) (index uint64, result any, err error) {
	proposal := store.Encode(&Proposal{Format: store.Format, Term: l.term, Command: command})
	data := store.Entry{Command: proposal, Parts: parts}.Encode()
	future := l.raft.Apply(data.B, 0)
	switch err = future.Error(); {
	case err == nil && future.Response() != (wrongTerm{}):
		data.Free() // followers are served from the store
		return future.Index(), future.Response(), nil
	case err == nil, errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipTransferInProgress):
		err = ErrNotLeader
	default:
		err = fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	l.resign()
	return 0, nil, err
}

// leadAgainAfter is the pause before a machine that resigned is asked again.
const leadAgainAfter = 50 * time.Millisecond

// followLeadership runs Machine.Lead whenever this replica leads. Raft may skip
// news of a change, so the news only prompts a look at its state and term.
func (g *Group) followLeadership(ctx context.Context) {
	for ctx.Err() == nil {
		var again <-chan time.Time
		if g.raft.State() == raft.Leader {
			g.lead(ctx)
			again = time.After(leadAgainAfter)
		}
		select {
		case <-ctx.Done():
		case <-g.raft.LeaderCh():
		case <-again:
		}
	}
}

func (g *Group) lead(ctx context.Context) {
	ctx, resign := context.WithCancel(ctx)
	defer resign()
	leader := &Leader{raft: g.raft, term: g.raft.CurrentTerm(), resign: resign}
	if g.raft.Barrier(0).Error() != nil {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		g.machine.Lead(ctx, leader)
	}()
	for g.raft.State() == raft.Leader && g.raft.CurrentTerm() == leader.term && ctx.Err() == nil {
		select {
		case <-g.raft.LeaderCh():
		case <-ctx.Done():
		case <-done:
			return
		}
	}
	resign()
	<-done
}
