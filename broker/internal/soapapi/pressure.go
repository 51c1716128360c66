package soapapi

import (
	"strconv"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/pde/sched"
)

// pressureHeader has, in a forwarded request, the pressure at the node that it came to.
const pressureHeader = "Belfry-Pressure"

// weigh counts a Notify until done is called, and tells its home how much of the node's limits
// others have taken. Only the home can refuse it for that, once it knows the class.
func (c *call) weigh() (done func()) {
	pressure := max(
		float64(c.publishing.Add(1)-1)/float64(c.config.MaxConnections),
		float64(c.filling.used.Load()-c.in.bytes)/float64(c.filling.limit),
	)
	if c.config.Excess(c.ctx) != nil {
		pressure = 1
	}
	if theirs := c.request.Header.Get(pressureHeader); theirs != "" && relay.Arrived(c.ctx) {
		share, _ := strconv.ParseFloat(theirs, 64)
		pressure = max(pressure, share)
	}
	if pressure > sched.LeastTolerance {
		c.ctx = home.WithPressure(c.ctx, pressure)
	}
	return func() { c.publishing.Add(-1) }
}
