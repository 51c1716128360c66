package agent

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
)

// known returns the agents of a process that this home has heard of. That of a service begins with its first message.
func (a *Agents) known(process string) []Name {
	names, versions := map[Name]bool{}, a.directory.versions(process, "")
	for _, d := range versions {
		for agent, origin := range d.Origins {
			if names[Name{process, agent, origin}] = true; origin != d.Home && a.config.Node.Roster().Gone(origin) {
				names[Name{process, agent, d.Home}] = true
			}
		}
	}
	ofService := func(n Name, busy bool) bool {
		return n.Process == process && slices.ContainsFunc(versions, func(d *deployed) bool {
			return d.Services[n.Agent] != "" && (busy || a.config.Services.Offers(d.Services[n.Agent], n.Origin))
		})
	}
	for _, w := range a.all() {
		if w.Process == process && ofService(w.Name, w.count(0) > 0) {
			names[w.Name] = true
		}
	}
	a.directory.mu.RLock()
	defer a.directory.mu.RUnlock()
	for n := range a.directory.residences {
		if ofService(n, false) {
			names[n] = true
		}
	}
	return slices.SortedFunc(maps.Keys(names), func(a, b Name) int { return strings.Compare(a.String(), b.String()) })
}

// Deployed returns the names of all processes.
func (a *Agents) Deployed() (names []string) {
	for _, d := range a.directory.latest() {
		names = append(names, d.Name)
	}
	return names
}

// Residents returns the agents of a process that are at this home.
func (a *Agents) Residents(process string) []Name {
	return slices.DeleteFunc(a.known(process), func(n Name) bool { return a.Where(n).Home != a.config.Name })
}

// Strays returns the agents that have moved here, and whose processes have been deleted since.
func (a *Agents) Strays() (names []Name) {
	for _, w := range a.all() {
		if w.Origin != a.config.Name && w.resident() && len(a.directory.versions(w.Process, "")) == 0 {
			names = append(names, w.Name)
		}
	}
	return names
}

// LastMove returns nil if an agent has made none, or is back where a later deployment has expected it.
func (a *Agents) LastMove(n Name) *Residence {
	r, versions := a.Where(n), a.directory.versions(n.Process, "")
	if r.Reason == nil || r.Reason.Cause == workflow.ForDeletion || r.Home == n.Origin && len(versions) > 0 && r.Epoch < versions[len(versions)-1].DeployedAt {
		return nil
	}
	return r
}

// Refugees returns the processes of which a drain has sent an agent here.
func (a *Agents) Refugees() (processes []string) {
	for _, w := range a.all() {
		if w.resident() && w.record().Last.Reason.GetReturnTo() != "" {
			processes = append(processes, w.Process)
		}
	}
	return processes
}

// Moving reports whether an agent is coming or going, or one that has just gone has a call under way here.
func (a *Agents) Moving() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.moving) > 0 || a.lending()
}

// AgentsOf returns those that any version of a process has, or a fault.
func (a *Agents) AgentsOf(process string) (agents []string, err error) {
	for _, d := range a.directory.versions(process, "") {
		agents = append(agents, d.Plan.Agents...)
	}
	if slices.Sort(agents); agents == nil {
		return nil, unknownProcess(process)
	}
	return slices.Compact(agents), nil
}

// Kept counts the instances of which an agent keeps something.
func (a *Agents) Kept(n Name) int64 { return a.worker(n).count(0) }

// Load is the sum of that over this home's agents.
func (a *Agents) Load() (sum int64) {
	for _, w := range a.all() {
		sum += w.count(0)
	}
	return sum
}

func (d *deployed) took(branches map[engine.Branch]int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for branch, count := range branches {
		d.branches[branch] += count
	}
}

// Branches counts those that this home's agents have taken in its term, on the latest version of a process.
func (a *Agents) Branches(process string) (all []workflow.Branch) {
	versions := a.directory.versions(process, "")
	if len(versions) == 0 {
		return nil
	}
	d := versions[0]
	d.mu.Lock()
	counts := maps.Clone(d.branches)
	d.mu.Unlock()
	for _, branch := range slices.SortedFunc(maps.Keys(counts), func(a, b engine.Branch) int { return cmp.Or(a.Activity-b.Activity, a.Arm-b.Arm) }) {
		p, _ := d.program() // which has run
		activity, arm, line := p.Describe(branch)
		all = append(all, workflow.Branch{Line: line, Activity: activity, Arm: arm, Taken: counts[branch]})
	}
	return all
}
