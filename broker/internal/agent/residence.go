package agent

import (
	"errors"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/store"
)

// An agent is at one home. That posts a notice, so that others send straight to it, and each former home forwards what still comes.

// ErrMoving is that of asking a home for a coordinator that has just left. Other nodes know it by its text, which must stay.
var ErrMoving = errors.New("the coordinator of the process is moving: try again")

func (n Name) firstResidence() *Residence { return &Residence{Agent: n.String(), Home: n.Origin} }

func (d *directory) hear(r *Residence) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.residences == nil {
		d.residences = map[Name]*Residence{}
	}
	if n := ParseName(r.Agent); r.Epoch > d.residences[n].GetEpoch() {
		d.residences[n] = r
	}
}

// Where returns the latest residence that this home knows of. An agent whose home has been given up begins anew at its origin.
func (a *Agents) Where(n Name) *Residence {
	a.directory.mu.RLock()
	r := a.directory.residences[n]
	a.directory.mu.RUnlock()
	if r == nil {
		return n.firstResidence()
	} else if r.Home != a.config.Name && a.config.Node.Roster().Gone(r.Home) {
		return &Residence{Agent: r.Agent, Home: n.Origin, Epoch: r.Epoch + 1}
	}
	return r
}

func (w *worker) record() *Whereabouts {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.whereabouts
}

func (w *worker) resident() bool { return w.record().Last.Home == w.config.Name }

// note takes a record that has been committed.
func (w *worker) note(record *Whereabouts) {
	w.mu.Lock()
	w.whereabouts = record
	w.mu.Unlock()
	w.directory.hear(record.Last)
	w.home.Exchange.Bulletin.Set(residenceKind+" "+w.String(), store.Encode(record.Last), w.resident())
	w.changed.Raise()
}

func (w *worker) whereaboutsKey() string { return whereaboutsPrefix + w.String() }

// begin takes up what an earlier leader has left.
func (w *worker) begin() {
	if w.resident() {
		w.unpack(false)
	} else {
		w.littered = true
	}
	w.inject()
}

// unpack counts the agent's states, and has their calls made.
func (w *worker) unpack(arrived bool) {
	kept := map[int64]int64{}
	for key, value := range w.shard.Records(w.prefix(statePart), "") {
		if w.Agent == "" || !decode[engine.Run](value).Forgotten {
			kept[versionOf(key)]++
		}
	}
	calling, inherited := []input(nil), map[string]bool{}
	for key := range w.shard.Records(w.prefix(callingPart), "") {
		if calling = append(calling, input{resume: w.prefix(statePart) + key}); arrived {
			inherited[w.prefix(statePart)+key] = true
		}
	}
	w.wake(func() { w.kept, w.inputs, w.ringing, w.inherited = kept, calling, map[string]bool{}, inherited })
}

// unpacked reports whether it has taken up all the calls that it has come with.
func (w *worker) unpacked() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.inherited) == 0
}

func (w *worker) callingKey(state string) string {
	return w.prefix(callingPart) + strings.TrimPrefix(state, w.prefix(statePart))
}

// reside records that the agent is here from now on, or is not. The caller has the turn.
func (w *worker) reside(r *Residence) error {
	record, c := &Whereabouts{Last: r}, new(shard.Command)
	c.Put(w.whereaboutsKey(), record)
	if sent := w.storedCount(w.sentKey()); sent > 0 && w.isDoor() && r.From == "" && r.Home == w.config.Name { // it begins anew, and awaits nothing
		c.Put(w.prefix(countPart), &Count{Number: sent})
	}
	if err := w.home.Exchange.Unheld(func() error { return w.shard.Do(c) }); err != nil { // or a backup could have it twice
		return err
	}
	w.settle(record)
	return nil
}

// settle is what follows that commit.
func (w *worker) settle(record *Whereabouts) {
	was := w.resident()
	w.note(record)
	w.unpark()
	if w.littered = !w.resident(); !was && w.resident() {
		w.unpack(true)
	} else if was && !w.resident() {
		w.lend(record.Last.Epoch)
	}
}

// align ends what a move has left open, and has the record agree with what this home has heard. The caller has the turn.
func (w *worker) align() error {
	if w.record().Coming != nil {
		if err := w.resolve(); err != nil {
			return err
		}
	}
	if known := w.Where(w.Name); (known.Home == w.config.Name) != w.resident() { // which only the loss of a site brings about
		if err := w.sweep(); err != nil {
			return err
		} else if err := w.reside(known); err != nil {
			return err
		}
	}
	return w.sweep()
}

// resolve asks the home that an agent was to come from whether it has left. Until that answers, neither may run it.
func (w *worker) resolve() error {
	record := w.record()
	left := w.config.Node.Roster().Gone(record.Coming.From)
	if !left {
		reply, err := w.ask(w.term, record.Coming.From, &Question{Agent: w.String(), About: &Question_Left{record.Coming}})
		if err != nil {
			return err
		}
		left = reply.Left
	}
	if left {
		return w.reside(record.Coming)
	}
	return w.reside(record.Last)
}

// sweep removes the records of an agent that is not here. The caller has the turn.
func (w *worker) sweep() error {
	for w.littered {
		c := new(shard.Command)
		for key := range w.shard.Records(w.prefix(""), "") {
			c.Delete(w.prefix(key))
			if c.SetTimer(w.prefix(key), time.Time{}); len(c.Records) == maxOutputs {
				break
			}
		}
		if len(c.Records) == 0 {
			w.littered = false
		} else if err := w.shard.Do(c); err != nil {
			return err
		}
	}
	return nil
}
