package agent

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/workflow/data"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
)

// Cancel ends an instance whose coordinator is at this home. No handler runs, its callers get a fault, and its agents forget it.
func (a *Agents) Cancel(ctx context.Context, process, id string) error {
	p, err := a.programOf(process, id)
	if err != nil {
		return unknownInstance(id)
	}
	w := a.worker(p.deployment.coordinator())
	w.turn.Lock()
	defer w.turn.Unlock()
	defer w.inject() // which retires its version
	found, err := w.cancel(ctx, []string{id})
	if err == nil && found == 0 {
		return unknownInstance(id)
	}
	return err
}

// cancel is called with the turn.
func (w *worker) cancel(ctx context.Context, ids []string) (found int, err error) {
	b := w.newBatch()
	if !b.here {
		return 0, ErrMoving
	}
	for _, id := range ids {
		if s, err := b.load(w.key(&engine.Place{Instance: id})); err != nil {
			return 0, err
		} else if s.live() {
			found++
			s.setCost(nil)
			b.step(s, &engine.Message{Cancel: data.Fatal("processCancelled", "the account %s has cancelled the instance", access.Of(ctx).Name)})
		}
	}
	return found, b.commit()
}

// Delete removes a process of this home. Only by force does it cancel instances, and discard requests.
// Its agents go back to their origins, where another process of that name would expect them.
func (a *Agents) Delete(ctx context.Context, process string, force bool) error {
	p, err := a.latest(process)
	if err != nil {
		return err
	}
	w, agents := a.door(process), a.known(process)
	if !w.resident() {
		if c, err := w.askCensus(ctx); err != nil {
			return err
		} else if err := w.idle(c); err != nil && !force {
			return err
		} else if err := a.recall(ctx, w.Name); err != nil {
			return err
		}
	}
	if err := w.delete(ctx, p, force); err != nil {
		return err
	}
	a.config.Metrics.ended.DeletePartialMatch(prometheus.Labels{"process": process})
	a.home.Confirm(ctx, "")
	var recalling sync.WaitGroup
	for _, n := range agents {
		recalling.Go(func() { _ = a.recall(ctx, n) }) // or it comes by itself
	}
	recalling.Wait()
	return nil
}

func (a *Agents) recall(ctx context.Context, n Name) (err error) {
	if at := a.Where(n).Home; at != n.Origin {
		_, err = a.ask(ctx, at, &Question{Agent: n.String(), About: &Question_Recall{true}})
	}
	return err
}

// idle returns ErrRunning unless a process has nothing that would be lost with it.
func (w *worker) idle(c *Census) error {
	var running int64
	for _, count := range c.Instances {
		running += count
	}
	if waiting, dead := w.backlog(); running+c.Waiting+c.DeadLetters+waiting+dead > 0 || c.Number < w.storedCount(w.sentKey()) {
		return fmt.Errorf("%w (%d running)", ErrRunning, running)
	}
	return nil
}

func (w *worker) delete(ctx context.Context, latest *program, force bool) error {
	w.turn.Lock()
	defer w.turn.Unlock()
	if c, err := w.census(); err != nil {
		return err
	} else if err := w.idle(c); err != nil && !force {
		return err
	} else if err := w.unsubscribe(latest.source.Topics); err != nil {
		return err
	}
	for w.count(0) > 0 {
		var ids []string
		for id := range w.shard.Records(w.prefix(statePart), "") {
			if ids = append(ids, id); len(ids) == maxInputs {
				break
			}
		}
		if _, err := w.cancel(ctx, ids); err != nil {
			return err
		}
	}
	c := new(shard.Command)
	c.Delete(w.prefix(standingPart))
	if sent := w.storedCount(w.sentKey()); sent > 0 {
		c.Put(w.prefix(countPart), &Count{Number: sent})
	}
	if err := cmp.Or(w.shard.Do(c), w.removeSLA()); err != nil {
		return err
	}
	for _, d := range w.directory.versions(w.Process, w.Origin) {
		if err := w.remove(d.Deployment); err != nil {
			return err
		}
	}
	// The other agents may still have to forget.
	id, err := w.home.OwnPullPoint(w.pullPoint(w.Origin), false)
	if err != nil {
		return err
	}
	return w.home.DestroyPullPoint(home.AsBroker, id)
}
