package agent

import (
	"context"
	"fmt"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/data"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
)

// Cancel ends an instance of this home. No handler runs, its callers get a fault, and its agents forget it.
func (a *Agents) Cancel(ctx context.Context, process, id string) error {
	if _, err := a.programOf(process, id); err != nil {
		return unknownInstance(id)
	}
	w := a.worker(name{process: process})
	w.turn.Lock()
	defer w.turn.Unlock()
	found, err := w.cancel(ctx, []string{id})
	if w.retire(); err == nil && found == 0 {
		return unknownInstance(id)
	}
	return err
}

// cancel is called with the turn.
func (w *worker) cancel(ctx context.Context, ids []string) (found int, err error) {
	b := w.newBatch()
	for _, id := range ids {
		if s, err := b.load(w.key(&engine.Place{Instance: id})); err != nil {
			return 0, err
		} else if s.live() {
			found++
			b.step(s, &engine.Message{Cancel: data.Fatal("processCancelled", "the account %s has cancelled the instance", access.Of(ctx).Name)})
		}
	}
	return found, b.commit()
}

// Delete removes a process of this home. Only by force does it cancel instances, and discard requests.
func (a *Agents) Delete(ctx context.Context, process string, force bool) error {
	p, err := a.latest(process)
	if err != nil {
		return err
	} else if err := a.worker(name{process: process}).delete(ctx, p, force); err != nil {
		return err
	}
	a.config.Ended.DeletePartialMatch(prometheus.Labels{"process": process})
	a.home.Confirm(ctx, "")
	return nil
}

func (w *worker) delete(ctx context.Context, latest *program, force bool) error {
	w.turn.Lock()
	defer w.turn.Unlock()
	mailboxes := w.mailboxes(w.process)
	if !force && (w.count(0) > 0 || slices.ContainsFunc(mailboxes, func(m workflow.AgentMailbox) bool { return m.Agent == w.process && m.Backlog+m.DeadLetters > 0 })) {
		return fmt.Errorf("%w (%d running)", ErrRunning, w.count(0))
	} else if err := w.unsubscribe(latest.source.Topics); err != nil {
		return err
	}
	for w.count(0) > 0 {
		var ids []string
		for id := range w.shard.Records(casePrefix+w.process+"/", "") {
			if ids = append(ids, id); len(ids) == maxInputs {
				break
			}
		}
		if _, err := w.cancel(ctx, ids); err != nil {
			return err
		}
	}
	for _, d := range w.directory.versions(w.process, w.config.Name) {
		if err := w.remove(d.Deployment); err != nil {
			return err
		}
	}
	// The other agents may still have to forget.
	id, err := w.home.OwnPullPoint(w.pullPoint(), false)
	if err != nil {
		return err
	}
	return w.home.DestroyPullPoint(home.AsBroker, id)
}
