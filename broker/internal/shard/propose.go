package shard

import (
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
)

// Pending is a command that was submitted.
type Pending struct {
	command  *Command
	payloads []payload

	done   chan struct{}
	result Result
	err    error
	// idleAt is the proposer of one that waits for another command to travel with.
	idleAt *proposer
	// queued is under the proposer's lock.
	queued bool
}

// Wait returns once the command is on a quorum's disks and applied here. The
// error is cluster.ErrNotLeader or cluster.ErrOutcomeUnknown. It takes no
// context: a caller that gave up could not tell what its memory should say.
func (p *Pending) Wait() (Result, error) {
	if p.idleAt != nil {
		p.idleAt.hurry(p)
	}
	<-p.done
	return p.result, p.err
}

// Done is closed when Wait would return at once.
func (p *Pending) Done() <-chan struct{} { return p.done }

// Ended reports whether it would.
func (p *Pending) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *Pending) finish(result Result, err error) *Pending {
	p.result, p.err = result, err
	close(p.done)
	return p
}

// size estimates the work that the command adds to an entry, as bytes of bodies.
func (p *Pending) size() int64 {
	const perCommand, perCopy = 64, 4
	size := perCommand
	for _, payload := range p.payloads {
		size += len(payload.data)
	}
	for _, message := range p.command.Publish {
		size += perCopy * len(message.Mailboxes)
	}
	for _, record := range p.command.Records {
		size += len(record.Value)
	}
	return int64(size)
}

// proposer packs whatever waits into one log entry, so that the slower the
// disk is, the more each sync carries. It has one entry under way: a second
// would halve their size. Its queue is bounded by its callers, since none has more
// than a few commands in it. When that is more than an entry takes, the lanes share it.
type proposer struct {
	leader *cluster.Leader
	now    func() time.Time

	weights atomic.Pointer[sched.Weights]
	stamp   atomic.Int64
	worker  sync.WaitGroup

	mu      sync.Mutex
	arrived sync.Cond
	queue   sched.Queue[*Pending]
	// due says that something in the queue is not to wait for company, and urgent that it has a message above the default class.
	due, urgent bool
	// alarm ends the wait of idle commands, and reveille that for stragglers.
	alarm, reveille *time.Timer
	crowd           crowd
	closed          bool
}

func newProposer(leader *cluster.Leader, now func() time.Time) *proposer {
	p := &proposer{leader: leader, now: now}
	p.arrived.L = &p.mu
	p.alarm, p.reveille = time.AfterFunc(idleAfter, func() { p.hurry(nil) }), time.AfterFunc(0, p.rouse)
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
	return p.enqueue(command.Lane(), &Pending{command: command, done: make(chan struct{}), idleAt: p})
}

// hurry ends the wait of an idle command, or of all for nil.
func (p *proposer) hurry(idle *Pending) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if idle == nil && p.queue.Len() > 0 || idle != nil && idle.queued {
		p.due = true
		p.arrived.Signal()
	}
}

func (p *proposer) enqueue(lane sched.Lane, pending *Pending) *Pending {
	size := pending.size()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return pending.finish(Result{}, cluster.ErrNotLeader)
	}
	p.queue.Push(lane, size, pending)
	pending.queued = true
	if pending.idleAt != nil {
		if p.queue.Len() == 1 {
			p.alarm.Reset(idleAfter)
		}
		return pending
	}
	if len(pending.payloads) > 0 {
		p.crowd.come(size)
		p.urgent = p.urgent || lane < sched.Default
	}
	if !p.due || !p.expects() {
		p.due = true
		p.arrived.Signal()
	}
	return pending
}

// propose sees one entry through.
func (p *proposer) propose(taken []*Pending) {
	began := time.Now()
	index, results, err := p.leader.Propose(p.pack(taken))
	p.mu.Lock()
	p.crowd.release(began, time.Now())
	p.mu.Unlock()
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
		if len(next.payloads) > 0 {
			p.crowd.board(more)
		}
	}
	p.due, p.urgent = false, false
	return taken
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
	batch.abbreviate()
	return store.Encode(batch), parts
}
