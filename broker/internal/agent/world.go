package agent

import (
	"time"

	"github.com/belfry-mq/belfry/broker/internal/service"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/wsn/services"
)

// world is a home as the engine sees it.
type world struct {
	*Agents
	*program
}

func (w world) Now() time.Time { return w.home.Now() }

// Bind seats an agent where its partner is, or else at the door.
func (w world) Bind(agent string) *engine.Seat {
	seat := &engine.Seat{Home: w.deployment.Home, Agent: agent}
	if p := w.source.Partners[agent]; p != nil && p.Service != "" {
		if at, instance := w.config.Services.Choose(p.Service, w.choice(w.program, p)); at != "" {
			seat.Home, seat.Instance = at, instance
		}
	} else if at := w.deployment.Origins[agent]; at != "" && at != seat.Home && !w.config.Node.Roster().Gone(at) {
		seat.Home = at
	}
	return seat
}

// choice says how the instance of a service is chosen: as the settings say, or else by the goal.
func (a *Agents) choice(p *program, partner *workflow.Partner) (c service.Choice) {
	if terms := a.SLA(p.deployment.Name); partner.Policy == "" && terms != nil {
		c.Policy, c.PriceSeconds = terms.Policy()
		return c
	}
	return service.Choice{Policy: partner.Policy}
}

func (w world) Address(link *bpel.PartnerLink, myRole bool) string {
	switch p := w.source.Partners[link.Name]; {
	case myRole:
		return w.deployment.address(w.deployment.Base)
	case p.Service != "":
		return w.deployment.Base + services.Path + p.Service
	default:
		return p.Address
	}
}
