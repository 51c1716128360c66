package agent

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/broker/workflow/plan"
	"github.com/belfry-mq/belfry/wsn"
)

// In all of these, base begins the addresses that are handed out.

func (x *Deployment) address(base string) string { return base + workflow.Path + x.Name }

// NodeOf returns the name of the node whose home one is.
func (a *Agents) NodeOf(at string) string {
	roster := a.config.Node.Roster()
	return roster.Node(roster.Group(at).GetOwner()).GetName()
}

func (a *Agents) describe(d *Deployment, graph *plan.Outline, base string) workflow.Process {
	p := workflow.Process{
		Name: d.Name, Address: d.address(base), Version: d.Version, DeployedAt: shard.Time(d.DeployedAt), Node: a.NodeOf(d.Home), Protocol: graph.Protocol, Agents: graph.Agents,
	}
	if terms := a.SLA(d.Name); terms != nil {
		p.Goal = terms.Text
	}
	return p
}

// Processes yields in order those that the caller may see, and whose names are above after.
func (a *Agents) Processes(ctx context.Context, after, base string) iter.Seq[workflow.Process] {
	return func(yield func(workflow.Process) bool) {
		for _, d := range a.directory.latest() {
			if d.Name > after && access.Of(ctx).MaySee(d.Name) && !yield(a.describe(d.Deployment, d.graph(), base)) {
				return
			}
		}
	}
}

// Details returns what this home has of a process. Only the coordinator's has its versions.
func (a *Agents) Details(ctx context.Context, process, base string) (workflow.ProcessDetails, error) {
	versions := a.directory.versions(process, "")
	if len(versions) == 0 {
		return workflow.ProcessDetails{}, unknownProcess(process)
	}
	graph := versions[0].graph()
	d := workflow.ProcessDetails{Process: a.describe(versions[0].Deployment, graph, base), Graph: graph, Mailboxes: a.mailboxes(process)}
	if access.Of(ctx).Role == access.Admin { // since an address may have a key
		d.Settings = versions[0].uploaded().Settings
	}
	for _, v := range versions {
		if n := v.coordinator(); a.Where(n).Home == a.config.Name {
			d.Versions = append(d.Versions, workflow.Version{Number: v.Version, Instances: a.worker(n).count(v.Version)})
		}
	}
	return d, nil
}

func (a *Agents) mailboxes(process string) (all []workflow.AgentMailbox) {
	for _, p := range a.home.OwnPullPoints() {
		mailbox, ours := strings.CutPrefix(p.Name, home.AgentPrefix)
		if n := nameOf(mailbox, a.config.Name); ours && n.Process == process {
			state, w := a.home.Mailbox(p.Mailbox), a.worker(n)
			m := workflow.AgentMailbox{
				ID: p.ID, Agent: n.Called(), Node: a.NodeOf(a.config.Name), Kept: w.count(0), Backlog: state.Count(), DeadLetters: a.home.Mailbox(state.GetDeadLetters()).Count(),
			}
			if w.resident() || m.Backlog+m.DeadLetters > 0 {
				all = append(all, m)
			}
		}
	}
	slices.SortFunc(all, func(a, b workflow.AgentMailbox) int { return strings.Compare(a.Agent, b.Agent) })
	return all
}

func unknownInstance(id string) error {
	return wsn.ResourceUnknown.Faultf("there is no instance %.100q: it has ended, or never was", id)
}

// Instances yields in order those of a process whose ids are above after. Its coordinator must be at this home.
func (a *Agents) Instances(process, after string) (iter.Seq[workflow.ProcessInstance], error) {
	n := Name{process, "", a.HomesOf(process).Door}
	if !a.worker(n).resident() {
		return nil, ErrMoving
	}
	return func(yield func(workflow.ProcessInstance) bool) {
		for in := range shard.Records[engine.Instance](a.shard.Reader, n.prefix(statePart), after) {
			if p, err := a.programOf(process, in.Id); err == nil && !yield(a.describeInstance(p, in)) { // or it has just ended
				return
			}
		}
	}, nil
}

func (a *Agents) describeInstance(p *program, in *engine.Instance) workflow.ProcessInstance {
	n := p.deployment.coordinator()
	sets := map[string]string{}
	for slot, value := range p.Contents(in) {
		if slot.Correlates {
			sets[strings.TrimPrefix(slot.Name, "correlation set ")] = string(value)
		}
	}
	return workflow.ProcessInstance{
		Correlations: sets,
		ID:           in.Id, Process: n.Process, Version: in.Version, BeganAt: shard.Time(in.BeganAt), Deadline: shard.Time(in.Deadline),
		Active: a.activities(p, n, n.key(&engine.Place{Instance: in.Id}), in.Active(), in.Calls()),
	}
}

func (a *Agents) activities(p *program, n Name, key string, ids []int32, calls []*engine.Call) []workflow.Activity {
	w, list := a.worker(n), []workflow.Activity{}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range ids {
		activity := p.Activities[id]
		d := workflow.Activity{ID: activity.ID, Name: plan.Describe(activity), Line: activity.Line, Agent: n.Called(), Node: a.NodeOf(a.config.Name)}
		if n.Agent == "" && slices.ContainsFunc(p.Plan.Regions, func(r *plan.Region) bool { return r.First == id }) {
			d.Name = "waits for its agents"
		}
		for _, c := range calls {
			if made := w.calls[key][c.Id]; c.Activity == id && made != nil && made.lastError.Load() != nil {
				d.LastError = *made.lastError.Load()
			}
		}
		list = append(list, d)
	}
	return list
}

// Progress returns what this home has of an instance. Only the coordinator's has its id.
func (a *Agents) Progress(process, id string) (d workflow.Progress, err error) {
	p, err := a.programOf(process, id)
	if err != nil {
		return d, unknownInstance(id)
	}
	var done []int32
	if in := new(engine.Instance); a.worker(p.deployment.coordinator()).resident() && a.shard.Record(p.deployment.coordinator().prefix(statePart)+id, in) {
		d.ProcessInstance, d.Graph, d.Variables, done = a.describeInstance(p, in), p.deployment.graph(), map[string]string{}, slices.Concat(in.Done, in.Run.GetDone())
		for slot, value := range p.Contents(in) {
			if !slot.Correlates {
				d.Variables[slot.Name] = fmt.Sprintf("%.4096s", value)
			}
		}
	}
	for _, w := range a.all() {
		if w.Process != process || w.Agent == "" || !w.resident() {
			continue
		}
		for run := range shard.Records[engine.Run](a.shard.Reader, w.prefix(statePart)+id+"/", "") {
			var calling []int32
			for _, c := range run.Calls() {
				calling = append(calling, c.Activity)
			}
			d.Active, done = append(d.Active, a.activities(p, w.Name, w.key(run.Place), calling, run.Calls())...), append(done, run.Done...)
		}
	}
	for _, activity := range done {
		d.Done = append(d.Done, int(activity))
	}
	return d, nil
}
