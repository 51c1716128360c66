package engine

import (
	"time"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/data"
)

// alarm sets a frame's nth if it begins, and reports whether that has rung.
func (c *coordinator) alarm(f *Frame, n int, alarm *bpel.Alarm, begins bool) (rung bool, fault *data.Fault) {
	if at := c.now; begins {
		switch {
		case alarm.Until != nil:
			at, fault = c.eval.Deadline(alarm.Until)
		case alarm.For != nil:
			at, fault = c.eval.After(alarm.For, at)
		default:
			at, fault = c.eval.After(alarm.Every, at)
		}
		f.Alarms = append(f.Alarms, make([]int64, n+1-len(f.Alarms))...)
		f.Alarms[n] = max(1, at.UnixMilli())
	}
	if rung = fault == nil && n < len(f.Alarms) && f.Alarms[n] != 0 && f.Alarms[n] <= c.now.UnixMilli(); rung {
		f.Alarms[n], c.moved = 0, true
	}
	return rung, fault
}

// again sets an alarm that repeats. It makes up for none that it has missed.
func (c *coordinator) again(f *Frame, n int, every *bpel.Expression, rungAt int64) *data.Fault {
	next, fault := c.eval.After(every, time.UnixMilli(rungAt))
	f.Alarms[n] = max(next.UnixMilli(), c.now.UnixMilli()+1)
	return fault
}
