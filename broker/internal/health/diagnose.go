package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/status"
	"github.com/belfry-mq/belfry/broker/topology"
)

// diagnosis is a status in the making. It names a cause, and leaves out what only follows from that.
type diagnosis struct {
	findings
	overlay topology.Overlay
	// down has the names of the nodes that have not answered.
	down map[string]bool
}

// Diagnose says what is wrong with an overlay, given its nodes' reports.
func Diagnose(o topology.Overlay, reports []*Report) status.Status {
	d, checkups := diagnosis{findings{}, o, map[string]bool{}}, map[string]*Checkup{}
	for _, report := range reports {
		d.merge(report.GetFindings()...)
		for _, c := range report.GetShards() {
			if c.Term >= checkups[c.Shard].GetTerm() {
				checkups[c.Shard] = c
			}
		}
	}
	var counts status.Counts
	for _, c := range o.Clusters {
		d.nodes(c, &counts)
	}
	for _, c := range checkups {
		d.merge(c.Findings...)
		counts.Subscriptions, counts.PullPoints, counts.Registrations = counts.Subscriptions+c.Subscriptions, counts.PullPoints+c.Pullpoints, counts.Registrations+c.Registrations
		counts.Backlog, counts.DeadLetters = counts.Backlog+c.Backlog, counts.DeadLetters+c.DeadLetters
	}
	d.manager()
	d.shards(checkups)
	d.paths()
	for _, warning := range o.Warnings {
		d.add(topologyWarning, &Case{What: warning})
	}
	problems := d.problems()
	return status.Status{OK: len(problems) == 0, Problems: problems, Counts: counts}
}

func alive(n topology.Node) bool { return n.Alive }

func cutOff(c *topology.Cluster) bool { return !c.Lost && !slices.ContainsFunc(c.Nodes, alive) }

func (d diagnosis) nodes(c *topology.Cluster, counts *status.Counts) {
	if !c.Lost {
		counts.Clusters++
	}
	if cutOff(c) {
		d.add(clusterDown, &Case{
			What:   fmt.Sprintf("no node of the cluster %s can be reached", c.Name),
			Advice: fmt.Sprintf(`mend the network, or start its nodes. Only if they are gone for good, run "belfry cluster lose %s"`, c.Name),
		})
	}
	for _, n := range c.Nodes {
		if counts.Nodes++; n.Alive {
			counts.NodesAlive++
		} else {
			d.down[n.Name] = true
		}
		switch name := fmt.Sprintf("the node %s of %s", n.Name, c.Name); {
		case cutOff(c):
		case n.DiskFull:
			d.add(diskFull, &Case{What: name + " has a full disk, so its shards refuse messages"})
		case n.Leaving:
			d.add(nodeDrained, &Case{What: name + " is being removed", Advice: "wait until its replicas have moved"})
		case n.Draining && !n.Alive:
			d.add(nodeDrained, &Case{What: name + " is drained, and down"})
		case n.Draining:
			d.add(nodeDrained, &Case{What: name + " is drained"})
		case !n.Alive:
			d.add(nodeDown, &Case{What: name + " is down"})
		}
	}
}

// adviceIn returns the part of a shard's problem that says what to do.
func adviceIn(s topology.Shard) string {
	if _, advice, ok := strings.Cut(s.Problem, ": "); ok {
		return advice
	}
	return "ask again: an election takes a few seconds. If it lasts, see that its nodes reach each other"
}

func (d diagnosis) manager() {
	if m := d.overlay.Manager; m.Leader == "" {
		d.add(managerDown, &Case{What: "the manager has no leader: messages flow, but settings, accounts and nodes cannot change", Advice: adviceIn(m)})
	}
}

func (d diagnosis) shards(checkups map[string]*Checkup) {
	var weak, behind, few []string
	sort := func(name string, s topology.Shard) {
		switch {
		case slices.ContainsFunc(s.Replicas, func(r topology.Replica) bool { return d.down[r.Node] && !r.Departing }):
			weak = append(weak, name)
		case slices.ContainsFunc(s.Replicas, lags):
			behind = append(behind, name)
		case s.Degraded && len(d.overlay.Nodes()) > 1: // a node that is alone is meant to be
			few = append(few, name)
		}
	}
	if m := d.overlay.Manager; m.Leader != "" {
		sort("the manager", m)
	}
	for _, c := range d.overlay.Clusters {
		for _, s := range c.Shards {
			name := fmt.Sprintf("the %s %s of %s", s.Kind, s.Name, cmp.Or(s.Owner, c.Name))
			if s.Leader == "" && !cutOff(c) {
				d.add(shardDown, &Case{What: name + " has no leader, so it takes and delivers nothing", Advice: adviceIn(s)})
			} else if s.Leader != "" {
				if sort(s.Name, s); checkups[s.Name] == nil {
					d.add(unreported, &Case{What: name + " has not reported, so its problems are missing here"})
				}
			}
		}
	}
	d.degrade(weak, "a replica on a node that is down", "bring that node back; after rebuild-after, a spare node takes its place")
	d.degrade(behind, "a replica that is behind", "wait for it to catch up; if it does not, check its node's disk and network")
	d.degrade(few, "fewer voters than the settings ask for", "give each cluster three nodes, or accept the risk by lowering the settings backups and managers")
}

// lags is true for a voter that is not caught up, and for any replica that has not been for a minute.
func lags(r topology.Replica) bool {
	return !r.Departing && (r.Voter && !r.CaughtUp || r.LagSeconds > 60)
}

func (d diagnosis) degrade(shards []string, why, advice string) {
	if len(shards) > 0 {
		d.add(degraded, &Case{What: fmt.Sprintf("%s with %s: %s", counted(int64(len(shards)), "shard"), why, some(shards)), Advice: advice})
	}
}

// paths names each pair of clusters once, though both heads may complain.
func (d diagnosis) paths() {
	lost, named := map[string]bool{}, map[[2]string]bool{}
	for _, c := range d.overlay.Clusters {
		lost[c.Name] = cutOff(c)
	}
	for _, c := range d.overlay.Clusters {
		for _, p := range c.Paths {
			a, b := min(c.Name, p.To), max(c.Name, p.To)
			switch pair := [2]string{a, b}; {
			case lost[p.To] || named[pair]:
			case !p.Reachable:
				named[pair] = true
				d.add(clusterDown, &Case{What: fmt.Sprintf("the clusters %s and %s cannot reach each other", a, b), Advice: "mend the network between the two"})
			case p.State == "down":
				named[pair] = true
				d.add(linkDown, &Case{What: fmt.Sprintf("the link between %s and %s is down, and messages go by %s", a, b, some(p.Via))})
			}
		}
	}
}
