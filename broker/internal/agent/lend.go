package agent

import (
	"context"
	"fmt"
	"time"

	"github.com/belfry-mq/belfry/broker/workflow/engine"
)

// A move cuts no call off. The former home sees the try to its end, and the new one fetches the outcome.
// That needs no record: if it cannot be had, the call is repeated as after a crash.

func lentKey(epoch int64, call string) string { return fmt.Sprint(epoch, " ", call) }

// lend keeps the calls of an agent that has left, and drops all else that it had in memory.
func (w *worker) lend(epoch int64) {
	w.mu.Lock()
	states := w.calls
	w.calls, w.kept, w.inputs, w.meter = map[string]map[string]*call{}, map[int64]int64{}, nil, meter{}
	w.mu.Unlock()
	for _, calls := range states {
		for id, made := range calls {
			if made == nil {
				continue
			}
			made.stop()
			key := lentKey(epoch, id)
			w.Agents.mu.Lock()
			w.lent[key], made.lentAt = made, time.Now()
			w.Agents.mu.Unlock()
			w.term.Go(func() {
				<-made.done
				w.term.After(lingers, func() { w.dropLent(key) })
			})
		}
	}
}

// lending reports whether a call that has lately been lent is still under way. The caller holds a.mu.
func (a *Agents) lending() bool {
	for _, made := range a.lent {
		select {
		case <-made.done:
		default:
			if time.Since(made.lentAt) < lingers {
				return true
			}
		}
	}
	return false
}

func (a *Agents) dropLent(key string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if made := a.lent[key]; made != nil {
		made.cancel()
		delete(a.lent, key)
	}
}

func (a *Agents) handOver(ctx context.Context, key string) (*Reply, error) {
	a.mu.Lock()
	made := a.lent[key]
	a.mu.Unlock()
	if made == nil {
		return new(Reply), nil
	}
	select {
	case <-made.done:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer a.dropLent(key)
	reply := &Reply{Answer: made.answer}
	if !made.tried.IsZero() {
		reply.TriedMs = time.Since(made.tried).Milliseconds()
	}
	return reply, nil
}

func (w *worker) collect(ctx context.Context, moved *Residence, c *engine.Call) *Reply {
	if !w.config.Node.Down(moved.From) {
		if reply, err := w.ask(ctx, moved.From, &Question{Agent: w.String(), About: &Question_Call{lentKey(moved.Epoch, c.Id)}}); err == nil {
			return reply
		}
	}
	return new(Reply)
}
