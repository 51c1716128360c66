package engine

import (
	"slices"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/data"
	"github.com/belfry-mq/belfry/broker/workflow/plan"
)

// regionAt returns the number of the region that begins with an activity, or -1.
func (p *Program) regionAt(a *bpel.Activity) int {
	return slices.IndexFunc(p.Plan.Regions, func(r *plan.Region) bool { return int(r.First) == a.ID && r.Count > 0 })
}

// runRegion hands a region to the agents, and takes back what they have made.
func (c *coordinator) runRegion(n int, begins bool) (ended bool, fault *data.Fault) {
	region := c.Plan.Regions[n]
	if begins {
		c.Serial++
		c.Run = &Run{Place: &Place{Instance: c.Id, Version: c.Program.Version, Serial: c.Serial, Region: int32(n)}, Abort: c.Abort}
		r, given := c.runner(c.Run, c.world, c.out), data.Writes{}
		for _, slot := range region.Nodes[0].Writes {
			given[c.Slots[slot]] = c.get(c.Slots[slot])
		}
		r.bind(0)
		r.leave(new(Token), 0, given, false)
		r.work()
		c.ended = r.last
	}
	t := c.ended
	if t == nil {
		return false, nil
	}
	r, made := c.runner(c.Run, c.world, c.out), region.Nodes[len(region.Nodes)-1].Reads
	if t.Fault != nil {
		made = region.Visible
	}
	for _, slot := range made {
		if t.Sources[slot] != nil {
			c.frameOf(c.Slots[slot].Owner).put(c.Slots[slot], r.valueOf(t, slot))
		}
	}
	c.ended = nil
	c.forgetRun()
	return true, t.Fault
}

func (c *coordinator) forgetRun() {
	if c.Run != nil {
		c.out.Letters, c.Run = append(c.out.Letters, Forget(c.Run, c.Run.Place).Letters...), nil
	}
}
