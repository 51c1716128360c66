package agent

import (
	"cmp"
	"time"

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

// Bind seats an agent where its partner is, or else with the coordinator.
func (w world) Bind(agent string) *engine.Seat {
	seat := &engine.Seat{Home: w.deployment.Home, Agent: agent}
	switch p := w.source.Partners[agent]; {
	case p == nil:
	case p.Service != "":
		if at, instance := w.config.Services.Choose(p.Service, p.Policy); at != "" {
			seat.Home, seat.Instance = at, instance
		}
	default:
		seat.Home = cmp.Or(w.config.Node.Roster().HomeAt(p.Node), seat.Home)
	}
	return seat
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
