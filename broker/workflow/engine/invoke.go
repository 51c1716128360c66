package engine

import (
	"fmt"
	"maps"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/data"
)

func (c *coordinator) invoke(a *bpel.Activity, f *Frame, begins bool) (bool, *data.Fault) {
	if m := a.Message; begins {
		parts, fault := c.eval.Pack(m.Sent, a.Line)
		if m.Partner.Assigned && c.get(m.Partner.Slot) == nil && c.world.Address(m.Partner, false) == "" {
			fault = data.NoAddress(m.Partner, a.Line)
		} else if fault == nil {
			fault = c.set(c.eval.Correlate(m.Sent, parts, a.Line))
		}
		if c.Serial++; fault == nil {
			f.Call = &Call{Id: fmt.Sprint(c.Id, "/", c.Serial), Activity: f.Activity, Parts: parts, Address: string(c.get(m.Partner.Slot))}
		}
		return false, fault
	} else if f.Answer == nil || f.Answer.Fault != nil {
		return false, f.Answer.GetFault()
	}
	return true, c.accept(a, f.Answer.Parts)
}

// accept keeps a message that an activity has taken.
func (c *coordinator) accept(a *bpel.Activity, parts [][]byte) *data.Fault {
	writes, fault := c.eval.Correlate(a.Message.Taken, parts, a.Line)
	if fault == nil {
		maps.Copy(writes, c.eval.Unpack(a.Message.Taken, parts))
	}
	return c.set(writes, fault)
}
