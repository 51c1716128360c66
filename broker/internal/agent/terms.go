package agent

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/sla"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/yamlfile"
)

// SLA is one that is in force. It never changes.
type SLA struct {
	*sla.SLA
	Terms *Terms
	// tag stands for its weights.
	tag uint32
	// pins goes by agent.
	pins map[string]sla.Pin
}

func (d *directory) putTerms(record *Terms) (undo func()) {
	parsed, err := sla.Parse(record.Text)
	if err != nil { // it is from a later version of the program
		return nil
	}
	s := &SLA{SLA: parsed, Terms: record, tag: crc32.ChecksumIEEE(fmt.Append(nil, parsed.Weights)) | 1}
	s.pins, _ = parsed.PinsBy(record.Process, record.Agents) // which have been checked
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.terms == nil {
		d.terms = map[string]*SLA{}
	}
	d.terms[record.Process] = s
	return func() { d.removeTerms(s) }
}

func (d *directory) removeTerms(s *SLA) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.terms[s.Terms.Process] == s {
		delete(d.terms, s.Terms.Process)
	}
}

// SLA returns nil if a process has none.
func (a *Agents) SLA(process string) *SLA {
	a.directory.mu.RLock()
	defer a.directory.mu.RUnlock()
	return a.directory.terms[process]
}

// Pin returns that of an agent, if it has one.
func (s *SLA) Pin(agent string) (pin sla.Pin, pinned bool) {
	if s != nil {
		pin, pinned = s.pins[agent]
	}
	return pin, pinned
}

// Fits reports whether no pin keeps an agent from a home.
func (a *Agents) Fits(n Name, at string) bool {
	pin, pinned := a.SLA(n.Process).Pin(n.Agent)
	return !pinned || pin.Allows(a.NodeOf(at), a.config.Node.Roster().Group(at).GetCluster())
}

func (a *Agents) postTerms(t *Terms) {
	a.directory.putTerms(t)
	a.home.Exchange.Bulletin.Set(termsKind+" "+t.Process, store.Encode(t), true)
	a.changed.Raise()
}

// termsFor checks an SLA against a process's agents, and the overlay.
func (a *Agents) termsFor(d *Deployment, text string) (*Terms, error) {
	parsed, err := sla.Parse(text)
	if err == nil {
		_, err = parsed.PinsBy(d.Name, d.Plan.Agents)
	}
	for i := 0; err == nil && i < len(parsed.Pins); i++ {
		pin := parsed.Pins[i]
		if !slices.ContainsFunc(a.config.Node.Roster().Homes(), func(g *manager.Group) bool { return pin.Allows(a.NodeOf(g.Name), g.Cluster) }) {
			err = yamlfile.ErrorAt(pin.Line, "there is no %s that takes agents: see belfry node list", pin.Describe())
		}
	}
	if err == nil && parsed.Aim != sla.None && parsed.Weights.Only(sla.Price) && !callsService(d) {
		err = errors.New("the goal is about the prices of services, and the process calls none: a sum of other costs needs its weights under the key cost")
	}
	if err != nil {
		return nil, workflow.SLAError{Cause: err}
	}
	t := &Terms{Process: d.Name, Text: text, Agents: d.Plan.Agents, SetAt: a.home.Now().UnixMilli()}
	if old := a.SLA(d.Name); old != nil && old.Goal == parsed.Goal { // so the verdict stands
		t.SetAt = old.Terms.SetAt
	}
	return t, nil
}

func callsService(d *Deployment) bool {
	p, err := newDeployed(d).program()
	return err == nil && slices.ContainsFunc(p.Partners, func(link *bpel.PartnerLink) bool { return p.source.Partners[link.Name].Service != "" })
}

// termsWith returns those that come with a deployment, or else those in force, or else nil.
func (a *Agents) termsWith(d *Deployment, text string) (t *Terms, err error) {
	advice := ""
	if kept := a.SLA(d.Name); text == "" && kept != nil {
		text, advice = kept.Terms.Text, "; that is the SLA in force, so deploy another with the process, or remove it"
	} else if text == "" {
		return nil, nil //nolint:nilnil // There are none.
	}
	if t, err = a.termsFor(d, text); err != nil {
		return nil, wsn.Faultf("%v%s", err, advice)
	}
	return t, nil
}

// SetSLA gives one to a process of this home, or with "" takes it away. By then all homes that are up know of it.
func (a *Agents) SetSLA(ctx context.Context, process, text string) error {
	w := a.door(process)
	if err := w.setSLA(text); err != nil {
		return err
	}
	w.spread(ctx)
	return nil
}

func (w *worker) setSLA(text string) error {
	w.turn.Lock()
	defer w.turn.Unlock()
	versions := w.directory.versions(w.Process, w.Origin)
	if len(versions) == 0 {
		return unknownProcess(w.Process)
	} else if text == "" {
		return w.removeSLA()
	}
	t, err := w.termsFor(versions[0].Deployment, text)
	if err != nil {
		return wsn.Faultf("%v", err)
	}
	c := new(shard.Command)
	c.Put(termsPrefix+w.Process, t)
	if err = w.shard.Do(c); err == nil {
		w.postTerms(t)
	}
	return err
}

func (w *worker) removeSLA() error {
	s, c := w.SLA(w.Process), new(shard.Command)
	if s == nil {
		return nil
	}
	c.Delete(termsPrefix + w.Process)
	if err := w.shard.Do(c); err != nil {
		return err
	}
	w.directory.removeTerms(s)
	w.home.Exchange.Bulletin.Set(termsKind+" "+w.Process, nil, false)
	return nil
}

// pinnedWithin is how long a deployment waits for its agents to go where they are pinned.
const pinnedWithin = 2 * time.Second

// spread returns when the homes know of a change, and the agents are where it pins them, or else after some seconds.
func (w *worker) spread(ctx context.Context) {
	w.home.Confirm(ctx, "")
	ctx, cancel := context.WithTimeout(ctx, pinnedWithin)
	defer cancel()
	for slices.ContainsFunc(w.known(w.Process), func(n Name) bool { return !w.Fits(n, w.Where(n).Home) }) && retry.Wait(ctx, retryEvery/10) == nil {
	}
}

// Standing returns how a process does by its threshold. Only the home of its coordinator knows.
func (a *Agents) Standing(coordinator Name) *Standing {
	s := new(Standing)
	a.shard.Record(coordinator.prefix(standingPart), s)
	return s
}

// Declare changes that, in one commit with the events that say so.
func (a *Agents) Declare(coordinator Name, s *Standing, events ...wsn.Message) error {
	w, c := a.worker(coordinator), new(shard.Command)
	w.turn.Lock()
	defer w.turn.Unlock()
	if !w.resident() {
		return ErrMoving
	}
	c.Put(w.prefix(standingPart), s)
	return a.home.Post(home.AsBroker, events, c)
}
