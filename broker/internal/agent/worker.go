package agent

import (
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/workflow/sla"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// The bounds of one commit.
const maxInputs, maxInputBytes, maxOutputs = 128, 4 << 20, 1024

// retryEvery is how often a message that has had to wait is looked at, and a commit tried for which there was no room.
const retryEvery = 100 * time.Millisecond

// input is one that needs no mailbox, since the state says that it is to come. It has one of these.
type input struct {
	answered *call
	// These are the keys of a record whose timer is due, and of one whose calls an earlier leader, or another home, has left.
	due, resume string
}

// worker drains the mailbox of one agent. It has a goroutine only while there is something to do.
type worker struct {
	*Agents
	Name
	// turn is held from reading the agent's state until that is committed.
	turn   sync.Mutex
	shares sched.Scheduler
	parked map[mailbox.Position]*parking
	// awaited is the request after which one that is parked has its turn, or 0.
	awaited uint64
	// littered says that there may be records, although the agent is not here.
	littered bool
	// retiring says that the door is asking about older versions.
	retiring bool

	mu             sync.Mutex
	inbox          home.Own
	inputs         []input
	running, woken bool
	whereabouts    *Whereabouts
	meter
	// ringing has the timers among the inputs, and inherited the states whose calls a former home may have under way.
	ringing, inherited map[string]bool
	// kept counts the states, by version.
	kept map[int64]int64
	// calls has those that are under way, by the key of their state and then their id.
	calls map[string]map[string]*call
}

// parking is that of a message which cannot be taken yet.
type parking struct{ since, next time.Time }

func (a *Agents) worker(n Name) *worker {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.workers[n] == nil {
		a.workers[n] = &worker{
			Agents: a, Name: n, whereabouts: &Whereabouts{Last: n.firstResidence()},
			parked: map[mailbox.Position]*parking{}, ringing: map[string]bool{}, kept: map[int64]int64{}, calls: map[string]map[string]*call{},
		}
		a.changed.Raise()
	}
	return a.workers[n]
}

func (w *worker) open(p home.Own) { w.wake(func() { w.inbox = p }) }

func (w *worker) inject(inputs ...input) { w.wake(func() { w.inputs = append(w.inputs, inputs...) }) }

// ring injects a timer once, however often it comes while the agent is held up.
func (w *worker) ring(key string) {
	w.wake(func() {
		if !w.ringing[key] {
			w.ringing[key], w.inputs = true, append(w.inputs, input{due: key})
		}
	})
}

func (w *worker) wake(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if change(); !w.running {
		w.term.Go(w.run)
	}
	w.running, w.woken = true, true
}

// count returns how many states it has of a version, or with 0 of all.
func (w *worker) count(version int64) (sum int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for v, count := range w.kept {
		if version == 0 || v == version {
			sum += count
		}
	}
	return sum
}

func (w *worker) run() {
	for w.term.Err() == nil {
		w.mu.Lock()
		inbox, count := w.inbox, min(len(w.inputs), maxInputs)
		inputs := slices.Clone(w.inputs[:count])
		if w.inputs, w.running, w.woken = w.inputs[count:], w.woken, false; !w.running {
			w.mu.Unlock()
			return
		}
		w.mu.Unlock()
		if left, busy, err := w.round(inbox, inputs); err != nil {
			_ = retry.Wait(w.term, retryEvery) // or the loop ends
			w.inject(inputs...)
		} else if busy {
			w.wake(func() {
				for _, in := range inputs[:len(inputs)-len(left)] {
					delete(w.ringing, in.due)
				}
				w.inputs = append(w.inputs, left...)
			})
		}
	}
}

// round commits the steps for some inputs and some of the mailbox, and reports whether there were any. Both get a turn.
func (w *worker) round(inbox home.Own, inputs []input) (left []input, busy bool, err error) {
	w.turn.Lock()
	defer w.turn.Unlock()
	if err := w.align(); err != nil {
		return nil, false, err
	}
	b := w.newBatch()
	for left = inputs; len(left) > 0 && !b.full(); left = left[1:] {
		if b.here {
			b.takeInput(left[0])
		}
	}
	now := time.Now()
	query := mailbox.Query{MaxCount: maxInputs, MaxBytes: maxInputBytes, Skip: func(at mailbox.Position) bool {
		return w.parked[at] != nil && now.Before(w.parked[at].next)
	}}
	var items []mailbox.Waiting
	if inbox.ID != "" {
		items = w.shard.Choose(inbox.Mailbox, query, &w.shares)
	}
	parks := false
	for i, item := range items {
		if i > 0 && b.full() {
			break
		} else if letter, ok := w.home.Read(inbox.Mailbox, item); ok {
			parks = !b.takeLetter(inbox.Mailbox, letter) || parks
		}
	}
	if w.isDoor() {
		b.afterwards = slices.Insert(b.afterwards, 0, w.retire)
	}
	if busy = len(inputs)+len(items) > 0; parks {
		w.term.After(retryEvery, func() { w.inject() })
	}
	return left, busy, b.commit()
}

// unpark has the next round begin at the head of the mailbox. The caller has the turn.
func (w *worker) unpark() {
	for _, p := range w.parked {
		p.next = time.Time{}
	}
	w.awaited = 0
}

// backlog counts the messages in its mailbox, and its dead letters.
func (w *worker) backlog() (waiting, dead int64) {
	state := w.home.OwnMailbox(w.pullPoint(w.config.Name))
	return state.Count(), w.home.Mailbox(state.GetDeadLetters()).Count()
}

func (w *worker) newBatch() *batch {
	b := &batch{worker: w, began: time.Now(), here: w.resident(), states: map[string]*state{}, found: map[string][]string{}, counts: map[string]uint64{}}
	if terms := w.SLA(w.Process); terms != nil && terms.Aim != sla.None {
		b.goal = terms
	}
	return b
}
