package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn/buffers"
)

// The two ways in which a proposal fails.
var (
	// ErrNotLeader means that the command was not carried out, and never will be.
	ErrNotLeader = errors.New("there is no leader at the moment")
	// ErrOutcomeUnknown means that the command may have been carried out.
	ErrOutcomeUnknown = errors.New("the leader was lost before the outcome was known")
)

// Leader proposes commands during one term.
type Leader struct {
	group *Group
	term  uint64
	// resign ends Machine.Lead. Any failed proposal calls it, so a machine
	// never has to work out whether its memory still agrees with its state.
	resign context.CancelFunc
}

// Term returns a number that is higher for each later leader of the group.
func (l *Leader) Term() uint64 { return l.term }

// Propose appends a command and its parts to the log. It returns the log index
// and the machine's result, once a quorum has synced the command and this
// replica has applied it.
func (l *Leader) Propose(command []byte, parts [][]byte) (index uint64, result any, err error) {
	data := entry(&Proposal{Term: l.term, Shared: l.group.shared(l.term), Command: command}, parts)
	future := l.group.raft.Apply(data.B, l.group.patience())
	switch err = l.group.await(future); {
	case err == nil && future.Response() != (wrongTerm{}):
		data.Free() // followers are served from the store
		return future.Index(), future.Response(), nil
	case err == nil, errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrEnqueueTimeout), errors.Is(err, raft.ErrLeadershipTransferInProgress):
		err = ErrNotLeader
	default:
		err = fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	l.resign()
	return 0, nil, err
}

// patience is how long a commit may take, or 0 for the only replica, which waits for nothing but its disk.
func (g *Group) patience() time.Duration {
	if len(g.servers()) == 1 {
		return 0
	}
	return 3*time.Second + 4*g.config.ElectionTimeout
}

// await bounds the wait for followers that answer heartbeats, and so keep a
// leader in office, and yet store nothing.
func (g *Group) await(future raft.Future) error {
	patience := g.patience()
	if patience == 0 {
		return future.Error()
	}
	outcome := make(chan error, 1)
	go func() { outcome <- future.Error() }()
	select {
	case err := <-outcome:
		return err
	case <-time.After(patience):
		return fmt.Errorf("no majority has stored it within %v", patience)
	}
}

func entry(p *Proposal, parts [][]byte) *buffers.Buffer {
	p.Format = store.Format
	return store.Entry{Command: store.Encode(p), Parts: parts}.Encode()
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
	leader := &Leader{group: g, term: g.raft.CurrentTerm(), resign: resign}
	if g.await(g.raft.Barrier(g.patience())) != nil {
		return
	}
	var term sync.WaitGroup
	var heir raft.ServerID
	g.leadingSince.Store(new(time.Now()))
	term.Go(func() { defer resign(); g.machine.Lead(ctx, leader) })
	term.Go(func() { defer resign(); heir = g.followPlan(ctx) })
	for g.leads(leader.term) && ctx.Err() == nil {
		select {
		case <-g.raft.LeaderCh():
		case <-ctx.Done():
		}
	}
	resign()
	g.leadingSince.Store(nil)
	term.Wait()
	// Only now, with no proposal under way whose outcome would be unknown.
	if heir != "" {
		g.handOver(heir)
	}
}

func (g *Group) leads(term uint64) bool {
	return g.raft.State() == raft.Leader && g.raft.CurrentTerm() == term
}
