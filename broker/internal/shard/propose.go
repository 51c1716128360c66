package shard

import (
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/store"
)

const (
	// An entry takes waiting commands up to these bounds, and one in any case.
	entryBytes = 512 << 10
	entryParts = 1024
	// gatherRounds is how often the proposer lets runnable goroutines go first.
	gatherRounds = 4
)

// Pending is a command that was submitted.
type Pending struct {
	command  *Command
	payloads []payload

	done   chan struct{}
	result Result
	err    error
	// hurry is set in one that waits for another command to travel with.
	hurry func()
}

// Wait returns once the command is on a quorum's disks and applied here. The
// error is cluster.ErrNotLeader or cluster.ErrOutcomeUnknown. It takes no
// context: a caller that gave up could not tell what its memory should say.
func (p *Pending) Wait() (Result, error) {
	if p.hurry != nil {
		p.hurry()
	}
	<-p.done
	return p.result, p.err
}

// Done is closed when Wait would return at once.
func (p *Pending) Done() <-chan struct{} { return p.done }

func (p *Pending) finish(result Result, err error) *Pending {
	p.result, p.err = result, err
	close(p.done)
	return p
}

// weight estimates the bytes that the command adds to an entry and its Txn.
func (p *Pending) weight() int {
	const perItem = 64
	weight := perItem
	for _, payload := range p.payloads {
		weight += len(payload.data)
	}
	for _, message := range p.command.Publish {
		weight += perItem * len(message.Mailboxes)
	}
	for _, record := range p.command.Records {
		weight += len(record.Value)
	}
	return weight
}

// proposer packs whatever waits into one log entry, so that the slower the
// disk is, the more each sync carries. It has one entry under way: a second
// would halve their size. Its queue is bounded by its callers, since each has at
// most one command in it.
type proposer struct {
	leader *cluster.Leader
	now    func() time.Time

	worker sync.WaitGroup

	mu      sync.Mutex
	arrived sync.Cond
	queue   []*Pending
	// due says that something in the queue is not to wait.
	due    bool
	closed bool
}

func newProposer(leader *cluster.Leader, now func() time.Time) *proposer {
	p := &proposer{leader: leader, now: now}
	p.arrived.L = &p.mu
	p.worker.Go(func() {
		for taken := p.take(); len(taken) > 0; taken = p.take() {
			p.propose(taken)
		}
	})
	return p
}

// close finishes what was submitted, and refuses what comes after.
func (p *proposer) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.arrived.Broadcast()
	p.worker.Wait()
}

func (p *proposer) submit(command *Command, payloads []payload) *Pending {
	return p.enqueue(&Pending{command: command, payloads: payloads, done: make(chan struct{})})
}

// idleAfter is the longest that a command waits for another to travel with.
const idleAfter = 100 * time.Millisecond

func (p *proposer) submitIdly(command *Command) *Pending {
	pending := &Pending{command: command, done: make(chan struct{})}
	pending.hurry = func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if slices.Contains(p.queue, pending) {
			p.due = true
			p.arrived.Signal()
		}
	}
	defer time.AfterFunc(idleAfter, pending.hurry)
	return p.enqueue(pending)
}

func (p *proposer) enqueue(pending *Pending) *Pending {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return pending.finish(Result{}, cluster.ErrNotLeader)
	}
	if p.queue = append(p.queue, pending); pending.hurry == nil {
		p.due = true
		p.arrived.Signal()
	}
	return pending
}

// propose sees one entry through.
func (p *proposer) propose(taken []*Pending) {
	index, results, err := p.leader.Propose(p.pack(taken))
	for i, pending := range taken {
		if err != nil {
			pending.finish(Result{}, err)
			continue
		}
		for _, payload := range pending.payloads {
			payload.Index = index
		}
		pending.finish(results.([]Result)[i], nil)
	}
}

// take waits for commands, and returns as many as fit one entry: none at the end.
func (p *proposer) take() []*Pending {
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.due && !p.closed {
		p.arrived.Wait()
	}
	p.gather()
	n, weight, parts := 0, 0, 0
	for _, pending := range p.queue {
		weight, parts = weight+pending.weight(), parts+len(pending.payloads)
		if n > 0 && (weight > entryBytes || parts > entryParts) {
			break
		}
		n++
	}
	taken := p.queue[:n:n]
	if p.queue = p.queue[n:]; len(p.queue) == 0 {
		p.queue, p.due = nil, false // or the array would keep the bodies alive
	}
	return taken
}

// gather lets requests that have already arrived join the entry. The scheduler
// runs a woken goroutine next, so each would otherwise get a sync of its own.
// On an idle node this costs nothing. The caller holds p.mu.
func (p *proposer) gather() {
	for round, seen := 0, 0; round < gatherRounds && len(p.queue) > seen; round++ {
		seen = len(p.queue)
		p.mu.Unlock()
		runtime.Gosched()
		p.mu.Lock()
	}
}

func (p *proposer) pack(taken []*Pending) (command []byte, parts [][]byte) {
	batch := &Batch{Now: p.now().UnixMilli(), Commands: make([]*Command, len(taken))}
	for i, pending := range taken {
		batch.Commands[i] = pending.command
		for _, payload := range pending.payloads {
			payload.Ordinal = uint32(len(parts))
			parts = append(parts, payload.data)
		}
	}
	return store.Encode(batch), parts
}
