package shard

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/pde/sched"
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
	// queued is under the proposer's lock.
	queued bool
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

// size estimates the bytes that the command adds to an entry and its Txn.
func (p *Pending) size() int64 {
	const perItem = 64
	size := perItem
	for _, payload := range p.payloads {
		size += len(payload.data)
	}
	for _, message := range p.command.Publish {
		size += perItem * len(message.Mailboxes)
	}
	for _, record := range p.command.Records {
		size += len(record.Value)
	}
	return int64(size)
}

// proposer packs whatever waits into one log entry, so that the slower the
// disk is, the more each sync carries. It has one entry under way: a second
// would halve their size. Its queue is bounded by its callers, since each has at
// most one command in it. When that is more than an entry takes, the lanes share it.
type proposer struct {
	leader *cluster.Leader
	now    func() time.Time

	weights atomic.Pointer[sched.Weights]
	stamp   atomic.Int64
	worker  sync.WaitGroup

	mu      sync.Mutex
	arrived sync.Cond
	queue   sched.Queue[*Pending]
	// due says that something in the queue is not to wait.
	due    bool
	closed bool
}

func newProposer(leader *cluster.Leader, now func() time.Time) *proposer {
	p := &proposer{leader: leader, now: now}
	p.arrived.L = &p.mu
	p.weights.Store(new(sched.Weights))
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

func (p *proposer) submit(lane sched.Lane, command *Command, payloads []payload) *Pending {
	return p.enqueue(lane, &Pending{command: command, payloads: payloads, done: make(chan struct{})})
}

// idleAfter is the longest that a command waits for another to travel with.
const idleAfter = 100 * time.Millisecond

func (p *proposer) submitIdly(command *Command) *Pending {
	pending := &Pending{command: command, done: make(chan struct{})}
	pending.hurry = func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if pending.queued {
			p.due = true
			p.arrived.Signal()
		}
	}
	defer time.AfterFunc(idleAfter, pending.hurry)
	return p.enqueue(command.Lane(), pending)
}

func (p *proposer) enqueue(lane sched.Lane, pending *Pending) *Pending {
	size := pending.size()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return pending.finish(Result{}, cluster.ErrNotLeader)
	}
	p.queue.Push(lane, size, pending)
	if pending.queued = true; pending.hurry == nil {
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
func (p *proposer) take() (taken []*Pending) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.due && !p.closed {
		p.arrived.Wait()
	}
	p.gather()
	size, parts, weights := int64(0), 0, p.weights.Load()
	for p.queue.Len() > 0 {
		next, more := p.queue.Peek(weights)
		if size, parts = size+more, parts+len(next.payloads); len(taken) > 0 && (size > entryBytes || parts > entryParts) {
			return taken
		}
		next.queued, taken = false, append(taken, p.queue.Pop(weights))
	}
	p.due = false
	return taken
}

// gather lets requests that have already arrived join the entry. The scheduler
// runs a woken goroutine next, so each would otherwise get a sync of its own.
// On an idle node this costs nothing. The caller holds p.mu.
func (p *proposer) gather() {
	for round, seen := 0, 0; round < gatherRounds && p.queue.Len() > seen; round++ {
		seen = p.queue.Len()
		p.mu.Unlock()
		runtime.Gosched()
		p.mu.Lock()
	}
}

func (p *proposer) pack(taken []*Pending) (command []byte, parts [][]byte) {
	batch := &Batch{Now: p.now().UnixMilli(), Stamp: p.stamp.Load(), Commands: make([]*Command, len(taken))}
	for i, pending := range taken {
		batch.Commands[i] = pending.command
		for _, payload := range pending.payloads {
			payload.Ordinal = uint32(len(parts))
			parts = append(parts, payload.data)
		}
	}
	return store.Encode(batch), parts
}
